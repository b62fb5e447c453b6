package table

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCellEndAgreesWithAPlainSearch(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for delimiter, ends := range map[byte]string{',': ",\r\n", ';': ";\r\n", '\t': "\t\r\n", ' ': " \t\r\n", '\x01': "\x01\r\n"} {
		for range 5000 {
			text, limit := make([]byte, rng.IntN(40)), []int{16, 64, 256}[rng.IntN(3)]
			for i := range text {
				text[i] = byte(rng.IntN(limit))
			}
			want := bytes.IndexAny(text, ends)
			if want < 0 {
				want = len(text)
			}
			if got := cellEnd(text, 0, delimiter); got != want {
				t.Fatalf("%q with the delimiter %q: got %d, want %d", text, delimiter, got, want)
			}
		}
	}
}
