package table

import (
	"encoding/csv"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/effort"
	"github.com/kernflow/kernflow/internal/table/scalar"
)

func TestWriteText(t *testing.T) {
	b := batchOf(t,
		codec.Strings("k, or key", []string{"a,b", "say \"hi\"\n", "a\tb"}, nil),
		codec.Floats("x", []float64{0.1, math.NaN(), -2}))
	wantText(t, written(t, CSV, WriteOptions{}, b.Slice(0, 0), b), "\"k, or key\",x\n\"a,b\",0.1\n\"say \"\"hi\"\"\n\",\n\"a\tb\",-2\n")
	wantText(t, written(t, TSV, WriteOptions{OmitHeader: true}, b), "a,b\t0.1\n\"say \"\"hi\"\"\n\"\t\n\"a\tb\"\t-2\n")
	wantText(t, written(t, CSV, WriteOptions{}, batchOf(t, codec.Floats("x", []float64{math.NaN()}))), "x\n\"\"\n")

	w := NewWriter(&strings.Builder{}, CSV, WriteOptions{})
	must(t, w.Write(b))
	wantError(t, w.Write(batchOf(t, codec.Floats("other", nil))), `"other"`)
}

func TestFormulasStayText(t *testing.T) {
	b := batchOf(t, codec.Strings("=k", []string{"=1+1", "@A1", "-1+2", "-007", "+", "a=b"}, nil))
	wantText(t, written(t, CSV, WriteOptions{}, b), "'=k\n'=1+1\n'@A1\n'-1+2\n-007\n+\na=b\n")
	wantText(t, written(t, CSV, WriteOptions{Verbatim: true}, b), "=k\n=1+1\n@A1\n-1+2\n-007\n+\na=b\n")
}

func TestFormatOf(t *testing.T) {
	for given, want := range map[[2]string]Format{
		{"", ""}: CSV, {"-", ""}: CSV, {"a.TSV", ""}: TSV, {"a.feather", ""}: Arrow,
		{"a.csv", "arrow"}: Arrow, {"a.csv.gz", ""}: "", {"a.csv", "xml"}: "",
	} {
		if got, err := FormatOf(given[0], given[1]); got != want || (err != nil) != (want == "") {
			t.Errorf("FormatOf(%q) = %q, %v; want %q", given, got, err, want)
		}
	}
}

func randomBatch(t *testing.T, random *rand.Rand, rows int) *codec.Batch {
	pieces := []string{"a", "é", ",", "\t", "\"", "\n", "\r", " ", "007", "NA", "="}
	columns := make([]codec.Column, 1+random.IntN(4))
	for i := range columns {
		numbers, texts, valid := make([]float64, rows), make([]string, rows), make([]bool, rows)
		for row := range rows {
			numbers[row] = []float64{math.Float64frombits(random.Uint64()), random.NormFloat64(), float64(random.IntN(1e6)) / 1000, math.NaN(), math.Inf(-1)}[random.IntN(5)]
			for range random.IntN(5) {
				texts[row] += pieces[random.IntN(len(pieces))]
			}
			valid[row] = texts[row] != ""
		}
		name := "n" + pieces[random.IntN(len(pieces))] + strconv.Itoa(i)
		if columns[i] = codec.Floats(name, numbers); random.IntN(2) == 0 {
			columns[i] = codec.Strings(name, texts, valid)
		}
	}
	return batchOf(t, columns...)
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	for seed := range uint64(effort.Cases(150)) {
		random := rand.New(rand.NewPCG(seed, 1))
		rows := random.IntN(40)
		if seed%25 < 3 {
			rows = 25_000 // rows straddle the reads
		}
		b, format, cut := randomBatch(t, random, rows), []Format{CSV, TSV, Arrow}[seed%3], random.IntN(rows+1)
		content := written(t, format, WriteOptions{Verbatim: true}, b.Slice(0, cut), b.Slice(cut, rows))
		if format == CSV {
			if records, err := csv.NewReader(strings.NewReader(content)).ReadAll(); err != nil || len(records) != rows+1 {
				t.Fatalf("seed %d: encoding/csv reads %d lines of %d: %v", seed, len(records), rows+1, err)
			}
		}
		if seed%4 == 0 {
			content = zipped(t, content)
		}
		r := open(t, save(t, "table."+string(format), content), Options{EveryRow: true}) // a row may be all nulls
		var fields []Field
		for _, c := range b.Columns() {
			column, err := r.Find(c.Name())
			must(t, err)
			fields = append(fields, Field{Column: column, Name: c.Name(), Number: c.Kind() == codec.KindFloat})
		}
		r.Select(fields)
		if got, err := showRest(t, r, 1+random.IntN(rows+1)); err != nil || got != show(b) {
			t.Fatalf("seed %d, %s: got %.200q, %v; want %.200q", seed, format, got, err, show(b))
		}
	}
}

func TestParseNumberAgreesWithStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 400_000 {
		cell := make([]byte, 1+random.IntN(22))
		for i := range cell {
			cell[i] = byte('0' + random.IntN(10))
		}
		for range random.IntN(3) {
			cell[random.IntN(len(cell))] = "....-+e:/\xb0"[random.IntN(10)]
		}
		if trial%4 == 0 { // on or next to a tie between two floats
			cell = strconv.AppendUint(nil, 1<<(52+random.IntN(3))+random.Uint64N(1000), 10)
			cell = append(cell, []string{"", ".0", ".5", ".499", ".501", ".001", ".999"}[random.IntN(7)]...)
		}
		want, err := strconv.ParseFloat(string(cell), 64)
		got, kind := scalar.ParseNumber(cell)
		if valid := err == nil || math.IsInf(want, 0); valid != (kind == scalar.Number) || valid && math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%s: got %v of kind %d, want %v, %v", cell, got, kind, want, err)
		}
	}
}
