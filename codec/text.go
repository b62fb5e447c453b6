package codec

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// AppendText appends value i as text, and nothing for a null. Floats have the
// shortest digits that read back exactly, integers and decimals are exact, times
// follow ISO 8601, bytes are base64, and nested values are JSON.
func (c Column) AppendText(dst []byte, i int) []byte {
	a, row := c.value(i)
	if a == nil {
		return dst
	} else if unit := c.period(); unit != "" {
		return appendPeriod(dst, intAt(a, row), unit)
	}
	return appendText(dst, a, row)
}

// Count returns how many values AppendText would give as this text.
func (c Column) Count(text string) (n int) {
	if a, ok := c.values.array.(*array.String); ok && !c.values.hasNulls() {
		for i := c.values.from; i < c.values.to; i++ {
			if a.Value(i) == text {
				n++
			}
		}
		return n
	}
	var value []byte
	for i := range c.Len() {
		if value = c.AppendText(value[:0], i); string(value) == text {
			n++
		}
	}
	return n
}

func appendText(dst []byte, a arrow.Array, i int) []byte {
	switch a := a.(type) {
	case *array.Float64:
		return appendFloat(dst, a.Value(i), 64)
	case *array.Float32, *array.Float16:
		return appendFloat(dst, floatAt(a, i), 32)
	case *array.String:
		return append(dst, a.Value(i)...)
	case *array.LargeString, *array.StringView:
		return append(dst, bytesAt(a, i)...)
	case *array.Int64:
		return strconv.AppendInt(dst, a.Value(i), 10)
	case *array.Uint64:
		return strconv.AppendUint(dst, a.Value(i), 10)
	case *array.Int8, *array.Int16, *array.Int32, *array.Uint8, *array.Uint16, *array.Uint32:
		return strconv.AppendInt(dst, intAt(a, i), 10)
	case *array.Boolean:
		return strconv.AppendBool(dst, a.Value(i))
	case *array.Decimal128, *array.Decimal256:
		return appendDecimal(dst, a, i)
	case *array.Binary, *array.LargeBinary, *array.BinaryView, *array.FixedSizeBinary:
		return base64.StdEncoding.AppendEncode(dst, bytesAt(a, i))
	case *array.Date32:
		return time.Unix(int64(a.Value(i))*secondsPerDay, 0).UTC().AppendFormat(dst, time.DateOnly)
	case *array.Date64:
		return time.UnixMilli(int64(a.Value(i))).UTC().AppendFormat(dst, time.DateOnly)
	case *array.Timestamp:
		if a.DataType().(*arrow.TimestampType).TimeZone == "" {
			return instant(a, i).AppendFormat(dst, "2006-01-02T15:04:05.999999999")
		}
		return instant(a, i).AppendFormat(dst, time.RFC3339Nano)
	case *array.Time32, *array.Time64:
		// Some writers store a duration as a time of day.
		if ticks, rate := intAt(a, i), ticksPerSecond(a.DataType()); ticks < 0 || ticks/rate >= secondsPerDay {
			return appendSeconds(append(dst, "PT"...), ticks, rate)
		}
		return instant(a, i).AppendFormat(dst, "15:04:05.999999999")
	case *array.Duration:
		return appendSeconds(append(dst, "PT"...), int64(a.Value(i)), ticksPerSecond(a.DataType()))
	case *array.MonthInterval:
		return fmt.Appendf(dst, "P%dM", a.Value(i))
	case *array.DayTimeInterval:
		v := a.Value(i)
		return appendSeconds(fmt.Appendf(dst, "P%dDT", v.Days), int64(v.Milliseconds), 1e3)
	case *array.MonthDayNanoInterval:
		v := a.Value(i)
		return appendSeconds(fmt.Appendf(dst, "P%dM%dDT", v.Months, v.Days), v.Nanoseconds, 1e9)
	case *array.Struct:
		dst = append(dst, '{')
		for f := range a.NumField() {
			if f > 0 {
				dst = append(dst, ',')
			}
			dst = append(appendQuoted(dst, a.DataType().(*arrow.StructType).Field(f).Name), ':')
			dst = appendJSON(dst, a.Field(f), i)
		}
		return append(dst, '}')
	}
	// What remains are the lists, and maps, which are lists of pairs.
	list := a.(array.ListLike)
	from, to := list.ValueOffsets(i)
	dst = append(dst, '[')
	for row := from; row < to; row++ {
		if row > from {
			dst = append(dst, ',')
		}
		dst = appendJSON(dst, list.ListValues(), int(row))
	}
	return append(dst, ']')
}

func appendJSON(dst []byte, a arrow.Array, i int) []byte {
	a, i = resolve(a, i)
	if a == nil {
		return append(dst, "null"...)
	}
	bare := isNested(a.DataType())
	switch kindOf(a.DataType()) {
	case KindInt, KindBool:
		bare = true
	case KindFloat:
		x := floatAt(a, i)
		bare = !math.IsNaN(x) && !math.IsInf(x, 0)
	}
	start := len(dst)
	dst = appendText(dst, a, i)
	if bare {
		return dst
	}
	return appendQuoted(dst[:start], string(dst[start:]))
}

func appendQuoted(dst []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // a string always marshals
	return append(dst, quoted...)
}

func appendFloat(dst []byte, x float64, bits int) []byte {
	low, high := 1e-6, 1e21
	if bits == 32 {
		low, high = float64(float32(low)), float64(float32(high))
	}
	if size := math.Abs(x); size == 0 || (size >= low && size < high) {
		return strconv.AppendFloat(dst, x, 'f', -1, bits)
	}
	dst = strconv.AppendFloat(dst, x, 'e', -1, bits)
	if n := len(dst); dst[n-3] == '-' && dst[n-2] == '0' {
		return append(dst[:n-2], dst[n-1]) // 1e-07 becomes 1e-7
	}
	return dst
}

func instant(a arrow.Array, i int) time.Time {
	ticks, rate := intAt(a, i), ticksPerSecond(a.DataType())
	return time.Unix(ticks/rate, ticks%rate*(1e9/rate)).UTC()
}

func appendSeconds(dst []byte, ticks, rate int64) []byte {
	start := len(dst)
	dst = strconv.AppendInt(dst, ticks, 10)
	scale := 0
	for ; rate > 1 && ticks != 0; rate /= 10 {
		if scale == 0 && ticks%10 == 0 {
			ticks /= 10
			dst = dst[:len(dst)-1]
		} else {
			scale++
		}
	}
	return append(placePoint(dst, start, scale), 'S')
}

func appendDecimal(dst []byte, a arrow.Array, i int) []byte {
	words, start := arrow.GetData[int64](bytesAt(a, i)), len(dst)
	if !slices.ContainsFunc(words[1:], func(w int64) bool { return w != words[0]>>63 }) {
		dst = strconv.AppendInt(dst, words[0], 10)
	} else {
		whole := big.NewInt(words[len(words)-1])
		for _, w := range slices.Backward(words[:len(words)-1]) {
			whole.Lsh(whole, 64).Add(whole, new(big.Int).SetUint64(uint64(w)))
		}
		dst = whole.Append(dst, 10)
	}
	return placePoint(dst, start, int(a.DataType().(arrow.DecimalType).GetScale()))
}

// placePoint divides the integer in dst[start:] by ten to the power of scale.
func placePoint(dst []byte, start, scale int) []byte {
	if dst[start] == '-' {
		start++
	}
	if scale <= 0 {
		for ; scale < 0 && dst[start] != '0'; scale++ {
			dst = append(dst, '0')
		}
		return dst
	}
	for len(dst)-start <= scale {
		dst = slices.Insert(dst, start, '0')
	}
	return slices.Insert(dst, len(dst)-scale, '.')
}
