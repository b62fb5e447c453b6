package model

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/recipe"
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
	if errors.Is(err, errors.ErrUnsupported) {
		t.Error("a damaged file counts as one from a later release")
	}
}

// fileOf follows docs/reference/model-file.md.
func fileOf(version uint32, spec string, state []byte) []byte {
	file := binary.LittleEndian.AppendUint32([]byte("KERNFLOW"), version)
	file = binary.LittleEndian.AppendUint32(file, uint32(len(spec)))
	file = binary.LittleEndian.AppendUint64(file, uint64(len(state)))
	file = slices.Concat(file, []byte(spec), state)
	sum := sha256.Sum256(file)
	return append(file, sum[:]...)
}

func TestIntactFilesThatCannotBeUsed(t *testing.T) {
	const good = `{"method":"ols","features":["a","b"],"target":"y"}`
	state := must(fitRows(t, OLS, curvedRows(1, 10), numerics.ScaleZ, 0).parts().marshal(nil))
	if _, err := Decode(fileOf(1, good, state)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name, words string
		file        []byte
	}{
		{"newer version", "format version 3, and this release reads up to 2; upgrade", fileOf(3, good, state)},
		{"newer method", `"spline" is unknown`, fileOf(1, `{"method":"spline"}`, state)},
		{"newer setting", `unknown field "novel"`, fileOf(1, `{"method":"ols","novel":1}`, state)},
		{"no target", "not consistent", fileOf(1, `{"method":"ols","features":["a","b"]}`, state)},
		{"repeated column", "not consistent", fileOf(1, `{"method":"ols","features":["a","a"],"target":"y"}`, state)},
		{"too few features", "cannot be read", fileOf(1, `{"method":"ols","features":["a"],"target":"y"}`, state)},
		{"short state", "cannot be read", fileOf(1, good, state[:len(state)-8])},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := Decode(c.file)
			wantError(t, err, c.words)
			if !errors.Is(err, errors.ErrUnsupported) {
				t.Error("a worker would not decline the model")
			}
		})
	}
}

// FuzzDecode gives each input a right checksum, as one that is wrong stops everything at the door.
func FuzzDecode(f *testing.F) {
	for _, m := range everyKind(f) {
		f.Add(must(json.Marshal(m.Spec)), must(m.parts().marshal(nil)))
	}
	queries := curvedRows(2, 3)
	f.Fuzz(func(t *testing.T, spec, state []byte) {
		_, _ = Decode(state)
		m, err := Decode(fileOf(1, string(spec), state))
		if err != nil {
			return
		}
		m.Report()
		if results, err := m.Answer(t.Context(), queries); err == nil && results.Rows() != queries.Rows() {
			t.Errorf("%d queries got %d results", queries.Rows(), results.Rows())
		}
	})
}

func TestTheFileStoresTheWholeSpec(t *testing.T) {
	m := fitRows(t, OLS, curvedRows(1, 10), numerics.ScaleZ, 0)
	m.Rules, m.FrozenRMSE, m.Recipe = column.Rules{Missing: []string{"-999", "Bad"}, NotMissing: []string{"NA"}}, 1.26, &recipe.Recipe{}
	if err := json.Unmarshal([]byte(`{"method":"ols","settings":{"window":50,"features":["a","b"],"bias":true}}`), m.Recipe); err != nil {
		t.Fatal(err)
	}
	if loaded := reloaded(m.Promising(0.69)); !reflect.DeepEqual(loaded.Spec, m.Spec) || loaded.Promised() != 0.69 {
		t.Errorf("got %+v, which promises %v; want %+v", loaded.Spec, loaded.Promised(), m.Spec)
	}
}

func TestEveryReleasedFileKeepsAllThroughTheCurrentLayout(t *testing.T) {
	paths, _ := filepath.Glob("../../testdata/compat/*/*/*.kfm")
	if len(paths) == 0 {
		t.Fatal("no model files")
	}
	for _, path := range paths {
		m := must(Decode(must(os.ReadFile(path))))
		if again := reloaded(m); !reflect.DeepEqual(again.Report(), m.Report()) || again.parts().labels != m.parts().labels {
			t.Errorf("%s is saved as another model", path)
		}
	}
}
