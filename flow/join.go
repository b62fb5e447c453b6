package flow

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/table/message"
)

// Joiner turns the readings and labels of a model's feed into queries and samples. What it returns must depend only on
// the calls so far, because another worker repeats them after a crash. An error skips one message, and must change nothing.
type Joiner interface {
	// Readings also takes the time at which the broker stored them.
	Readings(rows *codec.Batch, stored time.Time) ([]Step, error)
	Labels(rows *codec.Batch) ([]Step, error)
	// Flush is called before the next push, and once no readings have come for a while if the Joiner is Waiting.
	Flush() ([]Step, error)
	Waiting() bool
	// Notes are sentences for [ModelStatus].
	Notes() []string
	// MarshalBinary returns the state that WorkerConfig.Join takes.
	MarshalBinary() ([]byte, error)
}

// Step is some queries for the default job, or if Learn is set, samples.
type Step struct {
	Rows  *codec.Batch
	Learn bool
}

const (
	// feedSource is the source of all that a feed gives.
	feedSource = "kernflow-feed"
	// silence is how long readings must stay away before the rows that wait for more are completed.
	silence = 5 * time.Second
	// A snapshot of a join is due after this many messages, or an eighth of the feed.
	joinSnapshotMessages = 2000
)

// joinState is all that decides what a feed's next message gives.
type joinState struct {
	// Settings are the newest push's Description.Join, and Pushed is when that was stored.
	Settings json.RawMessage `json:"settings,omitempty"`
	Pushed   time.Time       `json:"pushed"`
	Joiner   []byte          `json:"joiner,omitempty"`
	// BatchRows and BatchBytes cut the steps into messages.
	BatchRows  int        `json:"batch_rows"`
	BatchBytes int        `json:"batch_bytes"`
	Readings   watermarks `json:"readings"`
	Labels     watermarks `json:"labels"`
}

// feedJoin is one worker's term as the holder of a feed's lease. The lease only saves work: two
// holders would publish the same batches under the same numbers, and a repeat counts for nothing.
type feedJoin struct {
	*servedModel
	feed  jetstream.Stream
	lease time.Duration
	// record is what the next renewal stores, and state and joiner stand after the message at.
	record feedRecord
	state  joinState
	joiner Joiner
	at     uint64
	// steps counts the batches of that message.
	steps uint64
	// readings and labels read JSON.
	readings, labels *message.Reader

	unsaved            bool
	renewed, heard     time.Time
	nextSnapshot       time.Time
	bytesSinceSnapshot int64
}

var errLeaseHeld = errors.New("another worker holds the feed")

// runFeed joins the model's feed whenever no other worker does.
func (m *servedModel) runFeed(ctx context.Context, lease time.Duration) {
	for problem := ""; ctx.Err() == nil; _ = sleep(ctx, min(lease/4, idleInterval)) {
		j := &feedJoin{servedModel: m, lease: lease}
		err := j.run(m.pinEpoch(ctx))
		j.giveUp(ctx)
		if ctx.Err() != nil || errors.Is(err, errLeaseHeld) || errors.Is(err, errOutage) {
			m.feedProblem.Store(nil)
		} else if text := "joining the readings of model " + m.log.model + ": " + shortReason(err); text != problem {
			problem = text
			m.feedProblem.Store(&text)
			m.logger.Warn("joining failed", "model", m.log.model, "reason", shortReason(err))
		}
	}
}

func (j *feedJoin) run(ctx context.Context) (err error) {
	l := j.log
	if err := j.claim(ctx); err != nil {
		return err
	}
	if err := j.restore(ctx); err != nil {
		return err
	}
	j.feedProblem.Store(nil)
	arrivals := make(chan struct{}, 1)
	for _, subject := range j.feed.CachedInfo().Config.Subjects {
		subscription, err := j.conn.Subscribe(subject, func(*nats.Msg) { notify(arrivals) })
		if err != nil {
			return err
		}
		defer func() { _ = subscription.Unsubscribe() }()
	}
	for wait := (backoff{}); ; {
		messages, _, err := l.nextMany(ctx, j.feed, l.subject(">"), j.at+1)
		if err = cmp.Or(err, j.checkEpoch(ctx)); err != nil {
			return err
		}
		for _, msg := range messages {
			if err := j.take(ctx, msg); err != nil {
				return err
			}
		}
		if len(messages) > 0 {
			wait = backoff{}
			continue
		} else if err := j.whileIdle(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-arrivals:
			wait = backoff{} // the stream may not have stored it yet
		case <-time.After(wait.next(min(j.lease/4, maxPollInterval))):
		}
	}
}

// claim takes a lease that is free, or has run out by the broker's clock.
func (j *feedJoin) claim(ctx context.Context) error {
	l := j.log
	found, err := readStored[feedRecord](ctx, l, feedKey)
	if err != nil {
		return err
	}
	if owner := found.record.Owner; owner != "" && owner != j.id {
		state, err := l.info(ctx, l.state, "")
		if err != nil || brokerTime(state).Sub(found.time).Abs() < j.lease {
			return cmp.Or(err, errLeaseHeld)
		}
	}
	j.record, j.heard = found.record, time.Now()
	if j.feed, err = l.openFeed(ctx); err != nil {
		return err
	}
	return j.store(ctx, j.id)
}

// store writes the record, unless another worker has done so since.
func (j *feedJoin) store(ctx context.Context, owner string) error {
	next := j.record
	next.Owner, next.Renewals = owner, next.Renewals+1
	if j.joiner != nil && j.at >= next.joined() {
		next.Notes = j.joiner.Notes()
	}
	_, err := updateState(ctx, j.log, feedKey, func(r *feedRecord) error {
		if r.Renewals != j.record.Renewals && (r.Renewals != next.Renewals || r.Owner != owner) {
			return errLeaseHeld
		}
		*r = next
		return j.checkEpoch(ctx)
	})
	if err == nil {
		j.record, j.unsaved, j.renewed = next, false, time.Now()
	}
	return err
}

func (j *feedJoin) renewAfter(ctx context.Context, age time.Duration) error {
	if time.Since(j.renewed) < min(age, j.lease/3) {
		return nil
	}
	return j.store(ctx, j.id)
}

// giveUp lets another worker take over at once. It changes nothing else, as the store may have been restored.
func (j *feedJoin) giveUp(ctx context.Context) {
	if j.renewed.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = updateState(ctx, j.log, feedKey, func(r *feedRecord) error { // or else the lease runs out
		if r.Owner == j.id {
			r.Owner = ""
		}
		return nil
	})
}

func (j *feedJoin) restore(ctx context.Context) error {
	j.state = joinState{BatchRows: maxBatchRows, BatchBytes: j.batchBytes()}
	if j.record.Snapshot != "" {
		data, err := j.log.getObject(ctx, j.record.Snapshot)
		if err == nil {
			err = json.Unmarshal(data, &j.state)
		}
		if err != nil {
			return fmt.Errorf("its snapshot cannot be read; remove the model, and push it again (%w)", err)
		}
	}
	j.at, j.state.Readings, j.state.Labels = j.record.Through, j.state.Readings.clone(), j.state.Labels.clone()
	return j.startJoiner()
}

func (j *feedJoin) batchBytes() int {
	return min(j.log.messageLimit(j.log.input), preferredMessageBytes)
}

func (j *feedJoin) startJoiner() (err error) {
	var layout message.Layout
	_ = json.Unmarshal(j.state.Settings, &layout) // with other settings, a message's keys are its columns
	j.readings, j.labels = layout.Reader(message.Readings), layout.Reader(message.Labels)
	if j.state.Settings == nil {
		j.joiner = noJoin{}
		return nil
	}
	j.joiner, err = catchPanic(func() (Joiner, error) { return j.config.Join(j.state.Settings, j.state.Pushed, j.state.Joiner) })
	j.state.Joiner = nil
	return err
}

// noJoin passes on what comes for a model that has replaced one with a feed.
type noJoin struct{}

func (noJoin) Readings(rows *codec.Batch, _ time.Time) ([]Step, error) {
	return []Step{{Rows: rows}}, nil
}
func (noJoin) Labels(rows *codec.Batch) ([]Step, error) { return []Step{{rows, true}}, nil }
func (noJoin) Flush() ([]Step, error)                   { return nil, nil }
func (noJoin) Waiting() bool                            { return false }
func (noJoin) Notes() []string                          { return nil }
func (noJoin) MarshalBinary() ([]byte, error)           { return nil, nil }

// take publishes all that one message gives.
func (j *feedJoin) take(ctx context.Context, msg *jetstream.RawStreamMsg) error {
	if msg.Sequence != j.at+1 {
		// If the lease is still this worker's, no other has removed the messages.
		if err := j.store(ctx, j.id); err != nil {
			return err
		}
		j.logger.Warn("messages are missing from the feed", "model", j.log.model, "after", j.at, "before", msg.Sequence)
	}
	j.steps = 0
	from, reason := readOrigin(msg.Header)
	var steps []Step
	var leftOut error
	if reason == nil {
		steps, reason = catchPanic(func() ([]Step, error) { return j.join(msg, from, &leftOut) })
	}
	for i := 0; i < len(steps) && reason == nil; i++ {
		var err error
		if reason, err = j.publishStep(ctx, msg, steps[i]); err != nil {
			return err
		}
	}
	if reason = cmp.Or(reason, leftOut); reason != nil && msg.Sequence > j.record.joined() {
		if err := j.log.recordFeedFailure(ctx, lastToken(msg.Subject), msg.Sequence, from, reason); err != nil {
			return err
		}
	}
	isPush := msg.Subject == j.log.subject("feed", "model")
	if isPush {
		if err := j.push(ctx, msg); err != nil {
			return err
		}
	}
	j.at, j.record.Published, j.unsaved = msg.Sequence, max(j.record.Published, msg.Sequence<<stepBits|lastStep), true
	j.bytesSinceSnapshot += storedSize(len(msg.Data))
	// A later replay cannot start before a push, whose description may be gone by then.
	if isPush || j.bytesSinceSnapshot > j.feed.CachedInfo().Config.MaxBytes/8 || j.at-j.record.Through >= joinSnapshotMessages && time.Now().After(j.nextSnapshot) {
		return j.snapshot(ctx)
	}
	return j.renewAfter(ctx, idleInterval)
}

// join sets leftOut if some rows of a JSON message are bad.
func (j *feedJoin) join(msg *jetstream.RawStreamMsg, from origin, leftOut *error) ([]Step, error) {
	marks, reader, isLabels := j.state.Readings, j.readings, msg.Subject == j.log.subject("labels")
	if isLabels {
		marks, reader = j.state.Labels, j.labels
	} else if msg.Subject != j.log.subject("readings") {
		return j.joiner.Flush()
	}
	if !marks.admit(from, msg.Sequence) {
		return nil, nil
	}
	rows, content, err := reader.Decode(message.Message{Payload: msg.Data, Arrived: msg.Time})
	if content != nil {
		*leftOut = content.Bad
	}
	if err != nil {
		return nil, err
	} else if isLabels {
		return j.joiner.Labels(rows)
	}
	j.heard = time.Now()
	return j.joiner.Readings(rows, msg.Time)
}

// publishStep skips the batches that an earlier holder is known to have published. reason is the message's own failure.
func (j *feedJoin) publishStep(ctx context.Context, from *jetstream.RawStreamMsg, step Step) (reason, err error) {
	seq, varying := from.Sequence, isVarying(from.Header) || message.IsJSON(from.Data)
	l, subject, most := j.log, j.log.subject("queries", DefaultJob), j.state.BatchRows
	if step.Learn {
		subject, most = l.subject("samples"), maxBatchRows
	}
	for rows := step.Rows; rows.Rows() > 0 && seq > j.record.joined(); j.steps++ {
		payload, n, reason := encodePrefix(rows.Slice(0, min(rows.Rows(), most)), j.state.BatchBytes, j.state.BatchBytes)
		if reason != nil {
			return reason, nil
		} else if j.steps == lastStep {
			return errors.New("the message gives too many rows; send fewer readings in each"), nil
		}
		rows = rows.Slice(n, rows.Rows())
		batch := seq<<stepBits | j.steps
		if batch <= j.record.Published {
			continue
		}
		msg := &nats.Msg{Subject: subject, Data: payload, Header: withVarying(origin{feedSource, batch}.header(), varying)}
		if _, err := l.publish(ctx, l.input, msg, func(ctx context.Context, _ bool) error {
			return cmp.Or(j.checkEpoch(ctx), j.renewAfter(ctx, busyInterval))
		}); err != nil {
			return nil, err
		}
		j.record.Published = batch
	}
	return nil, nil
}

// push hands a pointer on to the log, and starts the join afresh.
func (j *feedJoin) push(ctx context.Context, msg *jetstream.RawStreamMsg) error {
	l := j.log
	p, invalid := readFeedPointer(msg)
	data, err := l.getObject(ctx, p.Description)
	var d Description
	if ignore(err, errObjectMissing) != nil {
		return err
	} else if invalid = cmp.Or(invalid, err, json.Unmarshal(data, &d)); invalid != nil {
		return l.recordFeedFailure(ctx, "model", msg.Sequence, origin{}, invalid)
	}
	if err := l.forward(ctx, p); err != nil {
		return err
	}
	j.state.Settings, j.state.Pushed, j.state.BatchRows, j.state.BatchBytes = d.Join, msg.Time, d.batchRows(), j.batchBytes()
	return j.startJoiner()
}

// snapshot stores the state, and then removes the messages that made it.
func (j *feedJoin) snapshot(ctx context.Context) error {
	l, start, state, old := j.log, time.Now(), j.state, j.record.Snapshot
	var err error
	if state.Joiner, err = catchPanic(j.joiner.MarshalBinary); err != nil {
		return err
	}
	data, err := json.Marshal(state)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("join-%d-%s", j.at, rand.Text()[:12])
	if err := l.putObject(ctx, name, data); err != nil {
		return err
	}
	j.record.Snapshot, j.record.Through = name, j.at
	if err := j.store(ctx, j.id); err != nil {
		return err
	}
	j.bytesSinceSnapshot, j.nextSnapshot = 0, time.Now().Add(10*time.Since(start))
	return cmp.Or(l.purge(ctx, j.feed, l.subject(">"), j.at), l.deleteObject(ctx, old))
}

// whileIdle records a silence in the feed itself, so that every replay sees it at the same place.
func (j *feedJoin) whileIdle(ctx context.Context) error {
	if time.Since(j.heard) > silence && j.joiner.Waiting() {
		attempt, cancel := j.withTimeout(ctx, firstTimeout)
		defer cancel()
		// It fails if readings have just come, and is otherwise tried again.
		_, _ = j.log.publishOnce(attempt, j.feed, &nats.Msg{Subject: j.log.subject("feed", "silence"), Header: nats.Header{jetstream.ExpectedLastSeqHeader: {formatUint(j.at)}}})
	}
	if j.unsaved {
		return j.renewAfter(ctx, busyInterval)
	}
	return j.renewAfter(ctx, j.lease)
}
