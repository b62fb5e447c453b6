package python

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unsafe"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/model/column"
)

// A table of nothing but numbers can come as a matrix in place of Arrow: one blob has its float64s row by row.
// For a fit, another has the columns' names, parted by zero bytes, and two more may have the target and the weights.
const matrixBlob, namesBlob = "matrix", "names"

// errNeedsTable makes the Python package repeat its request with the rows in Arrow.
var errNeedsTable = errors.New("send the table")

// newBlob returns bytes that can be read as floats.
func newBlob(size int) []byte { return asBytes(vec.Large((size + 7) / 8))[:size] }

// blobFor uses the same memory for each matrix, as touching new memory takes longer than a cheap model's arithmetic.
func (s *session) blobFor(name string, size int) []byte {
	const mostKept = 128 << 20
	if name != matrixBlob || size > mostKept {
		return newBlob(size)
	} else if size > len(s.room) {
		s.room = newBlob(size + size/4) // a KPCA's file is a little larger than its samples
	}
	return s.room[:size]
}

func asBytes(values []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 8*len(values))
}

func asFloats(blob []byte) []float64 {
	return unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(blob))), len(blob)/8)
}

func (x *exchange) fitMatrix(ctx context.Context) (*fit.Result, error) {
	blobs := x.request.Blobs
	names := strings.Split(string(blobs[namesBlob]), "\x00")
	x.request.Settings["features"] = names
	t, err := x.plan()
	if err != nil {
		return nil, err
	}
	var more []codec.Column
	if t.Target != "" {
		more = append(more, codec.Floats(t.Target, asFloats(blobs["target"])))
	}
	if t.Weight != "" {
		more = append(more, codec.Floats(t.Weight, asFloats(blobs["weight"])))
	}
	samples, err := codec.FromMatrix(names, asFloats(blobs[matrixBlob]), more...)
	if err != nil || samples.Rows() != x.request.Rows || slices.Contains(names, "") || !t.FitsMatrix(samples) {
		return nil, errNeedsTable // its reader says what is wrong, if anything is
	}
	return t.FitMatrix(ctx, samples, x.to)
}

// applyMatrix replies with the results in Arrow, or with a matrix of those that are wanted and the count of each status.
func (x *exchange) applyMatrix(ctx context.Context, m keptModel, missing []string) error {
	if m.resident == nil || slices.ContainsFunc(missing, func(code string) bool { return !slices.Contains(m.Rules.Missing, code) }) {
		return errNeedsTable
	}
	queries, wanted := asFloats(x.request.Blobs[matrixBlob]), x.request.Wanted
	if wanted == nil {
		out, err := x.results().Create()
		if err != nil {
			return err
		} else if err := m.resident.Answer(ctx, queries, out.Write, x.to); err != nil {
			return err
		}
		return out.Commit()
	}
	numbers, counts := vec.Large(len(queries) / len(m.Features) * len(wanted))[:0], map[string]int{}
	err := m.resident.Answer(ctx, queries, func(results *codec.Batch) error {
		columns, err := column.Numbers(results, wanted)
		numbers = column.AppendRows(numbers, columns, results.Rows())
		if statuses, ok := results.Column(string(column.Status)); ok {
			countRuns(counts, statuses)
		}
		return err
	}, x.to)
	x.reply.Blobs[matrixBlob], x.reply.Summary = asBytes(numbers), counts
	return err
}

// countRuns adds up the cells by their text, of which most are like the one before.
func countRuns(counts map[string]int, cells codec.Column) {
	var text []byte
	run, start := "", 0
	for i := range cells.Len() {
		if text = cells.AppendText(text[:0], i); string(text) != run {
			counts[run] += i - start
			run, start = string(text), i
		}
	}
	counts[run] += cells.Len() - start
	delete(counts, "")
}

// reconstruct takes a matrix of scores, and replies with one of features.
func (x *exchange) reconstruct(ctx context.Context) error {
	m, err := x.model()
	if err != nil {
		return err
	}
	rows, err := m.Reconstruct(ctx, asFloats(x.request.Blobs[matrixBlob]))
	x.reply.Blobs[matrixBlob] = asBytes(rows)
	return err
}
