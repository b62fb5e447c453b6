package series

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"
)

// The state has two groups, an open row, and labels that are learned, held back, due and early. The release that stored it gave the rows and samples.
func TestAStateInOnePieceOpensWhole(t *testing.T) {
	read := func(name string) []byte { return must(os.ReadFile("../../testdata/compat/joins/whole/" + name)) }
	lines := func(name string) string { return strings.Join(strings.Fields(string(read(name))), ";") }
	var c Config
	check(t, json.Unmarshal(read("config.json"), &c))
	for _, sizes := range []sizes{{}, tinySizes} {
		s := newStored(t, c, sizes)
		check(t, s.Load(read("state")))
		s.restart()
		check(t, s.Readings(table(lines("readings.csv")), time.Time{}))
		s.EndOfFile()
		check(t, s.Labels(table(lines("labels.csv"))))
		s.EndOfFile()
		out, features := must(s.Take()), append(c.Inputs(), c.Derived()...)
		s.want(spelt(out.Rows, append([]string{c.Time}, features...)...), lines("rows.csv"))
		s.want(spelt(out.Samples, append(features, c.Target, ReplacesColumn)...), lines("samples.csv"))
	}
}
