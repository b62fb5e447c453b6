package codec

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/google/go-cmp/cmp"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fixture(name string) []byte { return must(os.ReadFile(filepath.Join("testdata", name))) }

const nullCell = "<null>"

// cells returns every value's text, by column name.
func cells(b *Batch) map[string][]string {
	out := map[string][]string{}
	for _, c := range b.Columns() {
		text := make([]string, c.Len())
		for i := range text {
			if text[i] = string(c.AppendText(nil, i)); c.IsNull(i) {
				text[i] = nullCell + text[i]
			}
		}
		out[c.Name()] = text
	}
	return out
}

func equal(t testing.TB, want, got any, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, options...); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want one with %q", err, words)
	}
}

func readAll(data []byte) (*Batch, error) {
	r, err := NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	batches := []*Batch{r.Empty()}
	for {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return Concat(batches...)
		} else if err != nil {
			return nil, err
		}
		batches = append(batches, b)
	}
}

func writeAll(t testing.TB, newWriter func(io.Writer) *Writer, batches ...*Batch) []byte {
	t.Helper()
	var out bytes.Buffer
	w := newWriter(&out)
	for _, b := range batches {
		if err := w.Write(b); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func bytesAllocated(run func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func sameCells(t testing.TB, want map[string][]string, b *Batch) {
	t.Helper()
	if got := cells(b); !maps.EqualFunc(want, got, slices.Equal) {
		equal(t, want, got)
	}
}

func fromJSON(typ arrow.DataType, values string) arrow.Array {
	a, _, err := array.FromJSON(memory.DefaultAllocator, typ, strings.NewReader(values))
	return must(a, err)
}

// coded makes a dictionary array with 8-bit indices.
func coded(values arrow.Array, indices string) arrow.Array {
	typ := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: values.DataType()}
	return array.NewDictionaryArray(typ, fromJSON(typ.IndexType, indices), values)
}

// arrowStream has Arrow alone write each array as a batch of the column x.
func arrowStream(arrays ...arrow.Array) []byte {
	var out bytes.Buffer
	w := ipc.NewWriter(&out, ipc.WithSchema(recordOf(arrays[0]).Schema()))
	for _, a := range arrays {
		must(0, w.Write(recordOf(a)))
	}
	return must(&out, w.Close()).Bytes()
}
