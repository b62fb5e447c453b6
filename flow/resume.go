package flow

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/jet"
)

// progress is a source's newest batch. It is recorded before the batch is
// published, so a restart can repeat exactly that batch, whatever its own batch size.
type progress struct {
	Batch uint64 `json:"batch"`
	First uint64 `json:"first"`
	Rows  uint64 `json:"rows"`
	// Done says that the batch, and the job's end, are known to be stored.
	Done bool `json:"done,omitempty"`
	// Pointer is the push after which the source's samples count.
	Pointer uint64 `json:"pointer,omitempty"`
	// Bookmark is that of [ProducerConfig].
	Bookmark string `json:"bookmark,omitempty"`
	inputDigests
}

func (p progress) end() uint64 { return p.First + p.Rows }

// Relation is how a source's input relates to the one that it sent before.
type Relation int

// The relations. By default, the rows' digests tell.
const (
	// SameInput starts with the rows that were sent, so they are skipped by their number.
	SameInput Relation = iota + 1
	// NextInput has none of them.
	NextInput
)

// newInputRows is how many first rows are held until they are proved to be those sent
// before. If they are not, the input is a new one, such as a log after its rotation.
const newInputRows = 1024

// resumeState is the state of a producer while it skips the rows that an earlier one sent.
type resumeState struct {
	// held has all rows so far, until newInputRows of them are proved.
	held []*codec.Batch
	// unconfirmed says that the broker may lack the last batch. lastBatch then gathers its rows, to send it again.
	unconfirmed bool
	lastBatch   []*codec.Batch
}

func (p *Producer) progressKey(source string) string {
	if p.config.Learn {
		return learnerKey(source)
	}
	return sourceKey(p.config.Job, source)
}

// discarded reports whether a push has discarded all the samples of a source.
func (p *Producer) discarded(sent progress) bool {
	return p.config.Learn && sent.Done && sent.Pointer != p.pointer
}

func (p *Producer) resume(ctx context.Context) (err error) {
	if p.config.Source == "" {
		return nil
	}
	if p.sent, err = jet.ReadState[progress](ctx, p.log.Streams, p.progressKey(p.source)); err != nil {
		return err
	}
	discarded := p.config.Relation == 0 && p.discarded(p.sent)
	if discarded {
		p.log.Logger.Warn("a push has discarded all samples of this source, so they are sent again; if the new model was fitted on them, they count twice", "source", p.source)
	}
	if p.sent.Batch == 0 || discarded || p.config.Relation == NextInput {
		return p.saveProgress(ctx, progress{Batch: p.sent.Batch, Pointer: p.pointer, Bookmark: p.bookmark()})
	}
	if unconfirmed := !p.sent.Done && (p.sent.Rows > 0 || !p.config.Learn); unconfirmed || p.sent.end() > 0 {
		p.resumeState = &resumeState{unconfirmed: unconfirmed}
	}
	if p.hashes() && p.sent.end() > 0 && p.sent.Last == "" {
		p.log.Logger.Warn("an earlier release sent this source and kept no digest, so its rows are skipped by their number this once", "source", p.source, "rows", p.sent.end())
	}
	return nil
}

func (p *Producer) bookmark() string {
	if p.config.Bookmark == nil {
		return ""
	}
	return p.config.Bookmark()
}

func (p *Producer) hashes() bool { return p.config.Source != "" && !p.config.Immutable }

// Sent returns how many rows of the source have been sent, by this producer and earlier ones.
func (p *Producer) Sent() uint64 { return p.sent.end() }

// Skipped returns how many of the rows given to Send an earlier producer had sent.
func (p *Producer) Skipped() uint64 { return p.skipped }

func (p *Producer) saveProgress(ctx context.Context, next progress) error {
	if p.config.Source != "" {
		if _, err := jet.UpdateState(ctx, p.log.Streams, p.progressKey(p.source), func(stored *progress) error {
			switch {
			case *stored == p.sent || *stored == next:
				*stored = next
				return nil
			case *stored != progress{} && stored.Batch < p.sent.Batch:
				return p.rollbackError()
			}
			return fmt.Errorf("another producer is sending source %q, or its job was removed, or the broker's store was restored; run one at a time, and start again", p.source)
		}); err != nil {
			return err
		}
	}
	p.sent = next
	return nil
}

// consume counts rows as read.
func (p *Producer) consume(rows *codec.Batch) {
	p.read += uint64(rows.Rows())
	if p.hashes() {
		p.hasher.add(rows)
	}
}

// skipSent skips rows while they match those that an earlier producer sent, and repeats
// its last batch if that is unconfirmed. It returns the rows that are left to send.
func (p *Producer) skipSent(ctx context.Context, rows *codec.Batch) ([]*codec.Batch, error) {
	r, end := p.resumeState, p.sent.end()
	if r == nil {
		return []*codec.Batch{rows}, nil
	}
	checked := p.hashes() && p.config.Relation != SameInput && p.sent.Last != ""
	if matched, _ := p.hasher.matchingRows(p.sent.inputDigests); checked && matched < newInputRows {
		r.held = append(r.held, rows)
	} else {
		r.held = nil
	}
	skipUntil := func(row uint64) {
		n := int(min(max(row, p.read)-p.read, uint64(rows.Rows())))
		if r.unconfirmed && p.read >= p.sent.First {
			r.lastBatch = append(r.lastBatch, rows.Slice(0, n))
		}
		p.consume(rows.Slice(0, n))
		rows, p.skipped = rows.Slice(n, rows.Rows()), p.read
	}
	skipUntil(min(p.sent.First, max(end, 1)-1))
	skipUntil(max(end, 1) - 1)
	matched, differs := p.hasher.matchingRows(p.sent.inputDigests)
	atLast := p.read+1 >= end
	if checked && (differs || atLast && p.hasher.Last != p.sent.BeforeLast) {
		return p.handleChangedInput(ctx, matched)
	} else if !atLast || p.read < end && rows.Rows() == 0 {
		return nil, nil
	}
	// Rows that are known to be the same have other digests if a new model reads other columns.
	if with := p.hasher; !checked {
		differs = false
	} else {
		with.add(rows.Slice(0, 1))
		differs = with.Last != p.sent.Last
	}
	switch {
	case !differs:
		skipUntil(end)
	case end == 1 || p.endsJob():
		return p.handleChangedInput(ctx, matched)
	default:
		p.log.Logger.Warn("the last row that was sent has changed, as when it was read while being written; sending it again", "source", p.source, "row", end)
	}
	return []*codec.Batch{rows}, p.finishResume(ctx)
}

func (p *Producer) finishResume(ctx context.Context) error {
	r := p.resumeState
	p.resumeState = nil
	if !r.unconfirmed || len(r.lastBatch) == 0 {
		return nil
	}
	batch, err := codec.Concat(r.lastBatch...)
	if err != nil {
		return err
	}
	payload, err := codec.Encode(batch)
	if err != nil {
		return err
	}
	_, err = p.publish(ctx, p.sent.Batch, payload)
	return err
}

// handleChangedInput deals with an input that differs from the one sent before, somewhere after the proved rows.
func (p *Producer) handleChangedInput(ctx context.Context, matched uint64) ([]*codec.Batch, error) {
	r := p.resumeState
	switch {
	case p.endsJob() && p.sent.Done:
		return nil, p.log.jobEnded(p.config.Job)
	case p.endsJob():
		return nil, p.otherInput()
	case matched >= newInputRows:
		return nil, fmt.Errorf("source %q starts with the %d rows that were sent before, but a later one of those %d has changed; nothing was sent: restore it, or send all of it under another source",
			p.source, matched, p.sent.end())
	}
	p.log.Logger.Warn("the source does not start with the rows sent before, so it is a new input, and all of it is sent", "source", p.source)
	if r.unconfirmed && p.sent.Rows > 0 {
		p.log.Logger.Warn("the last rows of the earlier input may not have reached the broker, if their sender was cut off", "source", p.source, "from_row", p.sent.First+1, "rows", p.sent.Rows)
	}
	p.resumeState, p.read, p.skipped, p.hasher = nil, 0, 0, newRowHasher()
	return r.held, p.saveProgress(ctx, progress{Batch: p.sent.Batch, Pointer: p.pointer})
}

// inputDigests identify the first rows of an input, however they were cut into batches.
type inputDigests struct {
	// Doublings joins the digests of the first 1, 2, 4, ... rows, so that another input is soon told from this one.
	Doublings string `json:"doublings,omitempty"`
	// Last is the digest of all rows, and BeforeLast of all but one.
	BeforeLast string `json:"before_last,omitempty"`
	Last       string `json:"last,omitempty"`
}

const digestLength = 16

// rowHasher digests rows in order. It can be copied.
type rowHasher struct {
	inputDigests
	hash xxhash.Digest
	rows uint64
}

func newRowHasher() rowHasher { return rowHasher{hash: *xxhash.New()} }

func (h *rowHasher) add(b *codec.Batch) {
	columns := b.Columns()
	// A number counts by its value, because the type that a reader chooses can depend on how much it saw.
	numbers := make([][]float64, len(columns))
	for j, c := range columns {
		if c.Kind() == codec.KindFloat || c.Kind() == codec.KindInt {
			numbers[j], _ = c.Floats() // or else as text
		}
	}
	var row []byte
	for i := range b.Rows() {
		row = row[:0]
		for j, c := range columns {
			if numbers[j] != nil && math.Abs(numbers[j][i]) < 1<<53 {
				row = binary.LittleEndian.AppendUint64(row, math.Float64bits(numbers[j][i]))
			} else {
				start := len(row)
				row = c.AppendText(row, i)
				row = binary.LittleEndian.AppendUint32(row, uint32(len(row)-start))
			}
		}
		_, _ = h.hash.Write(row)
		h.rows++
		if doubled := bits.OnesCount64(h.rows) == 1; doubled || i >= b.Rows()-2 {
			h.BeforeLast, h.Last = h.Last, fmt.Sprintf("%0*x", digestLength, h.hash.Sum64())
			if doubled {
				h.Doublings += h.Last
			}
		}
	}
}

// matchingRows returns how many first rows are known to be the same in two inputs, and whether later ones are known to differ.
func (d inputDigests) matchingRows(other inputDigests) (rows uint64, differ bool) {
	for at := 0; at+digestLength <= min(len(d.Doublings), len(other.Doublings)); at += digestLength {
		if d.Doublings[at:][:digestLength] != other.Doublings[at:][:digestLength] {
			return rows, true
		}
		rows = max(1, 2*rows)
	}
	return rows, false
}
