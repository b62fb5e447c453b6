package table

import (
	"math"
	"slices"
	"strconv"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/table/timestamp"
)

// withTimes turns the seconds of the AsTime fields into timestamps.
func (r *Reader) withTimes(b *codec.Batch) (*codec.Batch, error) {
	if !slices.ContainsFunc(r.fields, func(f Field) bool { return f.AsTime }) {
		return b, nil
	}
	columns := b.Columns()
	for i, f := range r.fields {
		if !f.AsTime {
			continue
		}
		seconds, _ := columns[i].Floats() // they were read as numbers
		micros, valid := make([]int64, len(seconds)), make([]bool, len(seconds))
		for row, s := range seconds {
			if valid[row] = math.Abs(s) < math.MaxInt64/1e6; valid[row] {
				micros[row] = int64(math.Round(s * 1e6))
			}
		}
		columns[i] = codec.Times(f.Name, micros, valid)
	}
	return codec.NewBatch(columns...)
}

// noticeCompactDates names the columns of numbers that all look like 20240131.
func (r *Reader) noticeCompactDates(b *codec.Batch) {
	var names []string
	for i, c := range b.Columns() {
		if !r.fields[i].strict() {
			continue
		}
		values, _ := c.Floats() // they were read as numbers
		if !slices.ContainsFunc(values, func(x float64) bool { return !math.IsNaN(x) && !isCompactDate(x) }) && slices.ContainsFunc(values, isCompactDate) {
			names = append(names, c.Name())
		}
	}
	noticeNames(r.notice, "columns like 20240131 are read as numbers, which jump at each month's end; give --dates ymd if they are dates", names)
}

func isCompactDate(x float64) bool {
	if !(x >= 19000101) {
		return false
	}
	_, ok := timestamp.ParseCompact(strconv.FormatFloat(x, 'f', -1, 64))
	return ok
}
