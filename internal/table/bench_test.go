package table

import (
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/kernflow/kernflow/codec"
)

// benchTables runs a benchmark on 200,000 rows of ten numbers, short and at full precision.
func benchTables(b *testing.B, run func(b *testing.B, rows *codec.Batch, text string)) {
	for _, digits := range []int{6, 17} {
		b.Run("digits="+strconv.Itoa(digits), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 1))
			columns := make([]codec.Column, 10)
			for i := range columns {
				values := make([]float64, 200_000)
				for row := range values {
					if values[row] = 100 * random.Float64(); digits == 6 {
						values[row] = math.Round(values[row]*1e4) / 1e4
					}
				}
				columns[i] = codec.Floats("x"+strconv.Itoa(i), values)
			}
			rows := batchOf(b, columns...)
			text := written(b, CSV, WriteOptions{}, rows)
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			run(b, rows, text)
		})
	}
}

func BenchmarkReadCSV(b *testing.B) {
	benchTables(b, func(b *testing.B, _ *codec.Batch, text string) {
		path := save(b, "numbers.csv", text)
		for b.Loop() {
			r, err := Open(path, Options{})
			must(b, err)
			selectJudged(r)
			for err == nil {
				_, err = r.Next(b.Context(), 4096)
			}
			if !errors.Is(err, io.EOF) {
				b.Fatal(err)
			}
			must(b, r.Close())
		}
	})
}

func BenchmarkWriteCSV(b *testing.B) {
	benchTables(b, func(b *testing.B, rows *codec.Batch, _ string) {
		for b.Loop() {
			must(b, NewWriter(io.Discard, CSV, WriteOptions{}).Write(rows))
		}
	})
}
