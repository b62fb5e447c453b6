package codec

import (
	"fmt"
	"math"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
)

// Floats returns the values as numbers, which the caller must not change. Null
// is NaN, false and true are 0 and 1, and dates and timestamps are seconds since
// 1970. A float64 column without nulls is not copied.
func (c Column) Floats() ([]float64, error) {
	a, from, to := c.values.array, c.values.from, c.values.to
	if plain, ok := a.(*array.Float64); ok && !c.values.hasNulls() {
		return plain.Float64Values()[from:to:to], nil
	}
	if kind := kindOf(valueType(a.DataType())); kind == KindText || (kind == KindOther && valueType(a.DataType()).ID() != arrow.NULL) {
		return nil, fmt.Errorf("column %q has type %s, not numbers; convert it or choose another column", c.name, c.Type())
	}
	out := make([]float64, c.Len())
	switch a := a.(type) {
	case *array.Float64:
		copy(out, a.Float64Values()[from:])
	case *array.Float32:
		widen(out, a.Float32Values()[from:to])
	case *array.Int64:
		widen(out, a.Int64Values()[from:to])
	case *array.Int32:
		widen(out, a.Int32Values()[from:to])
	default:
		for i := range out {
			out[i] = math.NaN()
			if holder, row := resolve(a, from+i); holder != nil {
				out[i] = floatAt(holder, row)
			}
		}
		return out, nil
	}
	if c.values.hasNulls() {
		bitmap, first := a.NullBitmapBytes(), a.Data().Offset()+from
		for i := range out {
			if bitutil.BitIsNotSet(bitmap, first+i) {
				out[i] = math.NaN()
			}
		}
	}
	return out, nil
}

func widen[T float32 | int32 | int64](out []float64, values []T) {
	for i, x := range values {
		out[i] = float64(x)
	}
}

func floatAt(a arrow.Array, i int) float64 {
	switch a := a.(type) {
	case *array.Float64:
		return a.Value(i)
	case *array.Float32:
		return float64(a.Value(i))
	case *array.Float16:
		return halfToFloat(a.Value(i).Uint16())
	case *array.Uint64:
		return float64(a.Value(i))
	case *array.Boolean:
		if a.Value(i) {
			return 1
		}
		return 0
	case *array.Decimal128, *array.Decimal256:
		// Going through the digits rounds once. They always parse, and the
		// limit on the scale keeps them in range.
		var digits [48]byte
		x, _ := strconv.ParseFloat(string(appendDecimal(digits[:0], a, i)), 64)
		return x
	case *array.Date32:
		return float64(a.Value(i)) * secondsPerDay
	case *array.Date64:
		return float64(a.Value(i)) / 1000
	case *array.Timestamp:
		ticks, rate := int64(a.Value(i)), ticksPerSecond(a.DataType())
		if -1<<53 < ticks && ticks < 1<<53 {
			return float64(ticks) / float64(rate)
		}
		return float64(ticks/rate) + float64(ticks%rate)/float64(rate)
	}
	return float64(intAt(a, i))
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
