package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/codec"
)

// version is a model as it stands at one place in its log. Only clearTo ever changes.
type version struct {
	// seq is the last entry applied. There is no other up to clearTo.
	seq, clearTo uint64
	pointer      pointer
	// model is nil if broken says why.
	model       Model
	broken      error
	lastSample  uint64
	sampleBytes int64
	marks       marks
}

// trimRecord stands in for the samples that have left the log.
type trimRecord struct {
	Through uint64 `json:"through"`
	Marks   marks  `json:"marks"`
}

// sampleEntry is what trimming needs to know about a batch of samples.
type sampleEntry struct {
	seq    uint64
	origin origin
	rows   int
	// refused batches came after the samples' share of the log was full.
	refused bool
}

// errAnswered says that the log has moved on, which it does only past queries that have their result.
var errAnswered = errors.New("the query was answered by another worker")

const (
	endOfLog     = math.MaxUint64
	keptVersions = 8
)

// history replays a model's log. Every worker applies the same rules, so all reach the same versions.
type history struct {
	log    *modelLog
	worker *worker
	// lastAsked is the version that answered the last request.
	lastAsked atomic.Pointer[version]

	mu sync.Mutex
	// unusable is why the log could not be opened.
	unusable error
	versions []*version // oldest first
	samples  []sampleEntry
	// pushed is the last file loaded, without samples.
	pushed       Model
	pushedDigest string
}

// before returns the model made of exactly the entries that precede seq.
func (h *history) before(ctx context.Context, seq uint64) (*version, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.unusable != nil {
		return nil, h.unusable
	}
	at, _ := slices.BinarySearchFunc(h.versions, seq, func(v *version, seq uint64) int { return cmp.Compare(v.seq, seq) })
	var from *version
	if at > 0 {
		from = h.versions[at-1]
	}
	for {
		v, err := h.advance(ctx, from, seq)
		if err != nil {
			return nil, err
		}
		if v != nil {
			h.remember(v)
			return v, nil
		}
		from = nil
	}
}

// remember keeps the oldest version too: a redelivered query can be replayed from it.
func (h *history) remember(v *version) {
	at, found := slices.BinarySearchFunc(h.versions, v, func(a, b *version) int { return cmp.Compare(a.seq, b.seq) })
	if found {
		h.versions[at] = v
	} else if h.versions = slices.Insert(h.versions, at, v); len(h.versions) > keptVersions {
		h.versions = slices.Delete(h.versions, 1, 2)
	}
}

// forget drops the versions that no query after seq can need.
func (h *history) forget(seq uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.versions) > 1 && h.versions[1].seq <= seq {
		h.lastAsked.CompareAndSwap(h.versions[0], nil)
		h.versions = slices.Delete(h.versions, 0, 1)
	}
}

// advance applies the entries between a version, or the log's start, and seq.
// It returns nil if some were trimmed before it could read them.
func (h *history) advance(ctx context.Context, from *version, seq uint64) (*version, error) {
	var trimmed trimRecord
	var err error
	if from == nil {
		if trimmed, _, err = readState[trimRecord](ctx, h.log, trimKey); err != nil {
			return nil, err
		} else if trimmed.Through >= seq {
			return nil, errAnswered
		}
		from = &version{broken: noModel(h.log.model), marks: trimmed.Marks}
	}
	v := from
	for v.clearTo < seq-1 {
		entries, clearTo, err := h.read(ctx, v.clearTo+1, seq)
		if err != nil {
			return nil, err
		}
		if len(entries) > 0 {
			now, _, err := readState[trimRecord](ctx, h.log, trimKey)
			if err != nil || now.Through > max(v.seq, trimmed.Through) {
				return nil, err
			}
			if v == from {
				v = new(*from)
				v.marks = from.marks.clone()
			}
		}
		for _, msg := range entries {
			if msg.Subject == h.log.subject("model") {
				err = h.install(ctx, v, msg, seq)
			} else if msg.Sequence > trimmed.Through {
				err = h.learn(ctx, v, msg)
			}
			if err != nil {
				return nil, err
			}
			v.seq = msg.Sequence
		}
		if clearTo < endOfLog-1 {
			v.clearTo = clearTo
			continue
		}
		// A pointer that was passed over has a successor, which came after this read.
		if v.clearTo = max(v.clearTo, v.seq); !errors.Is(v.broken, errAnswered) {
			break
		}
	}
	if errors.Is(v.broken, errAnswered) {
		return nil, errAnswered
	}
	return v, nil
}

// read returns some pointers and samples from [from, to), and the sequence up to which there are no others.
func (h *history) read(ctx context.Context, from, to uint64) (entries []*jetstream.RawStreamMsg, clearTo uint64, err error) {
	for bytes := int64(0); from < to && bytes < 4<<20; {
		msg, err := h.log.next(ctx, h.log.inputName(), h.log.subject("*"), from)
		switch {
		case err != nil:
			return nil, 0, err
		case msg == nil:
			return entries, to - 1, nil
		case msg.Sequence >= to:
			return entries, msg.Sequence - 1, nil
		}
		entries, from, bytes = append(entries, msg), msg.Sequence+1, bytes+storedSize(len(msg.Data))
	}
	return entries, from - 1, nil
}

// install applies a pointer. It loads nothing if another pointer follows before seq.
func (h *history) install(ctx context.Context, v *version, msg *jetstream.RawStreamMsg, seq uint64) error {
	v.model, v.lastSample, v.sampleBytes = nil, 0, 0
	if v.pointer, v.broken = readPointer(msg); v.broken != nil {
		return nil //nolint:nilerr // queries fail with that reason until the next push
	}
	replaced := func() (bool, error) {
		later, err := h.log.next(ctx, h.log.inputName(), msg.Subject, msg.Sequence+1)
		if later == nil || later.Sequence >= seq {
			return false, err
		}
		v.broken = errAnswered
		return true, nil
	}
	if skip, err := replaced(); skip || err != nil {
		return err
	}
	if h.pushed == nil || h.pushedDigest != v.pointer.Digest {
		file, err := h.log.getObject(ctx, v.pointer.File)
		if errors.Is(err, errObjectMissing) {
			v.broken = err
			_, err = replaced() // a push since then takes the file away
			return err
		} else if err != nil {
			return err
		}
		if digestOf(file) != v.pointer.Digest {
			v.broken = errors.New("the model's file does not have the digest in its pointer; push the model again")
			return nil
		}
		h.pushedDigest = v.pointer.Digest
		if h.pushed, err = guarded(func() (Model, error) { return h.worker.config.Load(file) }); err != nil {
			h.pushed, v.broken = nil, fmt.Errorf("the worker cannot load the model: %w", err)
			return nil
		}
	}
	v.model = h.pushed
	return nil
}

// learn applies a batch of samples. One that cannot be learned is skipped whole, and reported.
func (h *history) learn(ctx context.Context, v *version, msg *jetstream.RawStreamMsg) error {
	entry := sampleEntry{seq: msg.Sequence}
	from, reason := readOrigin(msg.Header)
	if entry.refused = v.pointer.Window == 0 && v.sampleBytes > h.log.sampleShare(5); entry.refused {
		reason = h.log.samplesFull()
	} else {
		entry.origin = from
		v.sampleBytes += storedSize(len(msg.Data))
	}
	if reason == nil && v.marks.admit(from, msg.Sequence) && !errors.Is(v.broken, errAnswered) {
		entry.rows, reason = h.teach(ctx, v, msg)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if n := len(h.samples); n > 0 && h.samples[n-1].seq >= entry.seq {
		return nil // a replay
	}
	if reason != nil {
		if err := h.log.recordFailure(ctx, "", msg.Sequence, from, reason); err != nil {
			return err
		}
	}
	h.samples = append(h.samples, entry)
	return nil
}

func (h *history) teach(ctx context.Context, v *version, msg *jetstream.RawStreamMsg) (rows int, err error) {
	if v.broken != nil {
		return 0, v.broken
	}
	learner, ok := v.model.(Learner)
	if !ok {
		return 0, errors.New("this model cannot learn from samples; fit it again with the new rows, and push it")
	}
	samples, err := codec.Decode(msg.Data)
	if err != nil {
		return 0, err
	}
	model, err := guarded(func() (model Model, err error) {
		model, rows, err = learner.Learn(ctx, samples)
		return model, err
	})
	if err != nil {
		return 0, err
	}
	v.model, v.lastSample = model, msg.Sequence
	return rows, nil
}
