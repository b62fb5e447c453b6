package push

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/served"
)

const adviceToDiscard = "only the broker has them, so save them with `kernflow model pull %s --live` and give {discard-samples}, or push under another name"

// liveModel returns the broker's model if it may have live samples. One that is broken or takes too long to load
// gives nil, since a push is the way to mend it. The push then still keeps the samples, or refuses.
func (c Settings) liveModel(ctx context.Context, conn *client.Conn, name string) *model.Model {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if learned, err := conn.MayHaveLearned(ctx, name); err != nil || !learned {
		return nil
	}
	live, _ := served.PullLive(ctx, conn, name)
	return live
}

// takeOver decides what becomes of the samples of the live model. It fails if some would be lost, or count twice, unasked.
func (c Settings) takeOver(ctx context.Context, conn *client.Conn, name string, live, next *model.Model, file []byte) (_ Outcome, discard bool, err error) {
	held := heldBy(live)
	if c.DiscardSamples {
		return Outcome{Discarded: held}, true, nil
	} else if next.LiveSamples > 0 && !c.KeepSamples {
		if now, err := served.EncodeLive(live); err == nil && bytes.Equal(now, file) {
			return Outcome{Kept: held}, true, nil // the file has them all
		} else if pushed, err := conn.Pull(ctx, name); err == nil && bytes.Equal(pushed, file) {
			return Outcome{Kept: held}, false, nil // they all came after it
		}
		return Outcome{}, false, setting.Errorf("the file was pulled with live samples, and some of the %s that %q holds may be the same; "+
			"give {discard-samples} to go back to the file, or {keep-samples} to learn them as well", words.Plural(held, "live sample"), name)
	}
	taken, err := restoredFrom(ctx, live, next)
	unusable, reason := held, err
	if err == nil {
		unusable, reason = unusableSamples(live, taken)
	}
	if unusable > 0 && (!c.KeepSamples || unusable == held) {
		return Outcome{}, false, setting.Errorf("the new model cannot use %s of the %s of %q (%v); "+adviceToDiscard,
			words.Count(unusable), words.Plural(held, "live sample"), name, reason, name)
	}
	return Outcome{Kept: held - unusable, Discarded: unusable, Fitted: taken.OverlapRows()}, false, nil
}

// restoredFrom returns the next model as the workers will have it.
func restoredFrom(ctx context.Context, live, next *model.Model) (*model.Model, error) {
	snapshot, err := live.Snapshot()
	if err != nil {
		return nil, err
	}
	return next.Restore(ctx, snapshot)
}

// unusableSamples counts the samples that the next model has not taken, leaving aside those that only its window pushes out.
func unusableSamples(live, next *model.Model) (count int, reason error) {
	for _, own := range live.ByTarget() {
		if rows := heldBy(own); live.Targets != nil && rows > 0 && !slices.Contains(next.AllTargets(), own.Target) {
			count, reason = count+rows, fmt.Errorf("it has no target %.60q", own.Target)
		}
	}
	for _, group := range live.Report().Groups {
		if rows := live.Group(group.Name).LearnedRows(); rows > 0 && next.By == live.By && next.Group(group.Name) == nil {
			count, reason = count+rows, fmt.Errorf("it has no %s %.60q", live.By, group.Name)
		}
	}
	if count == 0 && next.Report().Window == 0 {
		return max(heldBy(live)-heldBy(next), 0), errors.New("it takes them for incomplete or wild")
	}
	return count, reason
}

func heldBy(m *model.Model) int { return m.LearnedRows() + m.OverlapRows() }
