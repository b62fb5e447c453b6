package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
)

// conversion appends a value in another layout. A nil one changes nothing.
type conversion func(dst, value []byte) ([]byte, error)

func (convert conversion) apply(values [][]byte) (err error) {
	if convert == nil {
		return nil
	}
	out := make([]byte, 0, 8*len(values))
	for i, value := range values {
		if value == nil {
			continue
		}
		start := len(out)
		if out, err = convert(out, value); err != nil {
			return err
		}
		values[i] = out[start:]
	}
	return nil
}

var errTooWide = damaged("a number is too large for its type")

// resize appends a little-endian integer in size bytes, if it fits.
func resize(dst, value []byte, size int, signed bool) ([]byte, error) {
	kept := min(size, len(value))
	var fill byte
	if signed && value[kept-1] >= 0x80 {
		fill = 0xff
	}
	if slices.ContainsFunc(value[kept:], func(b byte) bool { return b != fill }) {
		return nil, errTooWide
	}
	dst = append(dst, value[:kept]...)
	for range size - kept {
		dst = append(dst, fill)
	}
	return dst, nil
}

func resized(size int, signed bool) conversion {
	return func(dst, value []byte) ([]byte, error) { return resize(dst, value, size, signed) }
}

func fromDecimal(size int, bigEndian bool) conversion {
	var reversed []byte
	return func(dst, value []byte) ([]byte, error) {
		if len(value) == 0 {
			return nil, damaged("a decimal has no digits")
		}
		if bigEndian {
			reversed = append(reversed[:0], value...)
			slices.Reverse(reversed)
			value = reversed
		}
		return resize(dst, value, size, true)
	}
}

// toDecimal gives a big-endian integer of size bytes.
func toDecimal(size int) conversion {
	return func(dst, value []byte) ([]byte, error) {
		out, err := resize(dst, value, size, true)
		if err != nil {
			return nil, errors.New("a decimal has more digits than its type allows")
		}
		slices.Reverse(out[len(dst):])
		return out, nil
	}
}

const secondsPerDay = 86400

// fromInt96 reads the nanoseconds into a day, and the Julian day.
func fromInt96(dst, value []byte) ([]byte, error) {
	const julian1970 = 2440588
	days := int64(int32(binary.LittleEndian.Uint32(value[8:]))) - julian1970
	t := time.Unix(days*secondsPerDay, int64(binary.LittleEndian.Uint64(value)))
	if !time.Unix(0, t.UnixNano()).Equal(t) {
		return nil, fmt.Errorf("the INT96 time %s is outside the years 1678 to 2261; write it as a timestamp in microseconds", t.UTC().Format(time.DateOnly))
	}
	return binary.LittleEndian.AppendUint64(dst, uint64(t.UnixNano())), nil
}

func fromUUID(dst, value []byte) ([]byte, error) {
	return fmt.Appendf(dst, "%x-%x-%x-%x-%x", value[:4], value[4:6], value[6:8], value[8:10], value[10:]), nil
}

// fromInterval writes months, days and milliseconds as ISO 8601.
func fromInterval(dst, value []byte) ([]byte, error) {
	part := func(i int) uint32 { return binary.LittleEndian.Uint32(value[4*i:]) }
	return fmt.Appendf(dst, "P%dM%dDT%sS", part(0), part(1), strconv.FormatFloat(float64(part(2))/1000, 'f', -1, 64)), nil
}

var errTimeRange = errors.New("a time is too far from 1970 for Parquet")

func secondsToMillis(dst, value []byte) ([]byte, error) {
	shift := 64 - 8*len(value)
	seconds := int64(littleEndian(value)) << shift >> shift
	if limit := int64(math.MaxInt64) >> shift / 1000; seconds > limit || seconds < -limit {
		return nil, errTimeRange
	}
	return binary.LittleEndian.AppendUint64(dst, uint64(1000*seconds))[:len(dst)+len(value)], nil
}

func millisToDays(dst, value []byte) ([]byte, error) {
	const millisPerDay = 1000 * secondsPerDay
	ticks := int64(binary.LittleEndian.Uint64(value))
	days := ticks / millisPerDay
	if ticks%millisPerDay < 0 {
		days--
	}
	if days != int64(int32(days)) {
		return nil, errTimeRange
	}
	return binary.LittleEndian.AppendUint32(dst, uint32(days)), nil
}
