package codec

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/float16"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// Each test here shows a fault of Arrow 17 beside the right result. When one
// reports that Arrow gets it right, the code that works round it can go.

func batchOf(a arrow.Array) *Batch {
	loadDictionaries(a)
	return must(NewBatch(Column{name: "x", values: allRows(a)}))
}

func typeSample(name string) arrow.Array {
	c, _ := must(Decode(fixture("types.arrows"))).Column(name)
	return c.values.array
}

// arrowFails checks that Arrow alone gives an error, a panic or other values.
func arrowFails(t *testing.T, want []string, alone func() *Batch) {
	t.Helper()
	defer func() { _ = recover() }()
	if slices.Equal(want, cells(alone())["x"]) {
		t.Error("Arrow now gets this right")
	}
}

func arrowRead(data []byte) *Batch {
	return batchOf(must(must(ipc.NewReader(bytes.NewReader(data))).Read()).Column(0))
}

func TestArrowMisreadsUnionsInDictionaries(t *testing.T) {
	data, want := must(Encode(batchOf(typeSample("coded_dense")))), []string{"x", nullCell, "2", "z", "x"}
	equal(t, want, cells(must(Decode(data)))["x"])
	arrowFails(t, want, func() *Batch { return arrowRead(data) })
}

func TestArrowLacksNarrowDecimals(t *testing.T) {
	_, err := ipc.NewReader(bytes.NewReader(fixture("types.arrows")))
	wantError(t, err, "invalid decimal bitwidth: 32")
	equal(t, "decimal(9, 2)", typeSample("decimal32").DataType().String())
}

func TestArrowWantsDictionariesForNulls(t *testing.T) {
	typ := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
	data, want := forged(typ, []int64{1, 1}, []byte{0}, []byte{0}), []string{nullCell}
	equal(t, want, cells(must(Decode(data)))["x"])
	arrowFails(t, want, func() *Batch { return arrowRead(data) })
}

func TestArrowRefusesNullableMapKeys(t *testing.T) {
	data := must(Encode(batchOf(typeSample("map"))))

	// Point the key's entry in the list of fields at the value, which is nullable.
	entries := rootOf(data[prefixBytes:]).child(messageHeader).item(schemaFields, 0).item(fieldChildren, 0)
	first := entries.child(fieldChildren).Pos + 4
	entries.MutateUint32(first, uint32(entries.item(fieldChildren, 1).Pos-first))
	r := must(NewReader(bytes.NewReader(data)))
	equal(t, "map<int8, int8, items_nullable>", r.Empty().columns()[0].Type())
	_, err := ipc.NewReader(bytes.NewReader(data))
	wantError(t, err, "keys must be non-nullable")
}

func TestArrowTrustsStatedSizes(t *testing.T) {
	size := int64(32 << 20)
	schema := must(encodeSchema([]arrow.Field{{Name: "x", Type: arrow.PrimitiveTypes.Float64}}))
	data := slices.Concat(framed(schema), framed(batchMetadata(1, 8, []int64{1, 0}, []int64{0, 0, 0, size}, nil)), make([]byte, 8), []byte(endOfStream))
	_, err := Decode(data)
	wantError(t, err, "outside the batch")
	if bytesAllocated(func() { must(ipc.NewReader(bytes.NewReader(data))).Next() }) < int(size) {
		t.Error("Arrow now checks the size")
	}
}

func TestArrowDoublesMapsInMaps(t *testing.T) {
	nested := func(depth int) arrow.DataType {
		typ := arrow.PrimitiveTypes.Int8
		for range depth {
			typ = arrow.MapOf(arrow.PrimitiveTypes.Int8, typ)
		}
		return typ
	}
	if bytesAllocated(func() { must(concat(nested(12), nil)) }) < 100<<12 {
		t.Error("Arrow now builds a map's contents once")
	}
	fields := make([]arrow.Field, 100)
	for i := range fields {
		fields[i] = arrow.Field{Name: fmt.Sprint(i), Type: nested(15)}
	}
	_, err := Decode(append(framed(must(encodeSchema(fields))), endOfStream...))
	wantError(t, err, "columns and nested fields")
}

func TestArrowRebuildsADictionaryForEachBatch(t *testing.T) {
	fields := make([]arrow.Field, 2000)
	for i := range fields {
		fields[i] = arrow.Field{Name: fmt.Sprint(i), Type: arrow.Null}
	}
	typ := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.StructOf(fields...)}
	schema := framed(must(encodeSchema([]arrow.Field{{Name: "x", Type: typ}})))
	noRows := framed(batchMetadata(0, 0, make([]int64, 2), make([]int64, 4), nil))
	_, err := Decode(slices.Concat(schema, bytes.Repeat(noRows, 10_000), []byte(endOfStream)))
	wantError(t, err, "would expand")
}

func TestArrowMisjoins(t *testing.T) {
	words := func(list string) arrow.Array { return fromJSON(arrow.BinaryTypes.String, list) }
	wide := func(values arrow.Array, indices string) arrow.Array {
		typ := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: values.DataType()}
		return array.NewDictionaryArray(typ, fromJSON(typ.IndexType, indices), values)
	}
	for name, parts := range map[string][]arrow.Array{
		"sparse unions": {typeSample("sparse"), typeSample("sparse")},
		"dense unions":  {typeSample("dense"), typeSample("dense")},
		"runs":          {array.NewSlice(typeSample("runs"), 1, 4), typeSample("runs")},
		"dictionaries":  {wide(words(`["a", "b"]`), "[1, 1, 1, 1, null]"), wide(words(`["c"]`), "[0]")},
	} {
		t.Run(name, func(t *testing.T) {
			first, second := batchOf(parts[0]), batchOf(parts[1])
			want := append(cells(first)["x"], cells(second)["x"]...)
			equal(t, want, cells(must(Concat(first, second)))["x"])
			arrowFails(t, want, func() *Batch { return batchOf(must(array.Concatenate(parts, memory.DefaultAllocator))) })
		})
	}
}

func TestArrowMiswrites(t *testing.T) {
	numbers := func(list string) arrow.Array { return fromJSON(arrow.PrimitiveTypes.Float64, list) }
	for name, parts := range map[string][]arrow.Array{
		"a first offset above 0": {array.MakeFromData(newData(arrow.BinaryTypes.String, 1, 0, nil, nil, packInts([]int64{1, 2}, 4), []byte("ab")))},
		"a sliced list view":     {array.NewSlice(typeSample("list_view"), 3, 5)},
		"a similar dictionary":   {coded(numbers("[0.000001]"), "[0]"), coded(numbers("[0.000002]"), "[0]")},
	} {
		t.Run(name, func(t *testing.T) {
			var batches []*Batch
			var want []string
			for _, a := range parts {
				batches = append(batches, batchOf(a))
				want = append(want, cells(batchOf(a))["x"]...)
			}
			equal(t, want, cells(must(Decode(writeAll(t, NewStreamWriter, batches...))))["x"])
			arrowFails(t, want, func() *Batch { return must(Decode(arrowStream(parts...))) })
		})
	}
}

func TestArrowRepeatsCountsOfViewBuffers(t *testing.T) {
	short := must(copyStrings(arrow.BinaryTypes.StringView, []rowRange{{nil, 0, 1}}, 1))
	pair := must(array.NewStructArray([]arrow.Array{coded(short, "[0, 0, 0, 0, 0]"), typeSample("string_view")}, []string{"a", "b"}))
	want := cells(batchOf(pair))["x"]
	equal(t, want, cells(must(Decode(must(Encode(batchOf(pair))))))["x"])
	arrowFails(t, want, func() *Batch { return must(Decode(arrowStream(pair))) })
}

func TestArrowPadsShortColumns(t *testing.T) {
	plain := batchOf(fromJSON(arrow.PrimitiveTypes.Float64, "[1]")).Size()
	for _, values := range [][]float64{{math.NaN()}, {1, 2, 3, 4, 5, 6, 7, 8}} {
		c := Floats("x", values)
		if size := must(NewBatch(c)).Slice(0, 1).Size(); size > plain+8 {
			t.Errorf("the first of %v takes %d bytes more than one number", values, size-plain)
		}
		if len(arrowStream(array.NewSlice(c.values.array, 0, 1))) < plain+56 {
			t.Errorf("Arrow no longer pads the first of %v", values)
		}
	}
}

func TestArrowMisreadsSubnormalHalves(t *testing.T) {
	equal(t, 0x1p-24, halfToFloat(1))
	if float16.FromBits(1).Float32() == 0x1p-24 {
		t.Error("Arrow now gets this right")
	}
}

func TestRegisteredExtensionsStayMetadata(t *testing.T) {
	c := Ints("x", []int64{7}, nil)
	c.metadata = arrow.NewMetadata([]string{ipc.ExtensionTypeKeyName}, []string{refusedExtension{}.ExtensionName()})
	data := must(Encode(must(NewBatch(c))))
	equal(t, nil, arrow.RegisterExtensionType(refusedExtension{}))
	defer func() { equal(t, nil, arrow.UnregisterExtensionType(refusedExtension{}.ExtensionName())) }()
	equal(t, data, must(Encode(must(Decode(data)))))
	_, err := ipc.NewReader(bytes.NewReader(data))
	wantError(t, err, "refused")
}

type refusedExtension struct{ arrow.ExtensionType }

func (refusedExtension) ExtensionName() string { return "test.refused" }

func (refusedExtension) Deserialize(arrow.DataType, string) (arrow.ExtensionType, error) {
	return nil, fmt.Errorf("refused")
}

// Arrow's arrays fill in null counts and dictionaries on first use. Run with -race.
func TestBatchesAreSafeToShare(t *testing.T) {
	read := must(Decode(fixture("types.arrows")))
	for _, b := range []*Batch{read, must(Concat(read.Slice(1, 4), read, read, read, read))} {
		var group sync.WaitGroup
		for range 3 {
			group.Go(func() { exercise(t, b) })
		}
		group.Wait()
	}
}

func TestCachedSchemasKeepTheirDifferences(t *testing.T) {
	plain := Ints("x", []int64{7}, nil)
	tagged := plain
	tagged.metadata = arrow.NewMetadata([]string{"unit"}, []string{"kelvin"})
	for range 2 {
		for _, c := range []Column{plain, tagged, plain.Renamed("y"), Times("x", []int64{7}, nil), Floats(strings.Repeat("x", 99), []float64{7})} {
			got := must(Decode(must(Encode(must(NewBatch(c)))))).columns()[0]
			equal(t, fmt.Sprint(c.name, c.Type(), c.metadata), fmt.Sprint(got.name, got.Type(), got.metadata))
		}
	}
}
