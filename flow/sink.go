package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/codec"
)

// Result is the answer to a batch of queries, or a part of one.
type Result struct {
	Stamp
	// Rows is nil if Err says why.
	Rows *codec.Batch
	Err  error
}

func readResult(e envelope, payload []byte) Result {
	r := Result{Stamp: e.Stamp}
	if e.kind == kindRows {
		r.Rows, r.Err = codec.Decode(payload)
		return r
	}
	var body errorBody
	if json.Unmarshal(payload, &body) != nil || body.Error == "" {
		body.Error = fmt.Sprintf("the result is of the kind %.30q, and gives no reason", e.kind)
	}
	r.Err = errors.New(body.Error)
	return r
}

// ErrDeclined says, when wrapped in an error from a sink's Write, that nothing of the batch
// was written. The checkpoint then stands just before it, so a later sink starts with it.
var ErrDeclined = errors.New("the batch was not written")

// SinkConfig says which results to collect, and where they go.
type SinkConfig struct {
	Model string
	// Job defaults to DefaultJob.
	Job string
	// Name tells a job's sinks apart; each gets every result. The default is "default".
	Name string
	// Write receives the results in the order of their queries. An error stops the sink.
	Write func(Result) error

	// Dir holds the checkpoint, with which a later sink carries on. Without one,
	// results that were collected may be gone for good.
	Dir string
	// Save, if set, makes everything written so far durable, and returns JSON for the checkpoint.
	Save func() (json.RawMessage, error)
	// Restore, if set, is called first, with what Save last returned, or nil for a
	// new start. It must take back whatever was written after that.
	Restore func(json.RawMessage) error
	// Idle, if set, is called about twice a second while no result comes, and never
	// during Write. If it reports a change, Save and a checkpoint follow at once.
	Idle func() (changed bool, err error)
}

const (
	commitInterval = 250 * time.Millisecond
	longestPoll    = 25 * time.Millisecond
)

type sink struct {
	log    *modelLog
	config SinkConfig
	at     checkpoint
	spool  *spool
	// unsaved counts the result bytes read since the last commit; dirty says that there is something to commit.
	unsaved   int64
	dirty     bool
	committed time.Time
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
	s := &sink{config: config}
	var err error
	if s.log, _, err = b.awaitLog(ctx, config.Model); err != nil {
		return err
	}
	if s.spool, err = openSpool(config.Dir); err != nil {
		return err
	}
	defer s.spool.close()
	if err := s.start(ctx); err != nil {
		return err
	}
	err = s.follow(ctx)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) && s.dirty {
		// Write is never cut off, so what it has is whole.
		return cmp.Or(s.save(), err)
	}
	return err
}

func (s *sink) follow(ctx context.Context) error {
	var wait backoff
	checked := time.Now()
	for !s.at.Done {
		moved, err := s.step(ctx)
		if err != nil {
			return err
		}
		if time.Since(checked) > time.Second {
			if err := s.checkJobExists(ctx); err != nil {
				return err
			}
			checked = time.Now()
		}
		if !s.at.Done && s.dirty && (time.Since(s.committed) > commitInterval || s.unsaved > s.log.results.CachedInfo().Config.MaxBytes/8) {
			if err := s.commit(ctx); err != nil {
				return err
			}
		}
		if !moved && s.config.Idle != nil {
			if changed, err := s.config.Idle(); err != nil {
				return err
			} else if changed {
				if err := s.save(); err != nil {
					return err
				}
			}
		}
		if moved {
			wait = backoff{}
		} else if err := wait.sleep(ctx, longestPoll); err != nil {
			return err
		}
	}
	return s.commit(ctx)
}

// step reads the ack floor and then the results to their end, so it has the result of every query up to the floor.
func (s *sink) step(ctx context.Context) (moved bool, err error) {
	l := s.log
	queue, err := l.queue(ctx)
	if err != nil {
		return false, err
	}
	results, err := l.info(ctx, l.resultsName(), "")
	if err != nil {
		return false, err
	}
	for s.at.Cursor < results.State.LastSeq {
		msg, err := s.nextResult(ctx)
		if err != nil {
			return false, err
		}
		if msg == nil {
			s.at.Cursor = results.State.LastSeq
			break
		}
		if err := s.hold(msg); err != nil {
			return false, err
		}
		s.at.Cursor, s.unsaved, s.dirty, moved = msg.Sequence, s.unsaved+storedSize(len(msg.Data)), true, true
	}
	for _, query := range s.spool.queriesThrough(queue.CachedInfo().AckFloor.Stream) {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		if err := s.deliver(query); errors.Is(err, ErrDeclined) {
			return false, cmp.Or(s.save(), err)
		} else if err != nil {
			s.dirty = false // half a batch must not reach the checkpoint
			return false, err
		}
		if s.dirty, moved = true, true; s.at.Done {
			return true, s.refuseRest(ctx)
		}
	}
	return moved, nil
}

// nextResult tries a direct get first, which spares the JSON. Only the leader can say that there is none.
func (s *sink) nextResult(ctx context.Context) (*jetstream.RawStreamMsg, error) {
	l, subject := s.log, s.log.subject("results", s.config.Job)
	if l.results.CachedInfo().Config.Replicas <= 1 {
		quick, cancel := context.WithTimeout(ctx, firstTimeout)
		defer cancel()
		if msg, err := l.results.GetMsg(quick, s.at.Cursor+1, jetstream.WithGetMsgSubject(subject)); err == nil {
			return msg, nil
		}
	}
	return l.next(ctx, l.resultsName(), subject, s.at.Cursor+1)
}

func (s *sink) hold(msg *jetstream.RawStreamMsg) error {
	e, err := readEnvelope(msg.Header)
	if err != nil {
		if v := msg.Header.Get(headerVersion); v != "" && v != wireVersion {
			return fmt.Errorf("result %d: %w", msg.Sequence, err)
		}
		s.log.logger.Warn("ignoring a message that no worker made", "subject", msg.Subject, "seq", msg.Sequence, "reason", err.Error())
		return nil
	}
	if e.Query <= s.at.Written {
		return nil
	}
	return s.spool.add(e, msg.Sequence, msg.Data)
}

// deliver writes the result of one query, unless it repeats an earlier batch.
func (s *sink) deliver(query uint64) error {
	parts := s.spool.whole(query)
	if parts == nil && !s.at.Late {
		return fmt.Errorf("parts of the result of batch %d are missing from the broker; run the job again", query)
	}
	if parts != nil && !s.at.Marks.repeats(parts[0].origin) {
		for _, p := range parts {
			if p.kind == kindEnd {
				s.at.Done = true
				break
			}
			payload, err := s.spool.payload(p)
			if err != nil {
				return err
			}
			if err := s.config.Write(readResult(p.envelope, payload)); err != nil {
				return err
			}
		}
		s.at.Marks.admit(parts[0].origin, query)
	}
	s.at.Written = query
	s.spool.drop(query)
	return nil
}

// refuseRest lists the batches that came after the job's end.
func (s *sink) refuseRest(ctx context.Context) error {
	job, err := s.log.job(ctx, s.config.Job)
	if err != nil {
		return err
	}
	for _, query := range s.spool.queriesThrough(endOfLog) {
		if parts := s.spool.whole(query); parts != nil {
			if err := s.log.refuseLate(ctx, s.config.Job, job, parts[0].envelope); err != nil {
				return err
			}
		}
		s.spool.drop(query)
	}
	return nil
}
