package series

import (
	"encoding/binary"
	"errors"
	"math"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A block's rows, and its marks, are each one zstd frame of columns. This is a stored format, and loses no bit.
//
// A column of integers has each one's difference from the last, as a varint. A column of floats starts with a byte.
// Up to mostDecimals, that is a count of decimals, and integers follow: most sensors give a few digits, which then
// take a byte or two. Otherwise each float follows, XOR the last.
const (
	mostDecimals = 6
	// gapDigits stands for NaN among such integers, and is beyond all others.
	gapDigits = 1 << 50
)

// Neither fails with these options.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithAllLitEntropyCompression(true))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		return d
	})
)

func packRows(rows []row, cells []float64) []byte {
	n, width := len(rows), len(cells)/len(rows)
	data := appendIntegers(make([]byte, 0, 8*(len(cells)+n)), n, func(i int) int64 { return rows[i].Time })
	data = appendIntegers(data, n, func(i int) int64 { return rows[i].Number })
	for column := range width {
		data = appendFloats(data, n, func(i int) float64 { return cells[i*width+column] })
	}
	return compressor().EncodeAll(data, nil)
}

// unpackRows sets the times and numbers of rows, and returns their cells.
func unpackRows(packed []byte, rows []row, width int) ([]float64, error) {
	u, cells := newUnpacker(packed, len(rows)), make([]float64, len(rows)*width)
	u.integers(func(i int, v int64) { rows[i].Time = v })
	u.integers(func(i int, v int64) { rows[i].Number = v })
	for column := range width {
		u.floats(func(i int, v float64) { cells[i*width+column] = v })
	}
	return cells, u.err
}

func packMarks(rows []row) []byte {
	n := len(rows)
	data := appendIntegers(nil, n, func(i int) int64 { return rows[i].Mark.Arrival })
	data = appendFloats(data, n, func(i int) float64 { return rows[i].Mark.Label })
	data = appendFloats(data, n, func(i int) float64 { return rows[i].Mark.Released })
	data = appendFloats(data, n, func(i int) float64 { return rows[i].Mark.Weight })
	data = appendIntegers(data, n, func(i int) int64 {
		if rows[i].Mark.Learned {
			return 1
		}
		return 0
	})
	return compressor().EncodeAll(data, nil)
}

func unpackMarks(packed []byte, rows []row) error {
	u := newUnpacker(packed, len(rows))
	u.integers(func(i int, v int64) { rows[i].Mark.Arrival = v })
	u.floats(func(i int, v float64) { rows[i].Mark.Label = v })
	u.floats(func(i int, v float64) { rows[i].Mark.Released = v })
	u.floats(func(i int, v float64) { rows[i].Mark.Weight = v })
	u.integers(func(i int, v int64) { rows[i].Mark.Learned = v == 1 })
	return u.err
}

func appendIntegers(data []byte, n int, at func(int) int64) []byte {
	var last int64
	for i := range n {
		v := at(i)
		data, last = binary.AppendVarint(data, v-last), v
	}
	return data
}

func appendFloats(data []byte, n int, at func(int) float64) []byte {
	for decimals := range mostDecimals + 1 {
		scale, exact := math.Pow10(decimals), true
		for i := 0; i < n && exact; i++ {
			v := at(i)
			exact = math.IsNaN(v) || math.Abs(v*scale) < gapDigits/2 && math.Float64bits(fromDigits(toDigits(v, scale), scale)) == math.Float64bits(v)
		}
		if exact {
			return appendIntegers(append(data, byte(decimals)), n, func(i int) int64 { return toDigits(at(i), scale) })
		}
	}
	data = append(data, mostDecimals+1)
	var last uint64
	for i := range n {
		bits := math.Float64bits(at(i))
		data, last = binary.LittleEndian.AppendUint64(data, bits^last), bits
	}
	return data
}

func toDigits(v, scale float64) int64 {
	if math.IsNaN(v) {
		return gapDigits
	}
	return int64(math.RoundToEven(v * scale))
}

func fromDigits(digits int64, scale float64) float64 {
	if digits == gapDigits {
		return math.NaN()
	}
	return float64(digits) / scale
}

// unpacker reads columns of n values. After an error it reads nothing.
type unpacker struct {
	data []byte
	n    int
	err  error
}

var errShortBlock = errors.New("a block is cut short")

func newUnpacker(packed []byte, n int) *unpacker {
	data, err := decompressor().DecodeAll(packed, nil)
	return &unpacker{data, n, err}
}

func (u *unpacker) integers(set func(int, int64)) {
	var last int64
	for i := 0; i < u.n && u.err == nil; i++ {
		change, size := binary.Varint(u.data)
		if size <= 0 {
			u.err = errShortBlock
			return
		}
		u.data, last = u.data[size:], last+change
		set(i, last)
	}
}

func (u *unpacker) floats(set func(int, float64)) {
	switch {
	case u.err != nil:
	case len(u.data) > 0 && u.data[0] <= mostDecimals:
		scale := math.Pow10(int(u.data[0]))
		u.data = u.data[1:]
		u.integers(func(i int, digits int64) { set(i, fromDigits(digits, scale)) })
	case len(u.data) <= 8*u.n:
		u.err = errShortBlock
	default:
		var bits uint64
		for i := range u.n {
			bits ^= binary.LittleEndian.Uint64(u.data[1+8*i:])
			set(i, math.Float64frombits(bits))
		}
		u.data = u.data[1+8*u.n:]
	}
}
