// Package delta stores a large state of named parts beside a small checkpoint, and writes little more than what changed.
//
// The newest changes are in the checkpoint itself. When they outgrow it they become a layer, which is written once and
// never changed. Each layer is over twice the next, so they are few, and a part is copied O(log n) times.
package delta

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"slices"
)

// Index is what a checkpoint holds of the state.
type Index struct {
	// Layers has the names that put gave, oldest first.
	Layers []string `json:"layers,omitempty"`
	Newest []byte   `json:"newest,omitempty"`
}

// State is the parts as an Index has them. The zero value has none.
type State struct {
	index  Index
	parts  map[string][]byte
	layers []sizes
	newest sizes
}

// sizes lists the parts in a layer.
type sizes map[string]int

func (s sizes) total() (n int) {
	for name, size := range s {
		n += len(name) + size
	}
	return n
}

// ErrDamaged says that a layer cannot be read.
var ErrDamaged = errors.New("a part of the checkpoint is damaged")

// Load reads the layers that an index names.
func Load(index Index, get func(layer string) ([]byte, error)) (State, error) {
	s := State{index: index, parts: map[string][]byte{}}
	for _, name := range index.Layers {
		data, err := get(name)
		if err != nil {
			return State{}, err
		}
		layer, err := s.read(data)
		if err != nil {
			return State{}, err
		}
		s.layers = append(s.layers, layer)
	}
	var err error
	if index.Newest != nil {
		s.newest, err = s.read(index.Newest)
	}
	return s, err
}

// Parts returns all parts, by name.
func (s *State) Parts() map[string][]byte { return maps.Clone(s.parts) }

// Save takes the parts that changed, of which an empty one is deleted. The index holds about inline bytes at most.
// The layers that it no longer names may be deleted once it is stored.
func (s *State) Save(changed map[string][]byte, inline int, put func(layer []byte) (name string, err error)) (Index, error) {
	if len(changed) == 0 && s.newest.total() <= inline {
		return s.index, nil
	}
	if s.newest == nil {
		s.newest = sizes{}
	}
	for name, part := range changed {
		s.set(s.newest, name, part)
	}
	if s.newest.total() <= inline {
		s.index.Newest = s.write(s.newest)
		return s.index, nil
	}
	merged, keep := maps.Clone(s.newest), len(s.layers)
	for ; keep > 0 && s.layers[keep-1].total() <= 2*merged.total(); keep-- {
		for name := range s.layers[keep-1] {
			merged[name] = len(s.parts[name])
		}
	}
	if keep == 0 { // no older layer has what was deleted
		maps.DeleteFunc(merged, func(_ string, size int) bool { return size == 0 })
	}
	name, err := put(s.write(merged))
	if err != nil {
		return Index{}, err
	}
	s.index, s.layers, s.newest = Index{Layers: append(slices.Clone(s.index.Layers[:keep]), name)}, append(s.layers[:keep], merged), nil
	return s.index, nil
}

func (s *State) set(layer sizes, name string, part []byte) {
	if s.parts == nil {
		s.parts = map[string][]byte{}
	}
	if layer[name], s.parts[name] = len(part), part; len(part) == 0 {
		delete(s.parts, name)
	}
}

// write gives each name and part after its length, in gzip. Writes to memory cannot fail.
func (s *State) write(layer sizes) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	for _, name := range slices.Sorted(maps.Keys(layer)) {
		for _, field := range [][]byte{[]byte(name), s.parts[name]} {
			_, _ = w.Write(binary.AppendUvarint(nil, uint64(len(field))))
			_, _ = w.Write(field)
		}
	}
	_ = w.Close()
	return out.Bytes()
}

func (s *State) read(packed []byte) (sizes, error) {
	const mostBytes = 1 << 30
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, ErrDamaged
	}
	data, err := io.ReadAll(io.LimitReader(r, mostBytes))
	if err != nil || len(data) == mostBytes {
		return nil, ErrDamaged
	}
	layer := sizes{}
	for len(data) > 0 {
		var fields [2][]byte
		for i := range fields {
			size, n := binary.Uvarint(data)
			if n <= 0 || size > uint64(len(data)-n) {
				return nil, ErrDamaged
			}
			fields[i], data = data[n:][:size], data[n:][size:]
		}
		s.set(layer, string(fields[0]), fields[1])
	}
	return layer, nil
}
