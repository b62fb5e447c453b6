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
)

// AppendText appends value i as text, and nothing for a null. Floats have the
// shortest digits that read back exactly, integers and decimals are exact, times
// follow ISO 8601, bytes are base64, and nested values are JSON.
func (c Column) AppendText(dst []byte, i int) []byte {
	c.checkRow(i)
	v, row := c.values.resolve(i)
	if v == nil {
		return dst
	}
	return v.appendText(dst, row)
}

func (v *vector) appendText(dst []byte, i int) []byte {
	switch v.typ.ID() {
	case arrow.FLOAT64:
		return appendFloat(dst, view[float64](v.data)[v.offset+i], 64)
	case arrow.FLOAT32, arrow.FLOAT16:
		return appendFloat(dst, v.float(i), 32)
	case arrow.STRING, arrow.LARGE_STRING, arrow.STRING_VIEW:
		return append(dst, v.bytes(i)...)
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64:
		return strconv.AppendInt(dst, v.signed(i), 10)
	case arrow.UINT8, arrow.UINT16, arrow.UINT32, arrow.UINT64:
		return strconv.AppendUint(dst, v.unsigned(i), 10)
	case arrow.BOOL:
		return strconv.AppendBool(dst, bit(v.data, v.offset+i))
	case arrow.DECIMAL128, arrow.DECIMAL256:
		return v.appendDecimal(dst, i)
	case arrow.BINARY, arrow.LARGE_BINARY, arrow.BINARY_VIEW, arrow.FIXED_SIZE_BINARY:
		return base64.StdEncoding.AppendEncode(dst, v.bytes(i))
	case arrow.DATE32:
		return time.Unix(v.signed(i)*secondsPerDay, 0).UTC().AppendFormat(dst, time.DateOnly)
	case arrow.DATE64:
		return time.UnixMilli(v.signed(i)).UTC().AppendFormat(dst, time.DateOnly)
	case arrow.TIMESTAMP:
		if v.typ.(*arrow.TimestampType).TimeZone == "" {
			return v.instant(i).AppendFormat(dst, "2006-01-02T15:04:05.999999999")
		}
		return v.instant(i).AppendFormat(dst, time.RFC3339Nano)
	case arrow.TIME32, arrow.TIME64:
		return v.instant(i).AppendFormat(dst, "15:04:05.999999999")
	case arrow.DURATION:
		return append(appendSeconds(append(dst, "PT"...), v.signed(i), ticksPerSecond(v.typ)), 'S')
	case arrow.INTERVAL_MONTHS:
		return fmt.Appendf(dst, "P%dM", v.signed(i))
	case arrow.INTERVAL_DAY_TIME:
		parts := view[int32](v.bytes(i))
		return append(appendSeconds(fmt.Appendf(dst, "P%dDT", parts[0]), int64(parts[1]), 1e3), 'S')
	case arrow.INTERVAL_MONTH_DAY_NANO:
		parts, nanos := view[int32](v.bytes(i)), view[int64](v.bytes(i))[1]
		return append(appendSeconds(fmt.Appendf(dst, "P%dM%dDT", parts[0], parts[1]), nanos, 1e9), 'S')
	case arrow.STRUCT:
		dst = append(dst, '{')
		for f := range v.children {
			if f > 0 {
				dst = append(dst, ',')
			}
			dst = append(appendQuoted(dst, v.typ.(*arrow.StructType).Field(f).Name), ':')
			dst = v.children[f].appendJSON(dst, v.offset+i)
		}
		return append(dst, '}')
	}
	// What remains are the lists, and maps, which are lists of pairs.
	from, to := v.span(i)
	dst = append(dst, '[')
	for row := from; row < to; row++ {
		if row > from {
			dst = append(dst, ',')
		}
		dst = v.children[0].appendJSON(dst, row)
	}
	return append(dst, ']')
}

func (v *vector) appendJSON(dst []byte, i int) []byte {
	if v, i = v.resolve(i); v == nil {
		return append(dst, "null"...)
	}
	_, bare := v.typ.(arrow.NestedType)
	switch kindOf(v.typ) {
	case KindInt, KindBool:
		bare = true
	case KindFloat:
		x := v.float(i)
		bare = !math.IsNaN(x) && !math.IsInf(x, 0)
	}
	start := len(dst)
	if dst = v.appendText(dst, i); bare {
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

func (v *vector) instant(i int) time.Time {
	ticks, rate := v.signed(i), ticksPerSecond(v.typ)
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
	return placePoint(dst, start, scale)
}

func (v *vector) appendDecimal(dst []byte, i int) []byte {
	raw, start := v.bytes(i), len(dst)
	words := view[int64](raw)
	if !slices.ContainsFunc(words[1:], func(w int64) bool { return w != words[0]>>63 }) {
		dst = strconv.AppendInt(dst, words[0], 10)
	} else {
		whole := big.NewInt(words[len(words)-1])
		for _, w := range slices.Backward(words[:len(words)-1]) {
			whole.Lsh(whole, 64).Add(whole, new(big.Int).SetUint64(uint64(w)))
		}
		dst = whole.Append(dst, 10)
	}
	return placePoint(dst, start, int(v.typ.(arrow.DecimalType).GetScale()))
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
