package delta

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEverySaveLoadsWholeAndWritesLittle(t *testing.T) {
	const parts, size, inline, saves = 200, 100, 500, 150
	random := rand.NewChaCha8([32]byte{1})
	rng, files, want := rand.New(random), map[string][]byte{}, map[string][]byte{}
	var s State
	var written, changedBytes int
	for save := range saves {
		changed := map[string][]byte{}
		for range map[bool]int{true: 4 * parts, false: rng.IntN(8)}[save == 0] {
			name, part := fmt.Sprint("p\xff", rng.IntN(parts)), make([]byte, size*min(rng.IntN(10), 1))
			_, _ = random.Read(part)
			if changed[name], want[name] = part, part; len(part) == 0 {
				delete(want, name)
			}
		}
		if save%7 == 0 {
			_, _ = s.Save(changed, inline, func([]byte) (string, error) { return "", errors.New("the disk is full") })
			changed = nil
		}
		index, err := s.Save(changed, inline, func(layer []byte) (string, error) {
			files[fmt.Sprint(save)], written = layer, written+len(layer)
			return fmt.Sprint(save), nil
		})
		if err != nil || len(index.Layers) > 8 || len(index.Newest) > inline+100 {
			t.Fatalf("save %d has %d layers and %d bytes: %v", save, len(index.Layers), len(index.Newest), err)
		}
		written, changedBytes = written+len(index.Newest), changedBytes+size*len(changed)
		maps.DeleteFunc(files, func(name string, _ []byte) bool { return !slices.Contains(index.Layers, name) })
		loaded, err := Load(index, func(name string) ([]byte, error) { return files[name], nil })
		if err != nil || !maps.EqualFunc(loaded.Parts(), want, bytes.Equal) {
			t.Fatalf("save %d loads %d parts of %d: %v", save, len(loaded.Parts()), len(want), err)
		}
		if rng.IntN(5) == 0 {
			s = loaded
		}
	}
	if written > 8*changedBytes {
		t.Errorf("%d bytes were written for changes of %d", written, changedBytes)
	}
}

func TestACutLayerIsDamaged(t *testing.T) {
	var s State
	index, _ := s.Save(map[string][]byte{"a": []byte("b")}, 100, nil)
	for n := range len(index.Newest) {
		if _, err := Load(Index{Newest: index.Newest[:n]}, nil); !errors.Is(err, ErrDamaged) {
			t.Errorf("%d bytes give %v", n, err)
		}
	}
}
