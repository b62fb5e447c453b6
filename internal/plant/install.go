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

// prepare returns the model to push, or nil if the broker has it.
func (r *runner) prepare(ctx context.Context, m config.Model, to feedback.Reporter) (*fitted, error) {
	note, err := r.readNote(ctx, m.Name)
	if err != nil {
		return nil, err
	}
	fingerprint, err := fingerprintOf(ctx, m)
	if err != nil || fingerprint == note.Fingerprint {
		return nil, err
	}
	return r.fitter.fit(ctx, m, fingerprint, to)
}

// install puts a model on the broker, unless it is there.
func (r *runner) install(ctx context.Context, m config.Model, to feedback.Reporter) error {
	if err := r.retireSinks(ctx, m); err != nil {
		return err
	}
	next, err := r.prepare(ctx, m, to)
	if err != nil {
		return err
	} else if next == nil {
		r.totals.update(m.Name, func(t *total) { t.installed = true })
		return nil
	}
	note := installed{next.fingerprint, fmt.Sprintf("%x", sha256.Sum256(next.file)), sinkNames(m)}
	if last, err := r.readNote(ctx, m.Name); err != nil {
		return err
	} else if last.Digest == note.Digest {
		r.fitter.forget(m.Name)
		r.totals.update(m.Name, func(t *total) { t.installed = true })
		return r.writeNote(ctx, m.Name, note)
	}
	m.Push.Origin.By = "up"
	pushed, err := m.Push.Push(ctx, r.conn, m.Name, next.model, next.file)
	if err != nil {
		return err
	} else if err := r.writeNote(ctx, m.Name, note); err != nil {
		return err
	}
	r.fitter.forget(m.Name)
	to.Log.Info("pushed", "digest", pushed.Digest, "kept_samples", pushed.Kept, "discarded_samples", pushed.Discarded)
	r.totals.update(m.Name, func(t *total) { t.installed, t.pushed = true, new(next.model.Report()) })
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
