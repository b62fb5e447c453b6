// Package record stores a fitted model's settings and arrays as bytes.
//
// A record is a little-endian uint32 length, that many bytes of JSON, and then
// the arrays as little-endian float64s, in the order the JSON lists them.
// Settings and arrays go by name, so later versions can add either.
package record

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"unsafe"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

// Arrays are a record's numbers, by name.
type Arrays map[string][]float64

type header struct {
	Settings json.RawMessage `json:"settings"`
	Arrays   []arrayHeader   `json:"arrays"`
}

type arrayHeader struct {
	Name   string `json:"name"`
	Length int    `json:"length"`
}

var errCut = errors.New("the fitted state is cut short")

// Encode gives the same bytes for the same settings and arrays.
func Encode(settings any, arrays Arrays) ([]byte, error) { return Append(nil, settings, arrays) }

// Append adds what Encode gives to data.
func Append(data []byte, settings any, arrays Arrays) ([]byte, error) {
	var h header
	var err error
	if h.Settings, err = json.Marshal(settings); err != nil {
		return nil, err
	}
	numbers := 0
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		h.Arrays = append(h.Arrays, arrayHeader{name, len(arrays[name])})
		numbers += len(arrays[name])
	}
	text, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	if size := len(data) + 4 + len(text) + 8*numbers; size > cap(data) {
		data = append(vec.LargeOf[byte](size)[:0], data...)
	}
	data = append(binary.LittleEndian.AppendUint32(data, uint32(len(text))), text...)
	for _, a := range h.Arrays {
		data = appendFloats(data, arrays[a.Name])
	}
	return data, nil
}

func appendFloats(data []byte, values []float64) []byte {
	if binary.NativeEndian.Uint16([]byte{1, 0}) == 1 {
		return append(data, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 8*len(values))...)
	}
	for _, v := range values {
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(v))
	}
	return data
}

// Decode fills settings and returns the arrays. It allocates no more than the
// data could hold, and refuses settings it does not know rather than ignore them.
func Decode(data []byte, settings any) (Arrays, error) {
	if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, errCut
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	var h header
	if err := json.Unmarshal(data[4:end], &h); err != nil {
		return nil, fmt.Errorf("the fitted state has a damaged header: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(h.Settings))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(settings); err != nil {
		return nil, fmt.Errorf("the fitted state has settings that this version cannot read: %w", err)
	}
	data = data[end:]
	arrays := Arrays{}
	for _, a := range h.Arrays {
		if a.Length < 0 || a.Length > len(data)/8 {
			return nil, errCut
		}
		values := make([]float64, a.Length)
		for i := range values {
			values[i] = math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:]))
		}
		arrays[a.Name], data = values, data[8*a.Length:]
	}
	if len(data) > 0 {
		return nil, fmt.Errorf("the fitted state has %d bytes too many", len(data))
	}
	return arrays, nil
}
