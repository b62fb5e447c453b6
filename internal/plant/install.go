package plant

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/internal/plant/config"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/versions"
)

// installed is what the file last said of a model. It is kept with the model and outlasts pushes,
// so a model that was pushed or rolled back by hand stays until the file's own changes.
type installed struct {
	Fingerprint string `json:"fingerprint"`
	// Digest is that of the fit. A file of labels that has only grown past the history gives the same one again.
	Digest string   `json:"digest"`
	Sinks  []string `json:"sinks"`
}

const noteName = "plant"

// recipeOf has all that makes a model but the content of its files.
func recipeOf(m config.Model) []any { return []any{m.File, m.Recipe, m.Format} }

// hasRecipe reports whether the running plant makes a model in the same way.
func (r *runner) hasRecipe(m config.Model) bool {
	return slices.ContainsFunc(r.plant.Models, func(old config.Model) bool {
		return old.Name == m.Name && reflect.DeepEqual(recipeOf(old), recipeOf(m))
	})
}

// fingerprintOf digests a model's settings and its files' content, and not their names.
func fingerprintOf(ctx context.Context, m config.Model) (string, error) {
	var all []any
	if m.Recipe != nil {
		all = append(all, recipe.Of(m.Recipe), setting.Values(m.Format))
	}
	for _, path := range m.Inputs() {
		digest, err := input.Source{Path: path}.Digest(ctx)
		if err != nil {
			return "", err
		}
		all = append(all, digest)
	}
	text, err := json.Marshal(all)
	return fmt.Sprintf("%x", sha256.Sum256(text)), err
}

// readNote gives the zero value for a model that the broker lacks.
func (r *runner) readNote(ctx context.Context, name string) (note installed, err error) {
	text, err := r.conn.Note(ctx, name, noteName)
	if errors.Is(err, flow.ErrNoModel) || err == nil && text == nil {
		return note, nil
	} else if err != nil {
		return note, err
	}
	return note, json.Unmarshal(text, &note)
}

func (r *runner) writeNote(ctx context.Context, name string, note installed) error {
	text, _ := json.Marshal(note) // it has only text
	return r.conn.SetNote(ctx, name, noteName, text)
}

// prepare returns the model that the file now gives, or nil if that is as it was. isNew says that it differs from the file's last one.
func (r *runner) prepare(ctx context.Context, m config.Model, to feedback.Reporter) (next *fitted, isNew bool, err error) {
	note, err := r.readNote(ctx, m.Name)
	if err != nil {
		return nil, false, err
	}
	fingerprint, err := fingerprintOf(ctx, m)
	if err != nil || fingerprint == note.Fingerprint {
		return nil, false, err
	} else if next, err = r.fitter.fit(ctx, m, fingerprint, to); err != nil {
		return nil, false, err
	}
	return next, flow.DigestOf(next.file) != note.Digest, nil
}

// rehearse fails where install would, and changes nothing.
func (r *runner) rehearse(ctx context.Context, m config.Model, to feedback.Reporter) error {
	next, isNew, err := r.prepare(ctx, m, to)
	if !isNew {
		return err
	}
	return m.Push.Refusal(ctx, r.conn, m.Name, next.model, next.file)
}

// install puts a model on the broker, unless it is there.
func (r *runner) install(ctx context.Context, m config.Model, to feedback.Reporter) error {
	if err := r.reserveSinks(ctx, m); err != nil && !errors.Is(err, flow.ErrNoModel) {
		return err
	} else if err := r.retireSinks(ctx, m); err != nil {
		return err
	}
	next, isNew, err := r.prepare(ctx, m, to)
	if isNew {
		err = r.push(ctx, m, next, to)
	}
	if err == nil && next != nil {
		err = r.writeNote(ctx, m.Name, installed{next.fingerprint, flow.DigestOf(next.file), sinkNames(m)})
	}
	if err != nil {
		return err
	}
	r.fitter.forget(m.Name)
	r.totals.update(m.Name, func(t *total) { t.installed = true })
	return nil
}

func (r *runner) push(ctx context.Context, m config.Model, next *fitted, to feedback.Reporter) error {
	m.Push.Origin.By = "up"
	chosen, file := next.model, next.file
	if m.Recipe != nil && !m.Push.DiscardSamples {
		// The history alone would bring back the drift that refits have mended.
		outcome, err := versions.CatchUp(ctx, r.conn, m.Name, m.Push, chosen, file)
		if err != nil {
			return err
		} else if outcome.Model != nil {
			to.Log.Info("refit", "outcome", outcome.String())
			chosen, m.Push.KeepSamples = outcome.Model, true
			if file, err = chosen.Encode(); err != nil {
				return err
			}
		}
	}
	pushed, err := m.Push.Push(ctx, r.conn, m.Name, chosen, file)
	if err != nil {
		return err
	}
	to.Log.Info("pushed", "digest", pushed.Digest, "kept_samples", pushed.Kept, "discarded_samples", pushed.Discarded)
	r.totals.update(m.Name, func(t *total) { t.pushed = new(chosen.Report()) })
	return r.reserveSinks(ctx, m)
}

// reserveSinks keeps the results for a destination that cannot be opened yet. They would go once the other destinations have them.
func (r *runner) reserveSinks(ctx context.Context, m config.Model) error {
	for _, name := range sinkNames(m) {
		if err := r.conn.ReserveSink(ctx, m.Name, flow.DefaultJob, name); err != nil {
			return err
		}
	}
	return nil
}

// retireSinks stops the broker from keeping results for the destinations that have left the file, which would block the model in the end.
func (r *runner) retireSinks(ctx context.Context, m config.Model) error {
	note, err := r.readNote(ctx, m.Name)
	names := sinkNames(m)
	if err != nil || note.Fingerprint == "" || slices.Equal(note.Sinks, names) {
		return err
	}
	for _, name := range note.Sinks {
		if !slices.Contains(names, name) {
			if err := r.conn.RemoveSink(ctx, m.Name, flow.DefaultJob, name); err != nil && !errors.Is(err, flow.ErrNoSink) {
				return err
			}
		}
	}
	note.Sinks = names
	return r.writeNote(ctx, m.Name, note)
}

type fitted struct {
	fingerprint string
	model       *model.Model
	file        []byte
}

// fitter remembers each fit until it is pushed, so that a push which is tried again costs no second one.
type fitter struct {
	turns    *semaphore.Weighted
	unpushed sync.Map
}

// newFitter allows two fits at a time. Each uses all cores, but a long one should not hold up all others.
func newFitter() *fitter { return &fitter{turns: semaphore.NewWeighted(2)} }

func (f *fitter) forget(name string) { f.unpushed.Delete(name) }

func (f *fitter) fit(ctx context.Context, m config.Model, fingerprint string, to feedback.Reporter) (next *fitted, err error) {
	if last, found := f.unpushed.Load(m.Name); found && last.(*fitted).fingerprint == fingerprint {
		return last.(*fitted), nil
	} else if err := f.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer f.turns.Release(1)
	next = &fitted{fingerprint: fingerprint}
	if m.Recipe == nil {
		next.model, next.file, err = model.ReadFile(m.File)
	} else {
		next.model, next.file, err = fitRecipe(ctx, m, to)
	}
	if err != nil {
		return nil, err
	}
	f.unpushed.Store(m.Name, next)
	return next, nil
}

func fitRecipe(ctx context.Context, m config.Model, to feedback.Reporter) (*model.Model, []byte, error) {
	t, err := m.Training()
	if err != nil {
		return nil, nil, err
	}
	to.Log.Info("fitting", "method", m.Method)
	result, err := t.Fit(ctx, to)
	if err != nil {
		return nil, nil, err
	}
	file, err := result.Encode()
	return result.Model, file, err
}
