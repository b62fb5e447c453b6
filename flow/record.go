package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/codec"
)

// Recorder sums up a model's results and labels, for those who watch it. Workers take turns to run it, and store its state on
// the broker with their place in the streams, so it sees each batch once whatever is killed. Nothing waits for a Recorder that fails.
type Recorder interface {
	// Use comes first in each round, with the model as it now stands.
	Use(m Model, digest string)
	// Result takes the results of all jobs, nearly always in order. A job's end has neither rows nor an error.
	Result(job string, r Result)
	// Scores takes what a [Scorer] gave for samples that were stored at some time.
	Scores(scores *codec.Batch, stored time.Time)
	// Save returns a short summary for [ModelStatus], and its whole state in at most limit bytes.
	Save(backlog uint64, limit int) (summary json.RawMessage, state []byte, err error)
}

// Scorer is a Learner that can tell how wrong it was.
type Scorer interface {
	Learner
	// Scores compares the newest samples of the Learn that returned this model, up to most, with what it had said of them.
	Scores(ctx context.Context, most int) (*codec.Batch, error)
}

// recordPlace is how far a Recorder has come.
type recordPlace struct {
	Owner string `json:"owner"`
	// Cursor is the result sequence up to which it needs nothing, and Scored the log's sequence of the last samples that it saw.
	Cursor uint64 `json:"cursor"`
	Scored uint64 `json:"scored"`
	// It has had the result of every query up to Written, and of those Ahead.
	Written uint64   `json:"written"`
	Ahead   []uint64 `json:"ahead,omitempty"`
}

// liveRecord is the whole state. summaryRecord follows each one, and spares most readers its size.
type liveRecord struct {
	recordPlace
	Marks watermarks `json:"marks,omitempty"`
	State []byte     `json:"state"`
}

type summaryRecord struct {
	Owner   string          `json:"owner"`
	Scored  uint64          `json:"scored"`
	Summary json.RawMessage `json:"summary"`
}

const (
	liveKey, summaryKey = "live", "summary"
	recordInterval      = time.Second
	// recordLease is how long other workers leave the record to the one that wrote it last.
	recordLease = 5 * time.Second
	// mostScored bounds the samples that are scored in a round. The others bound memory and the record.
	mostScored      = 1000
	mostHeldBytes   = 32 << 20
	mostAhead       = 4096
	mostRecordMarks = 64
)

// recording runs one model's Recorder in a worker.
type recording struct {
	*servedModel
	// progress is what housekeeping last saw.
	progress atomic.Pointer[logProgress]

	mu sync.Mutex
	// recorder is nil unless it, and the rest, continue the stored record of this revision.
	recorder        Recorder
	record          liveRecord
	revision, epoch uint64
	scanned         uint64
	held            map[uint64][]heldPart
	heldBytes       int
	digest          string
	backlog         uint64
}

type logProgress struct {
	logChange
	answeredThrough, backlog uint64
}

type heldPart struct {
	envelope
	msg *jetstream.RawStreamMsg
}

// run does a round whenever the log has changed, in at most about a twentieth of the time.
func (r *recording) run(ctx context.Context) {
	var done logProgress
	var problem string
	for pause := recordInterval; sleep(ctx, pause) == nil; {
		now, start := r.progress.Load(), time.Now()
		if pause = recordInterval; now == nil || *now == done && r.history.unscored.isEmpty() {
			continue
		}
		size, err := r.takeTurn(ctx)
		if err == nil && size >= 0 {
			done = *now
		} else if err != nil && ctx.Err() == nil && !errors.Is(err, errOutage) && !errors.Is(err, ErrNoModel) && shortReason(err) != problem {
			problem = shortReason(err)
			r.logger.Warn("the live figures could not be recorded", "model", r.log.model, "reason", problem)
		}
		// A large record is written less often, to spare the disk.
		pause = max(recordInterval, min(20*time.Since(start), 3*recordInterval), min(time.Duration(size)*recordInterval/(24<<10), 4*recordInterval))
	}
}

// takeTurn returns the size of what it stored, or -1 if it is another worker's turn.
func (r *recording) takeTurn(ctx context.Context) (size int, err error) {
	last, err := readStored[summaryRecord](ctx, r.log, summaryKey)
	if err != nil {
		return 0, err
	}
	r.history.unscored.dropThrough(last.record.Scored)
	if age := time.Since(last.time); last.revision > 0 && last.record.Owner != r.id && age < recordLease && age > -recordLease {
		return -1, nil
	}
	// Scoring can be slow, so it is done before the lock, for which a release waits.
	batches := r.history.unscored.all()
	for i, left := len(batches)-1, mostScored; i >= 0 && left > 0; i-- {
		if batches[i].scores, err = catchPanic(func() (*codec.Batch, error) { return batches[i].model.Scores(ctx, left) }); ctx.Err() != nil {
			return 0, ctx.Err()
		} else if err == nil {
			left -= batches[i].scores.Rows()
		}
	}
	if size, err = r.round(ctx, batches, false); err == nil && size >= 0 && len(batches) > 0 {
		r.history.unscored.dropThrough(batches[len(batches)-1].seq)
	}
	return size, err
}

// beforeRelease records the results that may be about to go. If it cannot, they go all the same.
func (r *recording) beforeRelease(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if size, _ := r.round(ctx, nil, true); size < 0 {
		_, _ = r.round(ctx, nil, true)
	}
}

// round returns -1 if another worker wrote the record first, or if this one has no model yet.
func (r *recording) round(ctx context.Context, batches []learnedBatch, early bool) (size int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	progress, epoch := r.progress.Load(), r.log.epoch()
	v, checked := r.history.newestBefore(endOfLog)
	if v == nil || v.model == nil || !checked || progress == nil || progress.epoch != epoch {
		return -1, nil
	}
	size, err = catchPanic(func() (int, error) {
		if r.recorder == nil || r.epoch != epoch {
			if err := r.load(ctx, epoch); err != nil {
				return 0, err
			}
		}
		before := r.record.recordPlace
		r.recorder.Use(v.model, v.pointer.Digest)
		if err := r.readResults(ctx, progress.answeredThrough, early); err != nil {
			return 0, err
		}
		for _, b := range batches {
			if b.seq > r.record.Scored && b.digest == v.pointer.Digest && b.scores != nil {
				r.recorder.Scores(b.scores, b.time)
			}
			r.record.Scored = max(r.record.Scored, b.seq)
		}
		if p := r.record; p.Cursor == before.Cursor && p.Scored == before.Scored && len(p.Ahead) == len(before.Ahead) && r.digest == v.pointer.Digest && r.backlog == progress.backlog {
			return 0, nil
		}
		r.digest, r.backlog = v.pointer.Digest, progress.backlog
		return r.store(ctx)
	})
	if err != nil {
		r.recorder, r.held = nil, nil
	}
	if errorCode(err) == jetstream.JSErrCodeStreamWrongLastSequence {
		return -1, nil
	}
	return size, err
}

func (r *recording) load(ctx context.Context, epoch uint64) error {
	last, err := readStored[liveRecord](ctx, r.log, liveKey)
	if err != nil && last.revision == 0 { // a damaged record is replaced
		return err
	}
	r.record, r.revision, r.epoch, r.scanned = last.record, last.revision, epoch, last.record.Cursor
	r.record.Marks, r.held, r.heldBytes, r.digest = r.record.Marks.clone(), map[uint64][]heldPart{}, 0, ""
	r.recorder = r.config.Record(r.record.State)
	return nil
}

// readResults gives the Recorder the results of the queries up to a floor, and if early, all that are complete.
func (r *recording) readResults(ctx context.Context, floor uint64, early bool) error {
	l := r.log
	results, err := l.info(ctx, l.results, "")
	if err != nil {
		return err
	}
	for r.scanned < results.State.LastSeq {
		messages, end, err := l.nextMany(ctx, l.results, l.subject("results", "*"), r.scanned+1)
		if err != nil {
			return err
		}
		for _, msg := range messages {
			if e, err := readEnvelope(msg.Header); err == nil && e.Query > r.record.Written {
				r.held[e.Query], r.heldBytes = append(r.held[e.Query], heldPart{e, msg}), r.heldBytes+len(msg.Data)
			}
			r.scanned = msg.Sequence
		}
		if end {
			r.scanned = max(r.scanned, results.State.LastSeq)
		} else if r.heldBytes > mostHeldBytes {
			r.deliver(0, true)
		}
	}
	r.deliver(floor, early)
	r.record.Cursor = r.scanned
	for _, parts := range r.held {
		r.record.Cursor = min(r.record.Cursor, parts[0].msg.Sequence-1)
	}
	return nil
}

func (r *recording) deliver(floor uint64, early bool) {
	p := &r.record
	for _, query := range slices.Sorted(maps.Keys(r.held)) {
		parts := completeAttempt(r.held[query], func(p heldPart) envelope { return p.envelope })
		if query > floor && (!early || parts == nil) {
			continue
		}
		at, seen := slices.BinarySearch(p.Ahead, query)
		if !seen && parts != nil {
			job := lastToken(parts[0].msg.Subject)
			from := parts[0].origin
			if from.source != "" {
				from.source = job + "." + from.source
			}
			// Out of order, a batch must not make those before it look like repeats.
			if query <= floor && p.Marks.admit(from, query) || query > floor && !p.Marks.repeats(from) {
				r.pass(job, parts)
			}
			if query > floor {
				p.Ahead = slices.Insert(p.Ahead, at, query)
			}
		}
		for _, part := range r.held[query] {
			r.heldBytes -= len(part.msg.Data)
		}
		delete(r.held, query)
	}
	if p.Written = max(p.Written, floor); len(p.Ahead) > mostAhead {
		p.Written = max(p.Written, p.Ahead[len(p.Ahead)-mostAhead-1])
	}
	p.Ahead = slices.DeleteFunc(p.Ahead, func(query uint64) bool { return query <= p.Written })
}

func (r *recording) pass(job string, parts []heldPart) {
	for _, part := range parts {
		if part.kind == kindEnd {
			r.recorder.Result(job, resultOf(part.envelope))
		} else {
			r.recorder.Result(job, readResult(part.envelope, part.msg.Data))
		}
	}
}

func (r *recording) store(ctx context.Context) (size int, err error) {
	l, p := r.log, &r.record
	sources := slices.SortedFunc(maps.Keys(p.Marks), func(a, b string) int { return cmp.Compare(p.Marks[b].Seq, p.Marks[a].Seq) })
	for _, source := range sources[min(len(sources), mostRecordMarks):] {
		delete(p.Marks, source)
	}
	// The state is in base64 here, and again in the leader's reply to a read.
	summary := summaryRecord{Owner: r.id, Scored: p.Scored}
	if summary.Summary, p.State, err = r.recorder.Save(r.backlog, min(l.messageLimit(l.state), 1<<20)/3); err != nil {
		return 0, err
	} else if l.epoch() != r.epoch {
		return 0, errOutage
	}
	p.Owner = r.id
	put := func(key string, record any, header nats.Header) (uint64, error) {
		data, err := json.Marshal(record)
		if err != nil {
			return 0, err
		}
		size += len(data)
		attempt, cancel := l.withTimeout(ctx, firstTimeout)
		defer cancel()
		ack, err := l.publishOnce(attempt, l.state, &nats.Msg{Subject: l.subject("state", key), Data: data, Header: header})
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	}
	if r.revision, err = put(liveKey, p, expectLast(r.revision)); err == nil {
		_, err = put(summaryKey, summary, nats.Header{})
	}
	return size, err
}

// Recorded returns one model's status, without the workers' part, and the last state of its [Recorder] if it has any.
func (b *Bus) Recorded(ctx context.Context, model string) (ModelStatus, []byte, error) {
	l, _, err := b.openLog(ctx, model)
	if err != nil {
		return ModelStatus{}, nil, err
	}
	status, err := l.status(ctx, true)
	if err != nil {
		return ModelStatus{}, nil, err
	}
	record, err := readState[liveRecord](ctx, l, liveKey)
	return *status, record.State, err
}
