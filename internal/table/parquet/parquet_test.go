package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kernflow/kernflow/codec"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fixture(name string) []byte { return must(os.ReadFile(filepath.Join("testdata", name))) }

func readAll(data []byte) ([]*codec.Batch, error) {
	r, err := NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	batches := []*codec.Batch{r.Empty()}
	for {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return batches, nil
		} else if err != nil {
			return nil, err
		}
		batches = append(batches, b)
	}
}

func readJoined(data []byte) *codec.Batch { return must(codec.Concat(must(readAll(data))...)) }

func writeAll(t testing.TB, batches ...*codec.Batch) []byte {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out)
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

// cells lists each column's name, its type if wanted, and its values.
func cells(b *codec.Batch, types bool) (out []string) {
	for _, c := range b.Columns() {
		if out = append(out, c.Name()); types {
			out = append(out, c.Type())
		}
		for i := range c.Len() {
			if c.IsNull(i) {
				out = append(out, "<null>")
			} else {
				out = append(out, string(c.AppendText(nil, i)))
			}
		}
	}
	return out
}

func same(t testing.TB, want, got *codec.Batch, types bool) {
	t.Helper()
	a, b := strings.Join(cells(want, types), "\n"), strings.Join(cells(got, types), "\n")
	if a != b {
		t.Fatal(cmp.Diff(a, b))
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func TestFilesFromPeersReadAndWriteExactly(t *testing.T) {
	for _, table := range []string{"types", "pages", "frame", "uuid", "empty", "int96"} {
		want := must(codec.Decode(fixture(table + ".arrows")))
		paths := must(filepath.Glob("testdata/" + table + "*.parquet"))
		if len(paths) == 0 {
			t.Fatalf("no fixture for %s", table)
		}
		for _, path := range paths {
			t.Run(filepath.Base(path), func(t *testing.T) {
				batches := must(readAll(must(os.ReadFile(path))))
				same(t, want, must(codec.Concat(batches...)), true)
				same(t, want, readJoined(writeAll(t, batches...)), true)
			})
		}
	}
}

func TestEveryArrowTypeKeepsItsText(t *testing.T) {
	want := must(codec.Decode(fixture("../../../../codec/testdata/types.arrows")))
	same(t, want, readJoined(writeAll(t, want)), false)
}

func TestLongStringsComeInSmallBatches(t *testing.T) {
	row := 0
	for _, b := range must(readAll(fixture("long_text.parquet"))) {
		if b.Size() > 2*batchBytes {
			t.Fatalf("a batch has %d bytes", b.Size())
		}
		for _, n := range must(b.Columns()[0].Floats()) {
			if n != float64(row) {
				t.Fatalf("row %d holds %v", row, n)
			}
			row++
		}
	}
	if row != 1000 {
		t.Errorf("got %d rows", row)
	}
}

func TestNestedColumnsKeepTheirShape(t *testing.T) {
	want := must(codec.Decode(fixture("nested.arrows")))
	for _, name := range []string{"nested.parquet", "nested_v2.parquet"} {
		got := readJoined(fixture(name))
		same(t, want, got, true)
		same(t, want, readJoined(writeAll(t, got)), false)
	}
}

func TestLongListsComeInSmallBatches(t *testing.T) {
	row := 0
	for _, b := range must(readAll(fixture("long_lists.parquet"))) {
		if b.Size() > 2*batchBytes {
			t.Fatalf("a batch has %d bytes", b.Size())
		}
		for i, n := range must(b.Columns()[0].Floats()) {
			want := "[" + strings.Repeat(fmt.Sprint(row, ","), 4999) + fmt.Sprint(row, "]")
			if n != float64(row) || string(b.Columns()[1].AppendText(nil, i)) != want {
				t.Fatalf("row %d is wrong", row)
			}
			row++
		}
	}
	if row != 300 {
		t.Errorf("got %d rows", row)
	}
}

func TestLongFilesStream(t *testing.T) {
	values := make([]int64, 5_000_000)
	for i := range values {
		values[i] = int64(i)
	}
	data := writeAll(t, must(codec.NewBatch(codec.Ints("n", values, nil))))
	if groups := len(must(readFooter(bytes.NewReader(data), int64(len(data)))).Groups); groups != 2 {
		t.Errorf("got %d row groups", groups)
	}
	row := 0
	for _, b := range must(readAll(data)) {
		for _, n := range must(b.Columns()[0].Floats()) {
			if n != float64(row) || b.Rows() > maxBatchRows {
				t.Fatalf("row %d holds %v, in a batch of %d", row, n, b.Rows())
			}
			row++
		}
	}
	if row != len(values) {
		t.Errorf("got %d rows", row)
	}
}

func TestWideFilesKeepTheirOrder(t *testing.T) {
	columns := make([]codec.Column, 70_000) // more than a writer of parquet-go takes
	for i := range columns {
		columns[i] = codec.Floats(fmt.Sprint("g", len(columns)-i), []float64{float64(i), 0.5})
	}
	want := must(codec.NewBatch(columns...))
	same(t, want, readJoined(writeAll(t, want)), true)
}

func TestWriterRefusals(t *testing.T) {
	floats := must(codec.NewBatch(codec.Floats("x", []float64{1})))
	for _, later := range [][]codec.Column{
		{codec.Ints("x", []int64{1}, nil)},
		{codec.Floats("y", []float64{1})},
		{codec.Floats("x", nil), codec.Floats("y", nil)},
	} {
		w := NewWriter(io.Discard)
		wantError(t, errors.Join(w.Write(floats), w.Write(must(codec.NewBatch(later...)))), "the same columns")
		wantError(t, w.Close(), "the same columns")
	}
	wantError(t, NewWriter(io.Discard).Close(), "needs columns")

	r, closed := io.Pipe()
	r.CloseWithError(errors.New("disk full"))
	w := NewWriter(closed)
	wantError(t, errors.Join(w.Write(floats), w.Close()), "disk full")
}

// DuckDB wrote the file, as pyarrow cannot:
// copy (select i x, i*i y, interval '1 month 2 days 50 hours 0.5 seconds' d from range(3) t(i)) to 'interval.parquet'.
func TestAnIntervalIsReadAsText(t *testing.T) {
	if got := string(readJoined(fixture("interval.parquet")).Columns()[2].AppendText(nil, 0)); got != "P1M2DT180000.5S" {
		t.Errorf("got %q", got)
	}
}
