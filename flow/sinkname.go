package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
	"github.com/kernflow/kernflow/internal/base/setting"
)

// A sink's name belongs to one checkpoint. Two sinks under one name would each
// tell the broker that results may go which the other has not read.

var errNameTaken = errors.New("another sink has that name")

// checkpointLocation is a checkpoint's host and path. Errors show it, and a sink whose folder was deleted reclaims its name by it.
func checkpointLocation(dir string) string {
	if dir == "" {
		return ""
	}
	host, _ := os.Hostname()
	path, _ := filepath.Abs(dir)
	return host + ":" + cmp.Or(path, dir)
}

func (s *sink) recordKey() string {
	if s.config.Guest {
		return sinkKey(s.config.Job, "guest-"+s.at.Owner)
	}
	return sinkKey(s.config.Job, s.config.Name)
}

func (s *sink) record() *sinkRecord {
	r := &sinkRecord{Holds: s.saved, Done: s.at.Done, Owner: s.at.Owner, Place: checkpointLocation(s.config.Dir), Run: s.run}
	if s.config.Guest {
		r.Guest = s.config.Name
	}
	return r
}

// checkNameFree decides whether a starting sink may replace a record.
func (s *sink) checkNameFree(r *sinkRecord, resumed bool) error {
	switch {
	case r == nil || r.Done || r.Guest != "" || r.Owner == s.at.Owner:
	case r.Owner == "" && (resumed || s.config.Dir == ""): // the record of an earlier release
	case r.Owner != "" && (r.Place == "" || r.Place == checkpointLocation(s.config.Dir)): // no other checkpoint counts on it
	default:
		return s.nameTaken(r)
	}
	return nil
}

func (s *sink) nameTaken(r *sinkRecord) error {
	job, name := s.config.Job, s.config.Name
	err := fmt.Errorf("job %q cannot have this sink %q, as %w (its checkpoint is %.300s)", job, name, errNameTaken, cmp.Or(r.Place, "elsewhere"))
	return setting.WithAdvice(err, "give this one another --name, or retire that one with `kernflow job rm %s %s --sink %s`", s.log.Model, job, name)
}

// claim registers a starting sink, so that no result it lacks is released.
func (s *sink) claim(ctx context.Context, resumed bool) error {
	_, err := jet.UpdateState(ctx, s.log.Streams, s.recordKey(), func(r **sinkRecord) error {
		if err := s.checkNameFree(*r, resumed); err != nil {
			return err
		}
		*r = s.record()
		return nil
	})
	s.renewed = time.Now()
	return err
}

// ReserveSink makes a job's results wait for a sink that has yet to start, until [Bus.RemoveSink]. It leaves one that has started alone.
func (b *Bus) ReserveSink(ctx context.Context, model, job, name string) error {
	if err := cmp.Or(CheckName("job", job), CheckName("sink", name)); err != nil {
		return err
	}
	l, _, err := b.openLog(ctx, model)
	if err != nil {
		return err
	}
	_, err = jet.UpdateState(ctx, l.Streams, sinkKey(job, name), func(r **sinkRecord) error {
		*r = cmp.Or(*r, &sinkRecord{Owner: "reserved"}) // without a Place, any sink may take it
		return nil
	})
	return err
}

// freeOldName frees the name that a guest held under an earlier release, which knew no guests.
func (s *sink) freeOldName(ctx context.Context) error {
	key := sinkKey(s.config.Job, s.config.Name)
	old, err := jet.ReadStored[sinkRecord](ctx, s.log.Streams, key)
	if err != nil || old.Revision == 0 || old.Record.Owner != "" || old.Record.Holds > s.at.Cursor {
		return err
	}
	// Sinks may not delete a record, so this makes it a guest's, which expires.
	_, err = jet.UpdateState(ctx, s.log.Streams, key, func(r *sinkRecord) error {
		if r.Owner == "" {
			r.Guest = s.config.Name
		}
		return nil
	})
	return err
}

// checkStillOwner decides whether a running sink may go on with the record that it finds.
func (s *sink) checkStillOwner(ctx context.Context, r *sinkRecord) error {
	switch {
	case s.config.Guest || r != nil && r.Run == s.run || r == nil && s.at.Done:
		return nil
	case r == nil:
		return cmp.Or(s.checkJob(ctx, jet.End), fmt.Errorf("sink %q of job %q was removed, or the broker's store is from before its start; if it is started again, results wait for it again", s.config.Name, s.config.Job))
	case r.Owner == "" || r.Owner == s.at.Owner && r.Place == checkpointLocation(s.config.Dir):
		return nil // a sink of an earlier release wrote it, or a restored store has that of an earlier start
	}
	return s.nameTaken(r)
}

// renew tells the broker how far the checkpoint has come.
func (s *sink) renew(ctx context.Context) error {
	_, err := jet.UpdateState(ctx, s.log.Streams, s.recordKey(), func(r **sinkRecord) error {
		if err := s.checkAfterOutage(ctx); err != nil {
			return err
		}
		if err := s.checkStillOwner(ctx, *r); err != nil {
			return err
		}
		// A guest's record must be written even if nothing has changed.
		*r = s.record()
		if s.config.Guest {
			(*r).Run = wire.FormatUint(uint64(time.Now().UnixNano()))
		}
		return nil
	})
	s.renewed = time.Now()
	return err
}

// checkNothingMissed makes sure that no result after a sequence was deleted before the sink read it.
// None can have been while the sink's record stands. Otherwise the job's record tells.
func (s *sink) checkNothingMissed(ctx context.Context, after uint64) error {
	s.checked = time.Now()
	if !s.config.Guest {
		r, err := jet.ReadState[*sinkRecord](ctx, s.log.Streams, s.recordKey())
		if err != nil || r != nil && r.Run == s.run {
			return err
		} else if err := s.checkStillOwner(ctx, r); err != nil {
			return err
		}
		s.dirty = true // so that the record is ours again
	}
	return s.checkJob(ctx, after)
}

// checkJob fails if the job was removed, or if results after a sequence were released.
func (s *sink) checkJob(ctx context.Context, after uint64) error {
	job, err := s.log.job(ctx, s.config.Job)
	switch {
	case err != nil:
		return err
	case job.Removed != s.at.Of.Removed:
		return s.jobRemoved()
	case job.Released > after:
		return s.resultsGone()
	}
	return nil
}

func (s *sink) jobRemoved() error {
	return fmt.Errorf("job %q was removed while this sink was collecting it", s.config.Job)
}

func (s *sink) resultsGone() error {
	err := fmt.Errorf("results of job %q that this sink lacks went to another sink and %w", s.config.Job, errGone)
	if s.config.Job == DefaultJob {
		err = fmt.Errorf("%w; to go on with those that remain, %s", err, s.restartAdvice())
	} else {
		err = setting.WithAdvice(err, "start all sinks before the job, or run it again after `kernflow job rm %s %s`", s.log.Model, s.config.Job)
	}
	if s.config.Guest {
		return setting.WithAdvice(err, "results are kept only for a sink with a --name or an --out")
	}
	return err
}

var errGone = errors.New("are gone")

func (s *sink) restartAdvice() string {
	if s.config.Dir == "" || s.config.Guest {
		return "start it again"
	}
	return fmt.Sprintf("move its output away, delete %s, and start it again", s.config.Dir)
}
