package flow

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/delta"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
	"github.com/kernflow/kernflow/internal/base/durable"
)

const (
	checkpointName = "checkpoint.json"
	// versionWithParts keeps an earlier release from carrying on without them.
	versionWithParts = 2
)

// checkpoint is everything that a sink needs to carry on.
type checkpoint struct {
	Version int      `json:"version"`
	Of      identity `json:"of"`
	// Owner tells this checkpoint from others of the same name.
	Owner string `json:"owner,omitempty"`
	// Cursor is the last result read, and Written the last query delivered.
	Cursor  uint64 `json:"cursor"`
	Written uint64 `json:"written"`
	// CursorTime and WrittenTime are when the broker stored those messages, in Unix nanoseconds, or 0.
	// They reveal a store from a backup, which gives the same sequences to other messages.
	CursorTime  int64           `json:"cursor_time,omitempty"`
	WrittenTime int64           `json:"written_time,omitempty"`
	Marks       wire.Watermarks `json:"marks"`
	// Late says that the sink joined the default job after some results had gone, and LateThrough is where the log ended then.
	Late        bool            `json:"late,omitempty"`
	LateThrough uint64          `json:"late_through,omitempty"`
	Done        bool            `json:"done,omitempty"`
	Output      json.RawMessage `json:"output,omitempty"`
	Parts       delta.Index     `json:"parts,omitzero"`
}

// identity tells a job from an earlier, removed one with the same names.
type identity struct {
	Model   string `json:"model"`
	Log     string `json:"log"`
	Job     string `json:"job"`
	Removed uint64 `json:"removed"`
	Sink    string `json:"sink"`
}

func readCheckpoint(dir string) (*checkpoint, error) {
	if dir == "" {
		return nil, nil
	}
	path := filepath.Join(dir, checkpointName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var c checkpoint
	if err := json.Unmarshal(data, &c); err != nil || c.Version != 1 && c.Version != versionWithParts {
		return nil, fmt.Errorf("%s is damaged or from a newer release; upgrade, or delete its folder to start again", path)
	}
	c.Marks = c.Marks.Clone()
	return &c, nil
}

// start finds the sink's place, and registers it so that no result it lacks is released.
func (s *sink) start(ctx context.Context) error {
	l, config := s.log, s.config
	job, err := l.job(ctx, config.Job)
	if err != nil {
		return err
	}
	s.at = checkpoint{Version: 1, Of: identity{l.Model, l.ID, config.Job, job.Removed, config.Name}, Written: job.Removed, Marks: wire.Watermarks{}}
	saved, err := readCheckpoint(config.Dir)
	if err != nil {
		return err
	}
	resumed := saved != nil && saved.Of == s.at.Of
	if resumed {
		s.at = *saved
	} else if saved != nil && saved.Written > saved.Of.Removed && (!saved.Done || saved.Of.Model != l.Model || saved.Of.Job != config.Job) {
		return fmt.Errorf("%s holds the checkpoint of another job (%q of model %q, sink %q), or of one that was removed; choose another output, or delete that folder to start again",
			config.Dir, saved.Of.Job, saved.Of.Model, saved.Of.Sink)
	}
	if s.at.Done {
		if err := l.checkSameModel(ctx, config.Job, s.at.Written); err != nil {
			return err
		}
	}
	fromOldRelease := resumed && s.at.Owner == ""
	s.at.Owner, s.epoch = cmp.Or(s.at.Owner, rand.Text()[:12]), l.Epoch()
	if err := s.checkNoRollback(ctx); err != nil {
		return err
	}
	// These checks are repeated on and after the claim. Made first, they keep a sink that
	// cannot run from touching its output or holding results back.
	if err := s.checkNothingReleased(ctx, resumed); err != nil {
		return err
	}
	if r, err := jet.ReadState[*sinkRecord](ctx, l.Streams, s.recordKey()); err != nil {
		return err
	} else if err := s.checkNameFree(r, resumed); err != nil && !s.at.Done {
		return err
	}
	if config.Identify != nil {
		config.Identify(l.ID)
	}
	if config.Restore != nil {
		if err := config.Restore(s.at.Output); err != nil {
			return err
		}
	}
	if err := s.restoreParts(); err != nil {
		return err
	}
	s.saved = s.at.Cursor
	if err := s.ignoreNameIfDone(s.claim(ctx, resumed)); err != nil {
		return err
	}
	if err := s.checkNothingReleased(ctx, resumed); err != nil {
		return err
	}
	if config.Guest && fromOldRelease {
		if err := s.freeOldName(ctx); err != nil {
			return err
		}
	}
	if s.at.Late && s.at.LateThrough == 0 {
		input, err := l.Info(ctx, l.Input, "")
		if err != nil {
			return err
		}
		s.at.LateThrough = input.State.LastSeq
	}
	if err := s.spool.Load(s.at.Cursor, s.at.Written); err != nil {
		return err
	}
	s.scanned = s.at.Cursor
	return s.save()
}

// checkNothingReleased fails if unread results were deleted. A new sink of the default job skips them instead.
func (s *sink) checkNothingReleased(ctx context.Context, resumed bool) error {
	job, err := s.log.job(ctx, s.config.Job)
	switch {
	case err != nil || job.Released <= s.at.Cursor || s.at.Done:
		return err
	case s.config.Job == DefaultJob && !resumed:
		s.log.Logger.Warn("earlier results went to other sinks and are gone; starting with those that remain", "model", s.log.Model)
		s.at.Cursor, s.at.Late = job.Released, true
		return nil
	}
	return s.resultsGone()
}

// checkAfterOutage looks for a restored store, if there was an outage since the last check.
func (s *sink) checkAfterOutage(ctx context.Context) error {
	epoch := s.log.Epoch()
	if epoch == s.epoch {
		return nil
	}
	if err := s.checkNoRollback(ctx); err != nil {
		return err
	}
	s.epoch, s.scanned = epoch, s.at.Cursor
	return nil
}

// checkNoRollback makes sure that the broker still knows all that the sink has read.
// Otherwise new results would have the sequences of old ones, and be skipped.
func (s *sink) checkNoRollback(ctx context.Context) error {
	l := s.log
	if s.at.Cursor == 0 || s.at.Done {
		return nil
	}
	for stream, seen := range map[jetstream.Stream]uint64{l.Results: s.at.Cursor, l.Input: s.at.Written} {
		if info, err := l.Info(ctx, stream, ""); err != nil {
			return err
		} else if info.State.LastSeq < seen {
			return s.rollbackError()
		}
	}
	if s.at.CursorTime == 0 {
		return nil
	}
	last, err := l.Next(ctx, l.Results, l.Subject("results", s.config.Job), s.at.Cursor)
	if err != nil || last != nil && last.Sequence == s.at.Cursor && last.Time.UnixNano() == s.at.CursorTime {
		return err
	}
	job, err := l.job(ctx, s.config.Job)
	switch {
	case err != nil:
		return err
	case job.Removed > s.at.Of.Removed:
		return s.jobRemoved()
	case job.Released < s.at.Cursor || last != nil && last.Sequence == s.at.Cursor:
		return s.rollbackError()
	}
	return nil
}

func (s *sink) rollbackError() error {
	return fmt.Errorf("%w, as when its store is restored, and lacks results that this sink has read; restore its output and checkpoint from the same backup, or to collect all that the broker has now, some perhaps again, %s",
		ErrWentBack, s.restartAdvice())
}

// save makes the output, the parts, the spool and then the checkpoint durable.
func (s *sink) save() (err error) {
	if s.config.Save != nil {
		if s.at.Output, err = s.config.Save(); err != nil {
			return err
		}
	}
	if s.config.Dir != "" {
		if err := s.saveParts(); err != nil {
			return err
		}
		data, err := json.Marshal(s.at)
		if err != nil {
			return err
		}
		if err := s.spool.Persist(); err != nil {
			return err
		}
		if err := durable.WriteFile(filepath.Join(s.config.Dir, checkpointName), bytes.NewReader(data)); err != nil {
			return err
		}
		if err := s.sweepParts(); err != nil {
			return err
		}
	}
	s.saved, s.unsaved, s.dirty, s.committed = s.at.Cursor, 0, false, time.Now()
	return s.spool.Sweep()
}

// commit saves, and only then lets the broker drop the results.
func (s *sink) commit(ctx context.Context) error {
	if err := s.save(); err != nil {
		return err
	}
	return s.ignoreNameIfDone(s.renew(ctx))
}

// ignoreNameIfDone drops errNameTaken for a finished sink, whose name is free for others.
func (s *sink) ignoreNameIfDone(err error) error {
	if s.at.Done {
		return jet.Ignore(err, errNameTaken)
	}
	return err
}
