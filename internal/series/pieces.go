package series

import (
	"fmt"
	"slices"

	"github.com/kernflow/kernflow/codec"
)

// mostCells bounds a piece of output.
const mostCells = 1 << 18

// spillIfFull is called before each row.
func (j *Joiner) spillIfFull() {
	if len(j.out.rows.features)+len(j.out.samples.features) >= mostCells {
		j.spill()
	}
}

func (j *Joiner) spill() {
	if j.Spill == nil {
		return
	}
	out, err := j.Take()
	if err == nil {
		err = j.Spill(out)
	}
	j.failed = err
}

// someLines are lines of one batch that have become rows.
type someLines struct {
	batch   *codec.Batch
	indexes []int
}

// emitLine gives the columns of a line whose row is about to be made.
func (j *Joiner) emitLine(line *wideLine) {
	if j.spillIfFull(); j.SamplesOnly {
		return
	}
	b, n := j.message(line.Message), len(j.out.lines)
	if n == 0 || j.out.lines[n-1].batch != b {
		if n > 0 {
			if _, err := codec.Concat(j.out.lines[n-1].batch.Slice(0, 0), b.Slice(0, 0)); err != nil {
				j.spill() // a piece has one set of columns
			}
		}
		j.out.lines = append(j.out.lines, someLines{batch: b})
	}
	last := &j.out.lines[len(j.out.lines)-1]
	last.indexes = append(last.indexes, line.Index)
}

func concatLines(all []someLines) (_ *codec.Batch, err error) {
	batches := make([]*codec.Batch, len(all))
	for i, some := range all {
		if n := len(some.indexes); n == 0 {
			batches[i] = some.batch.Slice(0, 0)
		} else if first := some.indexes[0]; some.indexes[n-1] == first+n-1 && slices.IsSorted(some.indexes) {
			batches[i] = some.batch.Slice(first, first+n)
		} else if batches[i], err = some.batch.Take(some.indexes); err != nil {
			return nil, err
		}
	}
	return codec.Concat(batches...)
}

// storedMessage keeps the columns of lines that wait, as those pass through to the results.
type storedMessage struct {
	Number int64
	Arrow  []byte
	batch  *codec.Batch
}

// HasWaitingLines reports whether lines of earlier messages may be among the next rows.
func (j *Joiner) HasWaitingLines() bool { return len(j.Timer.Stored) > 0 }

// message returns the batch with a number.
func (j *Joiner) message(number int64) *codec.Batch {
	at, found := slices.BinarySearchFunc(j.Timer.Stored, number, func(m storedMessage, n int64) int { return int(m.Number - n) })
	if !found {
		return j.current
	}
	m := &j.Timer.Stored[at]
	if m.batch == nil {
		var err error
		if m.batch, err = codec.Decode(m.Arrow); err != nil {
			j.shelf.err = fmt.Errorf("the state of the join is damaged: %w", err)
			j.failed = j.shelf.err
			return j.current
		}
	}
	return m.batch
}

// storeWaitingLines keeps the current message if any of its lines may wait, and now and then drops those that are done with.
func (j *Joiner) storeWaitingLines(groups []*group) error {
	t := &j.Timer
	if n := len(t.Stored); n > 0 && (t.Queued < 64 || t.Messages%256 == 0) {
		needed := map[int64]bool{}
		for _, g := range j.Groups {
			for _, r := range slices.Concat(g.Clock.Queue, g.Doubted) {
				needed[r.Wide.Message] = true
			}
		}
		t.Stored = slices.DeleteFunc(t.Stored, func(m storedMessage) bool { return !needed[m.Number] })
	}
	if !slices.ContainsFunc(groups, func(g *group) bool { return g != nil && len(g.Clock.Queue)+len(g.Doubted) > 0 }) {
		return nil
	}
	encoded, err := codec.Encode(j.current)
	t.Stored = append(t.Stored, storedMessage{t.Messages, encoded, j.current})
	return err
}
