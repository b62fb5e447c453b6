// Package versions lists the versions of a model on a broker, and makes the next one: by going back, or by fitting again.
package versions

import (
	"context"
	"errors"
	"fmt"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/push"
	"github.com/kernflow/kernflow/internal/service/served"
	"github.com/kernflow/kernflow/internal/table/input"
)

// The values of [flow.Origin.By] that come from here.
const (
	ByRollback = "rollback"
	ByRefit    = "refit"
)

// History gives the newest version the live error that it has now.
func History(ctx context.Context, conn *client.Conn, name string) ([]flow.Version, error) {
	all, err := conn.Versions(ctx, name)
	if err == nil {
		all[len(all)-1].LiveError = push.LiveError(ctx, conn, name)
	}
	return all, err
}

// Rollback pushes an earlier version's file, and returns that version's number. For 0 it takes the one before
// the present model's first push, so a second rollback goes further back.
func Rollback(ctx context.Context, conn *client.Conn, name string, number int, swap push.Swap) (int, push.Outcome, error) {
	all, err := conn.Versions(ctx, name)
	if err != nil {
		return 0, push.Outcome{}, err
	}
	now := all[len(all)-1]
	if number == 0 {
		number = now.Number
		for i := len(all) - 1; i >= 0; i-- {
			if all[i].Number == number && all[i].Restores > 0 {
				number = all[i].Restores
			}
		}
		if number--; number == 0 {
			return 0, push.Outcome{}, fmt.Errorf("model %q has the file of its first version, and there is none before that", name)
		}
	}
	file, err := conn.PullVersion(ctx, name, number)
	if err != nil {
		return 0, push.Outcome{}, err
	}
	m, err := model.Decode(file)
	if err != nil {
		return 0, push.Outcome{}, fmt.Errorf("version %d %w", number, err)
	}
	pushed, err := push.Settings{Swap: swap, Origin: flow.Origin{By: ByRollback, Restores: number}, Replaces: now.Digest}.Push(ctx, conn, name, m, file)
	return number, pushed, err
}

// present returns the model as it was pushed, and the settings of a push that replaces no other.
func present(ctx context.Context, conn *client.Conn, name string) (*model.Model, push.Settings, error) {
	file, err := conn.Pull(ctx, name)
	if err != nil {
		return nil, push.Settings{}, err
	}
	m, err := model.Decode(file)
	if err != nil {
		return nil, push.Settings{}, fmt.Errorf("model %q %w", name, err)
	}
	return m, push.Settings{Origin: flow.Origin{By: ByRefit}, Replaces: flow.DigestOf(file)}, nil
}

func pushModel(ctx context.Context, conn *client.Conn, name string, m *model.Model, settings push.Settings) error {
	file, err := m.Encode()
	if err == nil {
		_, err = settings.Push(ctx, conn, name, m, file)
	}
	return err
}

// Outcome is what a refit found.
type Outcome fit.Refitted

func (o Outcome) String() string {
	verdict := "so it is pushed"
	if o.Labels == 0 {
		return fmt.Sprintf("the model stays, as a refit needs %d live labels, in one unit if there are several", fit.LeastLive)
	} else if o.Model == nil {
		verdict = "which is not clearly better, so the model stays"
	}
	return fmt.Sprintf("on the newest %s, the error is %.4g, and that of a new fit %.4g, %s", words.Plural(o.Labels, "label"), o.Before, o.After, verdict)
}

// Refit fits a model again on the samples that it holds, and pushes the outcome if that proves better.
func Refit(ctx context.Context, conn *client.Conn, name string) (Outcome, error) {
	pushed, settings, err := present(ctx, conn, name)
	if err != nil {
		return Outcome{}, err
	} else if !pushed.Learns() {
		return Outcome{}, setting.Errorf("model %q learns nothing live, so it holds no new rows; name a file of them in {samples}", name)
	}
	live, err := served.PullLive(ctx, conn, name)
	if err != nil {
		return Outcome{}, err
	}
	refitted, err := fit.Refit(ctx, pushed, live)
	if err != nil {
		return Outcome{}, fmt.Errorf("model %q cannot be fitted again: %w", name, err)
	} else if refitted.Model != nil {
		settings.KeepSamples = true
		err = pushModel(ctx, conn, name, refitted.Model, settings)
	}
	return Outcome(refitted), err
}

// CatchUp refits a model that is about to replace a refitted one, on the samples that it will take over. It pushes nothing, and fails if the push would.
func CatchUp(ctx context.Context, conn *client.Conn, name string, settings push.Settings, next *model.Model, file []byte) (Outcome, error) {
	// A push is the way to mend a model that cannot be read.
	if old, _, _ := present(ctx, conn, name); old == nil || old.Refits == 0 || !next.Learns() {
		return Outcome{}, nil
	} else if err := settings.Refusal(ctx, conn, name, next, file); err != nil {
		return Outcome{}, err
	}
	live, err := served.PullLive(ctx, conn, name)
	if err != nil {
		return Outcome{}, err
	}
	snapshot, err := live.Snapshot()
	if err == nil {
		next, err = model.Decode(file) // as the workers will have it
	}
	if err == nil {
		live, err = next.Restore(ctx, snapshot)
	}
	if err != nil {
		return Outcome{}, err
	}
	refitted, err := fit.Refit(ctx, next, live)
	if err != nil { // its settings may not suit the live samples, which is no reason to refuse them
		return Outcome{}, ctx.Err()
	}
	return Outcome(refitted), nil
}

// RefitOn fits the recipe of a model that learns nothing live, such as a monitor, on a file. There are no labels to prove it on, so it is always pushed.
func RefitOn(ctx context.Context, conn *client.Conn, name, samples string, reading input.Reading, force bool, to feedback.Reporter) error {
	pushed, settings, err := present(ctx, conn, name)
	switch {
	case err != nil:
		return err
	case pushed.Learns():
		return setting.Invalidf("model %q is fitted again on the labels that it holds; drop {samples}, or fit a file and push it", name)
	case pushed.Recipe == nil:
		return errors.New("the model's file does not have the settings that it was fitted with; fit it once more, and push that")
	}
	more := setting.Values(reading.Gaps)
	more["samples"] = samples
	recipe, err := pushed.Recipe.With(more)
	if err != nil {
		return err
	}
	t, err := training.Plan(recipe, reading.Format)
	if err != nil {
		return err
	}
	fitted, err := t.Fit(ctx, to)
	if err != nil {
		return err
	}
	settings.Force = force
	return pushModel(ctx, conn, name, fitted.Model, settings)
}
