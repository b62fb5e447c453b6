package codec

import "testing"

func BenchmarkFloatColumns(b *testing.B) {
	for _, shape := range []struct {
		name          string
		columns, rows int
	}{{"1MiB", 8, 1 << 14}, {"64MiB", 8, 1 << 20}, {"60000columns", 60_000, 2}} {
		batch := floatBatch(shape.columns, shape.rows)
		data := must(Encode(batch))
		measure := func(name string, run func()) {
			b.Run(shape.name+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(data)))
				b.ReportAllocs()
				for b.Loop() {
					run()
				}
			})
		}
		measure("Encode", func() { must(Encode(batch)) })
		measure("Decode", func() { must(Decode(data)) })
		measure("Reader", func() { must(readAll(data)) })
	}
}
