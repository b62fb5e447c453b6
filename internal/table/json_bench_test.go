package table

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/internal/table/message"
)

func jsonRow(i int) string {
	return fmt.Sprintf(`{"id":"r%d","a":%d.125,"b":-0.%[1]d,"c":%[1]d,"d":3.14159,"unit":"north"}`+"\n", i, i%100)
}

func BenchmarkReadJSONFile(b *testing.B) {
	var text strings.Builder
	for i := range 20_000 {
		text.WriteString(jsonRow(i))
	}
	path := save(b, "rows.jsonl", text.String())
	b.ReportAllocs()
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
}

func BenchmarkReadJSONMessages(b *testing.B) {
	r, payload := message.Layout{Features: []string{"a", "b", "c", "d"}}.Reader(message.Queries), []byte(jsonRow(1234))
	b.ReportAllocs()
	for b.Loop() {
		var rows []message.Row
		for range 4096 {
			c, err := r.Read(message.Message{Payload: payload, Topic: "plant"})
			must(b, err)
			rows = append(rows, c.Rows...)
		}
		_, err := r.Batch(rows)
		must(b, err)
	}
}
