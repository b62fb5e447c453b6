package plant

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/plant/config"
	"github.com/kernflow/kernflow/internal/versions"
	"github.com/kernflow/kernflow/internal/watch/live"
)

const (
	// triedNote has the time of the last refit, whatever its outcome.
	triedNote = "refit"
	// A model is stale once the error on staleLabels is this multiple of the best promise of its last versions.
	staleAbove, staleLabels = 1.2, 30
	// A model that stays stale spends at most one part in so many of the time on refits.
	restsFor = 10
)

// refitter keeps one model fresh.
type refitter struct {
	*runner
	name  string
	every time.Duration
	to    feedback.Reporter
	// versions are as of the last push. tried and rested are the end of the last refit, and of the pause after it.
	versions      []flow.Version
	tried, rested time.Time
	// labelled is when the last label before that refit came.
	labelled time.Time
}

func (r *runner) refitPart(m config.Model) *part {
	return &part{name: "the refit of model " + m.Name, labels: []any{"model", m.Name}, settings: m.Refit, run: func(ctx context.Context, to feedback.Reporter) error {
		return (&refitter{runner: r, name: m.Name, every: time.Duration(m.Refit), to: to}).run(ctx)
	}}
}

func (f *refitter) run(ctx context.Context) error {
	note, err := f.conn.Note(ctx, f.name, triedNote)
	if err == nil && note != nil {
		err = json.Unmarshal(note, &f.tried)
	}
	if err == nil {
		f.versions, err = f.conn.Versions(ctx, f.name)
	}
	if err != nil || f.ends && !f.isDue() {
		return err
	} else if f.ends {
		return f.refit(ctx)
	}
	for status := range f.process.Shared.Monitor.Statuses(ctx, f.name) {
		if status.Digest != f.newest().Digest {
			f.versions, err = f.conn.Versions(ctx, f.name)
		} else if s := live.Of(status); s != nil && s.IsOf(status.Digest) && s.LastLabel.Time.After(f.labelled) && time.Now().After(f.rested) && (f.isDue() || f.isStale(s)) {
			f.labelled, err = s.LastLabel.Time, f.refit(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *refitter) newest() flow.Version { return f.versions[len(f.versions)-1] }

func (f *refitter) isDue() bool {
	return min(time.Since(f.tried), time.Since(f.newest().Time)) >= f.every
}

// isStale leaves a model that somebody has rolled back to the schedule, or the rollback would be undone at once.
func (f *refitter) isStale(s *live.Summary) bool {
	if f.newest().By == versions.ByRollback && f.tried.Before(f.newest().Time) {
		return false
	}
	// A refit promises what it proved, which is poor while few labels have come since a change.
	promised := s.Promised
	for _, v := range slices.Backward(f.versions) {
		if v.Promised > 0 {
			promised = min(promised, v.Promised)
		}
		if v.By != versions.ByRefit {
			break
		}
	}
	return s.Misfit != nil || slices.ContainsFunc(s.Listed, func(u live.Unit) bool { return u.Misfit != nil }) ||
		s.Labels >= staleLabels && s.RMSE != nil && promised > 0 && *s.RMSE > staleAbove*promised
}

func (f *refitter) refit(ctx context.Context) error {
	if err := f.fitter.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.fitter.turns.Release(1)
	start := time.Now()
	outcome, err := versions.Refit(ctx, f.conn, f.name)
	if err != nil {
		return err
	}
	f.to.Log.Info("refit", "outcome", outcome.String())
	f.totals.update(f.name, func(t *total) { t.refit = outcome.String() })
	f.tried, f.rested = time.Now(), time.Now().Add(restsFor*time.Since(start))
	note, _ := json.Marshal(f.tried) // it is this year's
	return f.conn.SetNote(ctx, f.name, triedNote, note)
}
