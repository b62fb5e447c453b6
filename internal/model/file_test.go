package model

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/numerics"
)

func TestFileRoundTrip(t *testing.T) {
	for _, method := range []string{LWLR, OLS, KPCA} {
		t.Run(method, func(t *testing.T) {
			m := fitRows(t, method, curvedRows(1, 60), numerics.ScaleZ, 50)
			loaded := must(Decode(must(m.Encode())))
			if !reflect.DeepEqual(loaded.Report(), m.Report()) {
				t.Errorf("got %+v, want %+v", loaded.Report(), m.Report())
			}
			wantClose(t, answers(t, loaded), answers(t, m), 0)
		})
	}
}

func TestEveryCutAndEveryChangedByteIsRefused(t *testing.T) {
	file := must(fitRows(t, LWLR, curvedRows(1, 10), numerics.ScaleZ, 0).Encode())
	for at := range file {
		changed := slices.Clone(file)
		changed[at] ^= 1
		_, err := Decode(changed)
		if at < len(magic) {
			wantError(t, err, "not a kernflow model file")
		} else {
			wantError(t, err, "copy it again")
		}
		_, err = Decode(file[:at])
		if at == 0 {
			wantError(t, err, "not a kernflow model file")
		} else {
			wantError(t, err, "cut short")
		}
	}
	_, err := Decode(append(file, 0))
	wantError(t, err, "damaged")
}

// assemble follows docs/model-file.md.
func assemble(version uint32, spec string, state []byte) []byte {
	file := binary.LittleEndian.AppendUint32([]byte("KERNFLOW"), version)
	file = binary.LittleEndian.AppendUint32(file, uint32(len(spec)))
	file = binary.LittleEndian.AppendUint64(file, uint64(len(state)))
	file = slices.Concat(file, []byte(spec), state)
	sum := sha256.Sum256(file)
	return append(file, sum[:]...)
}

func TestIntactFilesThatCannotBeUsed(t *testing.T) {
	const good = `{"method":"ols","features":["a","b"],"target":"y"}`
	state := must(fitRows(t, OLS, curvedRows(1, 10), numerics.ScaleZ, 0).state())
	if _, err := Decode(assemble(1, good, state)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name, words string
		file        []byte
	}{
		{"newer version", "format version 2, and this release reads up to 1; upgrade", assemble(2, good, state)},
		{"newer method", `"spline" is unknown`, assemble(1, `{"method":"spline"}`, state)},
		{"newer setting", `unknown field "novel"`, assemble(1, `{"method":"ols","novel":1}`, state)},
		{"no target", "not consistent", assemble(1, `{"method":"ols","features":["a","b"]}`, state)},
		{"repeated column", "not consistent", assemble(1, `{"method":"ols","features":["a","a"],"target":"y"}`, state)},
		{"too few features", "cannot be read", assemble(1, `{"method":"ols","features":["a"],"target":"y"}`, state)},
		{"short state", "cannot be read", assemble(1, good, state[:len(state)-8])},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := Decode(c.file)
			wantError(t, err, c.words)
		})
	}
}

// FuzzDecode gives each input a right checksum, as one that is wrong stops everything at the door.
func FuzzDecode(f *testing.F) {
	for _, m := range everyKind(f) {
		f.Add(must(json.Marshal(m.Spec)), must(m.state()))
	}
	queries := curvedRows(2, 3)
	f.Fuzz(func(t *testing.T, spec, state []byte) {
		_, _ = Decode(state)
		m, err := Decode(assemble(1, string(spec), state))
		if err != nil {
			return
		}
		m.Report()
		if results, err := m.Answer(t.Context(), queries); err == nil && results.Rows() != queries.Rows() {
			t.Errorf("%d queries got %d results", queries.Rows(), results.Rows())
		}
	})
}
