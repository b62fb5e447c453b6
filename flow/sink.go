package flow

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/delta"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/reorder"
	"github.com/kernflow/kernflow/flow/internal/wire"
	"github.com/kernflow/kernflow/internal/base/durable"
)

// ErrDeclined says, when wrapped in an error from a sink's Write, that nothing of the batch
// was written. The checkpoint then stands just before it, so a later sink starts with it.
var ErrDeclined = errors.New("the batch was not written")

// SinkConfig says which results to collect, and where they go.
type SinkConfig struct {
	Model string
	// Job defaults to DefaultJob.
	Job string
	// Name tells a job's sinks apart; each gets every result. The default is "default".
	// A name belongs to the Dir that first has it, until that sink is done or [Bus.RemoveSink] frees it.
	Name string
	// Guest makes a sink that is harmless to others: it does not own its name, and results wait for it only while it
	// keeps reading. If some that it lacks have gone, it stops with an error. A Dir that another guest is using is left alone.
	Guest bool
	// Write receives the results in the order of their queries. An error stops the sink.
	Write func(Result) error
	// End, if set, is like Write for the end of the job, which has no rows. What it writes is in the last checkpoint.
	End func(Result) error

	// Dir holds the checkpoint, with which a later sink carries on. Without one,
	// results that were collected may be gone for good.
	Dir string
	// Save, if set, makes everything written so far durable, and returns JSON for the checkpoint.
	Save func() (json.RawMessage, error)
	// Identify, if set, is called before Restore with the ID of the model's log, which tells it from a model of the same name on another broker.
	Identify func(log string)
	// Restore, if set, is called first, with what Save last returned, or nil for a
	// new start. It must take back whatever was written after that.
	Restore func(json.RawMessage) error
	// SaveParts and RestoreParts, if set, follow Save and Restore, for a state that is too large to write whole each time.
	// SaveParts returns the named parts that have changed since either was called, with nil for one that has gone.
	SaveParts    func() (changed map[string][]byte, err error)
	RestoreParts func(all map[string][]byte) error
	// Idle, if set, is called about twice a second while no result comes, and never
	// during Write. If it reports a change, Save and a checkpoint follow at once.
	Idle func() (changed bool, err error)
	// Drain, once it is closed, ends the sink as soon as it has delivered every stored result. See [Bus.AwaitAnswered].
	Drain <-chan struct{}
}

const (
	commitInterval = 250 * time.Millisecond
	// Workers notify sinks of results. A sink also polls, since a notification can be lost.
	maxPollInterval = 500 * time.Millisecond
	checkInterval   = 2 * time.Second
	// stuckFloor is how long results wait for the ack floor before the log is asked instead.
	stuckFloor = time.Second
)

type sink struct {
	log    *modelLog
	config SinkConfig
	at     checkpoint
	// spool holds the results that came before their turn.
	spool *reorder.Buffer
	// parts are those of SaveParts. swept says that no file of them is outdated.
	parts delta.State
	swept bool
	// run tells this start of the sink from others.
	run string
	// epoch is the connection's epoch when the checkpoint was last compared with the broker.
	epoch uint64
	// scanned is how far the result stream has been searched, which can be beyond the job's last result.
	// saved is the cursor in the checkpoint on disk.
	scanned, saved uint64
	// unsaved counts the result bytes read since the last commit; dirty says that there is something to commit.
	unsaved int64
	dirty   bool
	// unchecked says that results were read, and checkNothingMissed has yet to confirm that none before them was deleted.
	unchecked bool
	// The times of the last commit, renewal of the sink's record, check for missed results, and delivery.
	committed, renewed, checked, delivered time.Time
}

// Collect delivers a job's results until the job ends, and then returns nil.
// Failed batches are results too. If ctx ends first, it returns its error.
func (b *Bus) Collect(ctx context.Context, config SinkConfig) error {
	config.Job, config.Name = cmp.Or(config.Job, DefaultJob), cmp.Or(config.Name, "default")
	if err := cmp.Or(CheckName("model", config.Model), CheckName("job", config.Job), CheckName("sink", config.Name)); err != nil {
		return err
	}
	if config.Write == nil {
		return errors.New("a sink needs a Write function")
	}
	s := &sink{config: config, run: rand.Text()[:12]}
	var err error
	if s.log, _, err = b.awaitLog(ctx, config.Model); err != nil {
		return err
	}
	if s.spool, err = reorder.Open(config.Dir); errors.Is(err, durable.ErrLocked) && config.Guest {
		s.config.Dir = ""
		s.spool, err = reorder.Open("")
	}
	if err != nil {
		return err
	}
	defer s.spool.Close()
	if err = s.start(ctx); err == nil {
		err = s.follow(ctx)
	}
	switch {
	case ctx.Err() != nil && errors.Is(err, ctx.Err()) && s.dirty && !s.unchecked:
		// A Write is never interrupted, so the output ends with a whole batch and can be saved.
		return cmp.Or(s.save(), err)
	case config.Guest && s.config.Dir != "" && config.Job == DefaultJob && errors.Is(err, errGone), config.Guest && s.config.Dir != "" && errors.Is(err, ErrWentBack):
		return errors.Join(err, os.Remove(filepath.Join(s.config.Dir, checkpointName)))
	}
	return err
}

func (s *sink) follow(ctx context.Context) error {
	wakeUps := make(chan struct{}, 1)
	subscription, err := s.log.Conn.Subscribe(wire.AnsweredSubject(s.log.Model, s.config.Job), func(*nats.Msg) { jet.Notify(wakeUps) })
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	var wait jet.Backoff
	var pace jet.Pace
	drain, draining, active := s.config.Drain, false, time.Now()
	for notified, everNotified := true, false; ; {
		moved, err := s.step(ctx, notified || draining)
		if err != nil {
			return err
		} else if s.at.Done || draining && !moved && s.spool.Empty() && s.log.Epoch() == s.epoch {
			return s.commit(ctx)
		}
		if err := s.betweenSteps(ctx, moved); err != nil {
			return err
		}
		if moved {
			wait = (jet.Backoff{})
			if everNotified && s.spool.Empty() && !draining {
				wait.Last = maxPollInterval
			}
		}
		pause := wait.Next(maxPollInterval)
		if moved || notified || !s.spool.Empty() || s.config.Guest {
			active = time.Now()
		} else if pause == maxPollInterval {
			pause = s.log.Rest(pause, active)
		}
		if s.dirty {
			pause = min(pause, time.Until(s.committed.Add(commitInterval)))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-drain:
			drain, draining, wait = nil, true, jet.Backoff{}
		case <-wakeUps:
			notified, everNotified = true, true
		case <-time.After(pause):
			notified = false
		}
		// A named job comes in large batches, and someone waits for its end.
		if s.config.Job == DefaultJob && !draining && pace.Wait(ctx) != nil {
			return ctx.Err()
		}
	}
}

func (s *sink) betweenSteps(ctx context.Context, moved bool) error {
	if !moved && s.config.Idle != nil {
		if changed, err := s.config.Idle(); err != nil {
			return err
		} else if changed {
			if err := s.save(); err != nil {
				return err
			}
			s.dirty = true // the sink's record on the broker is now behind
		}
	}
	switch {
	case s.dirty && (time.Since(s.committed) >= commitInterval || s.unsaved > s.log.Results.CachedInfo().Config.MaxBytes/8):
		return s.commit(ctx)
	case s.config.Guest && time.Since(s.renewed) > guestLease/3:
		return s.renew(ctx)
	case time.Since(s.checked) > s.log.Rest(checkInterval, time.Time{}):
		return s.checkNothingMissed(ctx, s.at.Cursor)
	}
	return nil
}

// step reads the ack floor and then the results to their end, so it has the result of every query up to the floor.
func (s *sink) step(ctx context.Context, notified bool) (moved bool, err error) {
	l := s.log
	if err := s.checkAfterOutage(ctx); err != nil || s.at.Done {
		return false, err
	}
	if !notified && s.spool.Empty() {
		if results, err := l.Info(ctx, l.Results, ""); err != nil || results.State.LastSeq == s.scanned {
			return false, err
		}
	}
	floor, err := s.floor(ctx)
	if err != nil {
		return false, err
	}
	from := s.at.Cursor
	if moved, err = s.readResults(ctx); err != nil {
		return false, err
	}
	ready := s.spool.Through(floor)
	if moved || len(ready) > 0 {
		if err := s.checkNothingMissed(ctx, from); err != nil {
			return false, err
		}
	}
	s.unchecked = false
	if l.Epoch() != s.epoch {
		return true, nil // the floor may be from before a restore of the store
	}
	for _, query := range ready {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		if err := s.deliver(query); errors.Is(err, ErrDeclined) {
			return false, cmp.Or(s.save(), err)
		} else if err != nil {
			s.dirty = false // half a batch must not reach the checkpoint
			return false, err
		}
		s.dirty, moved, s.delivered = true, true, time.Now()
		if s.at.Done {
			return true, s.reportLateBatches(ctx)
		}
	}
	return moved, nil
}

// floor returns a place in the log up to which every query of the job has a stored result.
func (s *sink) floor(ctx context.Context) (uint64, error) {
	l := s.log
	queue, err := l.Queue(ctx)
	if err != nil {
		return 0, err
	}
	if s.spool.Empty() {
		s.delivered = time.Now()
	}
	if time.Since(s.delivered) < stuckFloor {
		return queue.AckFloor.Stream, nil
	}
	// Another job's batch may hold the ack floor back, and after a kill, servers before 2.12
	// can leave it behind for good. But a query leaves the log only when it has its result.
	defer func() { s.delivered = time.Now() }()
	input, err := l.Info(ctx, l.Input, "")
	if err != nil {
		return 0, err
	}
	for floor := max(queue.AckFloor.Stream, s.at.Written); ; {
		waiting, err := l.Next(ctx, l.Input, l.Subject("queries", s.config.Job), floor+1)
		switch {
		case err != nil || waiting == nil || waiting.Sequence > input.State.LastSeq:
			return input.State.LastSeq, err
		case s.spool.Complete(waiting.Sequence) == nil:
			return waiting.Sequence - 1, nil
		}
		floor = waiting.Sequence
	}
}

// readResults moves the job's results to the spool, up to the stream's present end or an outage.
func (s *sink) readResults(ctx context.Context) (moved bool, err error) {
	l := s.log
	results, err := l.Info(ctx, l.Results, "")
	if err != nil {
		return false, err
	} else if results.State.LastSeq < s.scanned {
		l.NoteOutage()
		return false, nil
	}
	for s.scanned < results.State.LastSeq {
		messages, end, err := l.NextMany(ctx, l.Results, l.Subject("results", s.config.Job), s.scanned+1)
		if err != nil || l.Epoch() != s.epoch {
			return moved, err
		}
		for _, msg := range messages {
			s.unchecked = true
			if err := s.addToSpool(msg); err != nil {
				return false, err
			}
			s.at.Cursor, s.at.CursorTime, s.scanned = msg.Sequence, msg.Time.UnixNano(), msg.Sequence
			s.unsaved, s.dirty, moved = s.unsaved+jet.StoredSize(len(msg.Data)), true, true
		}
		if end {
			s.scanned = max(s.scanned, results.State.LastSeq)
		}
	}
	return moved, nil
}

func (s *sink) addToSpool(msg *jetstream.RawStreamMsg) error {
	e, err := wire.ReadEnvelope(msg.Header)
	if err != nil {
		if v := msg.Header.Get(wire.HeaderVersion); v != "" && v != wire.Version {
			return fmt.Errorf("result %d: %w", msg.Sequence, err)
		}
		s.log.Logger.Warn("ignoring a message that no worker made", "subject", msg.Subject, "seq", msg.Sequence, "reason", err.Error())
		return nil
	}
	if e.Query <= s.at.Written {
		if s.at.WrittenTime != 0 && e.QueryTime > s.at.WrittenTime {
			return s.rollbackError() // a new query has the place of one that was written
		}
		return nil
	}
	return s.spool.Add(e, msg)
}

// deliver writes the result of one query, unless it repeats an earlier batch.
func (s *sink) deliver(query uint64) error {
	parts := s.spool.Complete(query)
	if parts == nil && query > s.at.LateThrough {
		return fmt.Errorf("parts of the result of batch %d are missing from the broker; run the job again", query)
	}
	if parts != nil && !s.at.Marks.Repeats(parts[0].Origin) {
		for _, p := range parts {
			if p.Kind == wire.KindEnd {
				if s.config.End != nil {
					if err := s.config.End(resultOf(p.Envelope)); err != nil {
						return err
					}
				}
				s.at.Done = true
				break
			}
			payload, err := s.spool.Payload(p)
			if err != nil {
				return err
			}
			if err := s.config.Write(readResult(p.Envelope, payload)); err != nil {
				return err
			}
		}
		s.at.Marks.Admit(parts[0].Origin, query)
	}
	// Where the broker's clock was set back, an earlier query has the latest time.
	s.at.Written = query
	if parts != nil && parts[0].QueryTime != 0 {
		s.at.WrittenTime = max(s.at.WrittenTime, parts[0].QueryTime)
	} else {
		s.at.WrittenTime = 0
	}
	s.spool.Drop(query)
	return nil
}

// reportLateBatches lists the batches that came after the job's end.
func (s *sink) reportLateBatches(ctx context.Context) error {
	job, err := s.log.job(ctx, s.config.Job)
	if err != nil {
		return err
	}
	// A sink that may not write such records must end all the same.
	listing, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for _, query := range s.spool.Through(jet.End) {
		if parts := s.spool.Complete(query); parts != nil && job.isLate(parts[0].Envelope) {
			_ = s.log.listFailure(listing, s.config.Job, query, parts[0].Origin, s.log.jobEnded(s.config.Job)) // it is logged in any case
		}
		s.spool.Drop(query)
	}
	return nil
}
