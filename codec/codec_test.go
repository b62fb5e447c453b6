package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestReadsWhatPyarrowWrites(t *testing.T) {
	var expected map[string]struct {
		Kind    string
		Text    []*string
		Numbers []*float64
	}
	if err := json.Unmarshal(fixture("expected.json"), &expected); err != nil {
		t.Fatal(err)
	}
	kinds := map[string]Kind{"float": KindFloat, "int": KindInt, "text": KindText, "bool": KindBool, "time": KindTime, "other": KindOther}
	for source, b := range map[string]*Batch{
		"plain":     must(Decode(fixture("types.arrows"))),
		"unaligned": must(Decode(append([]byte{0}, fixture("types.arrows")...)[1:])),
		"zstd":      must(Decode(fixture("types_zstd.arrows"))),
		"lz4 file":  must(readAll(fixture("types_lz4.feather"))),
	} {
		equal(t, len(expected), len(b.Columns()))
		text := cells(b)
		for _, c := range b.Columns() {
			t.Run(source+"/"+c.Name(), func(t *testing.T) {
				want := expected[c.Name()]
				equal(t, kinds[want.Kind], c.Kind())
				equal(t, orElse(want.Text, nullCell), text[c.Name()])
				if want.Numbers == nil {
					_, err := c.Floats()
					wantError(t, err, fmt.Sprintf("%q has type %s", c.Name(), c.Type()))
					return
				}
				equal(t, orElse(want.Numbers, math.NaN()), must(c.Floats()), cmpopts.EquateNaNs())
				tail, _ := b.Slice(1, 4).Column(c.Name())
				equal(t, orElse(want.Numbers, math.NaN())[1:4], must(tail.Floats()), cmpopts.EquateNaNs())
			})
		}
	}
}

func orElse[T any](values []*T, null T) []T {
	out := make([]T, len(values))
	for i, p := range values {
		if out[i] = null; p != nil {
			out[i] = *p
		}
	}
	return out
}

func TestDictionariesThatChange(t *testing.T) {
	equal(t, []string{"a", "b", "c", "a", "z"}, cells(must(Decode(fixture("deltas.arrows"))))["label"])

	// Two dictionaries of 100 entries do not fit 8-bit indices together.
	var want []string
	for i := range 200 {
		want = append(want, fmt.Sprintf("%c%d", 'a'+i/100, i%100))
	}
	data := fixture("full_dictionaries.arrows")
	equal(t, want, cells(must(Decode(data)))["label"])
	r := must(NewReader(bytes.NewReader(data)))
	first, second := must(r.Next()), must(r.Next())
	equal(t, want, cells(must(readAll(writeAll(t, NewFileWriter, r.Empty(), first, second))))["label"])
	equal(t, want, cells(must(readAll(writeAll(t, NewStreamWriter, r.Empty(), first, second))))["label"])

	// Equal entries are shared, so repeats do not need wider indices.
	copied := must(Decode(must(Encode(first))))
	equal(t, first.columns()[0].Type(), must(Concat(first, copied)).columns()[0].Type())
}

func TestPolarsFiles(t *testing.T) {
	want := map[string][]string{"x": {"1.5", nullCell}, "s": {"a string too long to sit inside its view", "b"}}
	sameCells(t, want, must(readAll(fixture("polars.feather"))))
	categories := fixture("polars_categories.feather")
	sameCells(t, want, must(readAll(categories)))
	sameCells(t, map[string][]string{"a": {"x", nullCell, "y", "x", "z"}, "e": {"hi", "lo", "lo", nullCell, "hi"}},
		must(readAll(fixture("polars_batches.feather"))))

	embedded := bytes.NewReader(append([]byte("skip"), categories...))
	must(embedded.Seek(4, io.SeekStart))
	sameCells(t, want, must(must(NewReader(embedded)).Next()))

	_, err := must(NewReader(bytes.NewBuffer(categories))).Next()
	wantError(t, err, `column "s": its dictionary does not come before its rows`)
}

func TestLinkedLZ4Blocks(t *testing.T) {
	got := must(must(readAll(fixture("long_lz4.feather"))).columns()[0].Floats())
	equal(t, 40_000, len(got))
	for i, x := range got {
		if x != float64(i%7) {
			t.Fatalf("row %d is %v", i, x)
		}
	}
}

// Any chain of slicing, joining and writing must do to every type what the same
// chain does to plain lists of text.
func TestSliceConcatAndWriteKeepValues(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	start := must(Decode(fixture("types.arrows")))
	for range 12 {
		b, want := start, cells(start)
		for range 5 {
			parts, next := []*Batch{}, map[string][]string{}
			for range 2 + random.IntN(4) {
				from := random.IntN(b.Rows()/2 + 1)
				to := from + random.IntN(b.Rows()-from+1)
				part := b.Slice(from, to)
				if random.IntN(2) == 0 {
					data := must(Encode(part))
					equal(t, len(data), part.Size())
					part = must(Decode(data))
				}
				parts = append(parts, part)
				for name, text := range want {
					next[name] = append(next[name], text[from:to]...)
				}
			}
			b, want = must(Concat(parts...)), next
			sameCells(t, want, b)
			sameCells(t, want, must(Decode(writeAll(t, NewStreamWriter, parts...))))
			sameCells(t, want, must(readAll(writeAll(t, NewFileWriter, parts...))))
		}
	}
}

func TestArrowReadsWhatWeWrite(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 50 {
		n := 1 + random.IntN(200)
		floats, ints, words, bools, valid := make([]float64, n), make([]int64, n), make([]string, n), make([]bool, n), make([]bool, n)
		for i := range n {
			floats[i], ints[i], words[i] = random.NormFloat64(), random.Int64(), strings.Repeat("é", random.IntN(9))
			if bools[i], valid[i] = random.IntN(2) == 0, random.IntN(5) > 0; !valid[i] {
				floats[i] = math.NaN()
			}
		}
		from := random.IntN(n)
		b := must(NewBatch(Floats("f", floats), Ints("i", ints, valid), Strings("s", words, valid), Bools("b", bools, valid), Times("t", ints, valid))).Slice(from, n)
		stream := must(ipc.NewReader(bytes.NewReader(must(Encode(b)))))
		file := must(ipc.NewFileReader(bytes.NewReader(writeAll(t, NewFileWriter, b, b))))
		for _, record := range []arrow.Record{must(stream.Read()), must(file.Record(1))} {
			equal(t, int64(n-from), record.NumRows())
			c := record.Columns()
			for row := range n - from {
				i := from + row
				for _, column := range c {
					if column.IsValid(row) != valid[i] {
						t.Fatalf("row %d of %s has the wrong validity", row, column.DataType())
					}
				}
				if valid[i] && (c[0].(*array.Float64).Value(row) != floats[i] || c[1].(*array.Int64).Value(row) != ints[i] ||
					c[2].(*array.String).Value(row) != words[i] || c[3].(*array.Boolean).Value(row) != bools[i] ||
					int64(c[4].(*array.Timestamp).Value(row)) != ints[i]) {
					t.Fatalf("row %d differs", row)
				}
			}
		}
	}
}

func recordOf(a arrow.Array) arrow.Record {
	schema := arrow.NewSchema([]arrow.Field{{Name: "x", Type: a.DataType(), Nullable: true}}, nil)
	return array.NewRecord(schema, []arrow.Array{a}, int64(a.Len()))
}

func TestSlicesLeaveUnusedStringsBehind(t *testing.T) {
	for _, typ := range []arrow.DataType{
		arrow.BinaryTypes.String, arrow.BinaryTypes.StringView,
		&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int16, ValueType: arrow.BinaryTypes.String},
	} {
		builder := array.NewBuilder(memory.DefaultAllocator, typ)
		for i := range 5000 {
			equal(t, nil, builder.AppendValueFromString(fmt.Sprintf("%0100d", i)))
		}
		record := recordOf(builder.NewArray())
		// Arrow 17 ends a file without an end-of-stream marker.
		file := &seekingBuffer{}
		w := must(ipc.NewFileWriter(file, ipc.WithSchema(record.Schema()), ipc.WithZstd()))
		equal(t, nil, errors.Join(w.Write(record), w.Close()))

		data := must(Encode(must(readAll(file.Bytes())).Slice(2500, 2502)))
		if len(data) > 1000 {
			t.Errorf("two rows of %s take %d bytes", typ, len(data))
		}
		equal(t, []string{fmt.Sprintf("%0100d", 2500), fmt.Sprintf("%0100d", 2501)}, cells(must(Decode(data)))["x"])
	}
}

// seekingBuffer answers the only seek that Arrow's file writer makes.
type seekingBuffer struct{ bytes.Buffer }

func (b *seekingBuffer) Seek(int64, int) (int64, error) { return int64(b.Len()), nil }

func floatBatch(columns, rows int) *Batch {
	all := make([]Column, columns)
	for c := range all {
		values := make([]float64, rows)
		for i := range values {
			values[i] = float64(c*rows + i)
		}
		all[c] = Floats(fmt.Sprintf("gene%d", c), values)
	}
	return must(NewBatch(all...))
}

func TestSixtyThousandColumns(t *testing.T) {
	last, _ := must(Decode(must(Encode(floatBatch(60_000, 2))))).Column("gene59999")
	equal(t, []float64{119_998, 119_999}, must(last.Floats()))
}

func TestPlainFloatsAreCopiedOnce(t *testing.T) {
	const size = 20 << 20
	b := floatBatch(2, size/16)
	var data []byte
	var read *Batch
	encoding := bytesAllocated(func() { data = must(Encode(b)) })
	decoding := bytesAllocated(func() { must(must(Decode(data)).columns()[1].Floats()) })
	reading := bytesAllocated(func() { read = must(readAll(data)) })
	if encoding > size*101/100 || decoding > size/100 || reading > size*11/10 {
		t.Errorf("for %d bytes, Encode allocated %d, Decode %d and Reader %d", size, encoding, decoding, reading)
	}
	if !bytes.Equal(data, must(Encode(read))) {
		t.Error("the Reader changed the values")
	}
}

func TestFloatTextMatchesJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	values := []float64{0, math.Copysign(0, -1), 1e-6, 1e21, 5e-324, math.MaxFloat64}
	for range 5000 {
		values = append(values, random.NormFloat64()*math.Pow10(random.IntN(60)-30))
	}
	c := Floats("x", values)
	for i, x := range values {
		if got, want := c.AppendText(nil, i), must(json.Marshal(x)); !bytes.Equal(got, want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestCommonTextDoesNotAllocate(t *testing.T) {
	b, dst := must(Decode(fixture("types.arrows"))), make([]byte, 0, 100)
	for _, name := range []string{"float64", "int64", "string", "string_view", "dictionary", "bool", "zoned"} {
		c, _ := b.Column(name)
		if n := testing.AllocsPerRun(10, func() { c.AppendText(dst, 2) }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func TestMismatchedColumns(t *testing.T) {
	first := must(NewBatch(Floats("x", []float64{1})))
	for words, other := range map[string]*Batch{
		`"y" (float64)`: must(NewBatch(Floats("y", nil))),
		`"x" (int64)`:   must(NewBatch(Ints("x", nil, nil))),
		"2 columns":     floatBatch(2, 1),
	} {
		_, err := Concat(first, other)
		wantError(t, err, words)
		w := NewFileWriter(io.Discard)
		equal(t, nil, w.Write(first))
		wantError(t, w.Write(other), words)
	}
}

func TestWriterErrors(t *testing.T) {
	wantError(t, NewStreamWriter(io.Discard).Close(), "no columns")
	r, pipe := io.Pipe()
	equal(t, nil, r.Close())
	w := NewStreamWriter(pipe)
	wantError(t, w.Write(floatBatch(1, 1)), "closed pipe")
	wantError(t, w.Close(), "closed pipe")
	wantError(t, w.Write(floatBatch(1, 1)), "writer is closed")
}
