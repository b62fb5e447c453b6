package codec

import (
	"fmt"
	"math"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
)

// Floats returns the values as numbers, which the caller must not change. Null
// is NaN, false and true are 0 and 1, and dates and timestamps are seconds since
// 1970. A float64 column without nulls is not copied.
func (c Column) Floats() ([]float64, error) {
	v := &c.values
	if kind := c.Kind(); kind == KindText || (kind == KindOther && valueType(v.typ).ID() != arrow.NULL) {
		return nil, fmt.Errorf("column %q has type %s, not numbers; convert it or choose another column", c.name, c.Type())
	}
	nulls := v.nulls()
	if v.typ.ID() == arrow.FLOAT64 && nulls == 0 {
		end := v.offset + v.length
		return view[float64](v.data)[v.offset:end:end], nil
	}
	out := make([]float64, v.length)
	switch v.typ.ID() {
	case arrow.FLOAT64:
		copy(out, view[float64](v.data)[v.offset:])
	case arrow.FLOAT32:
		widen[float32](out, v)
	case arrow.INT64:
		widen[int64](out, v)
	case arrow.INT32:
		widen[int32](out, v)
	default:
		for i := range out {
			out[i] = math.NaN()
			if holder, row := v.resolve(i); holder != nil {
				out[i] = holder.float(row)
			}
		}
		return out, nil
	}
	if nulls > 0 {
		for i := range out {
			if v.masked(i) {
				out[i] = math.NaN()
			}
		}
	}
	return out, nil
}

// nulls counts the rows that the vector's own bitmap marks as null.
func (v *vector) nulls() int {
	if v.valid == nil || v.length == 0 {
		return 0
	}
	return v.length - bitutil.CountSetBits(v.valid, v.offset, v.length)
}

func widen[T number](out []float64, v *vector) {
	for i, x := range view[T](v.data)[v.offset:][:len(out)] {
		out[i] = float64(x)
	}
}

func (v *vector) float(i int) float64 {
	switch v.typ.ID() {
	case arrow.FLOAT64:
		return view[float64](v.data)[v.offset+i]
	case arrow.FLOAT32:
		return float64(view[float32](v.data)[v.offset+i])
	case arrow.FLOAT16:
		return halfToFloat(view[uint16](v.data)[v.offset+i])
	case arrow.UINT8, arrow.UINT16, arrow.UINT32, arrow.UINT64:
		return float64(v.unsigned(i))
	case arrow.BOOL:
		if bit(v.data, v.offset+i) {
			return 1
		}
		return 0
	case arrow.DECIMAL128, arrow.DECIMAL256:
		// Going through the digits rounds once. They always parse, and the
		// limit on the scale keeps them in range.
		var digits [48]byte
		x, _ := strconv.ParseFloat(string(v.appendDecimal(digits[:0], i)), 64)
		return x
	case arrow.DATE32:
		return float64(v.signed(i) * secondsPerDay)
	case arrow.DATE64:
		return float64(v.signed(i)) / 1000
	case arrow.TIMESTAMP:
		ticks, rate := v.signed(i), ticksPerSecond(v.typ)
		if -1<<53 < ticks && ticks < 1<<53 {
			return float64(ticks) / float64(rate)
		}
		return float64(ticks/rate) + float64(ticks%rate)/float64(rate)
	}
	return float64(v.signed(i))
}

const secondsPerDay = 86400

func ticksPerSecond(t arrow.DataType) int64 {
	return 1e9 / int64(t.(arrow.TemporalWithUnit).TimeUnit().Multiplier())
}

// halfToFloat is here because Arrow 17's conversion misreads subnormal numbers.
func halfToFloat(bits uint16) float64 {
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	var x float64
	switch {
	case exponent == 0:
		x = math.Ldexp(fraction, -24)
	case exponent < 31:
		x = math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		x = math.Inf(1)
	default:
		return math.NaN()
	}
	if bits>>15 != 0 {
		return -x
	}
	return x
}
