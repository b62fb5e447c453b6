package table

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/table/message"
)

// readBothWays reads pump.speed as a number and kind as a level, from a file and from a message.
func readBothWays(t *testing.T, text string, o Options) (fromFile, fromMessage string) {
	t.Helper()
	o.Content, o.MarkBadRows = []byte(text), true
	r := open(t, "rows.json", o)
	speed, err := r.Find("pump.speed")
	must(t, err)
	kind, err := r.Find("kind")
	must(t, err)
	r.Select([]Field{{Column: speed, Name: "pump.speed", Number: true}, {Column: kind, Name: "kind", Level: true}})
	fromFile, err = showRest(t, r, 100)
	must(t, err)

	layout := message.Layout{
		Features: []string{"pump.speed", "kind"}, Categories: []string{"kind"},
		Missing: o.Missing, NotMissing: o.NotMissing, Dates: o.Dates, Decimal: o.Decimal,
	}
	rows, _, err := layout.Reader(message.Queries).Decode(message.Message{Payload: []byte(text)})
	must(t, err)
	columns := make([]codec.Column, 2)
	for i, name := range layout.Features {
		columns[i], _ = rows.Column(name)
	}
	return fromFile, show(batchOf(t, columns...))
}

func TestJSONValuesInFilesAndMessages(t *testing.T) {
	for _, c := range []struct {
		speed, kind string
		o           Options
		want        string
	}{
		{`3`, `"a"`, Options{}, " 3|a"},
		{`"NA"`, `"NA"`, Options{}, " ~|~"},
		{`"NA"`, `"NA"`, Options{NotMissing: []string{"NA"}}, " ~|NA"},
		{`-999.0`, `"b"`, Options{Missing: []string{"-999"}}, " ~|b"},
		{`2`, `-999`, Options{Missing: []string{"-999"}}, " 2|~"},
		{`"Bad"`, `"b"`, Options{Missing: []string{"Bad"}}, " ~|b"},
		{`"1,5"`, `7.0`, Options{Decimal: ','}, " 1.5|7"},
		{`"02.01.1970"`, `true`, Options{Dates: "dmy"}, " 86400|true"},
	} {
		file, message := readBothWays(t, fmt.Sprintf(`{"pump":{"speed":%s},"kind":%s}`, c.speed, c.kind), c.o)
		wantText(t, file, c.want)
		wantText(t, message, c.want)
	}
}

func TestAFileAndAMessageAreReadAlike(t *testing.T) {
	gaps := []string{`null`, `NaN`, `"NA"`, `" n/a "`, `""`, `"None"`, `"#DIV/0!"`, `"Bad"`}
	// A file's column holds one sort of value, and a message cannot know the sort. So each case keeps to one.
	speeds := [][]string{
		{`3`, `-0.25`, `1e3`, `1e999`, `"2.5"`, `" 4 "`, `"−1"`, `-Infinity`, `-999`, `"-999.0"`, `"1 234"`, `"0x10"`, `"1_0"`, `[1]`},
		{`true`, `false`, `"TRUE"`},
		{`"2026-01-02"`, `"2026-01-02T03:04:05+01:00"`, `"2 Jan 2026"`},
	}
	kinds := [][]string{{`"a"`, `"\u00e9\"\n"`, `"NA"`, `" null"`, `"None"`, `""`, `"Bad"`, `"-999"`, `7`, `true`, `NaN`, `null`}, {`7`, `7.0`, `1e2`, `0.50`, `-999`, `null`}}
	objects := []string{
		`{"pump":{"speed":%s},"kind":%s}`, `{"kind":%[2]s, "pump.speed" : %[1]s, "more":{"a":[{}]}}`,
		`{"fields":{"pump":{"speed":%s}},"name":"m","tags":{"kind":%s}}`,
	}
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		pick := func(from []string) string { return from[rng.IntN(len(from))] }
		speed, kind, frame := speeds[rng.IntN(len(speeds))], kinds[rng.IntN(len(kinds))], rng.IntN(3)
		rows := []string{fmt.Sprintf(objects[2], speed[0], kind[0])}
		for range rng.IntN(8) {
			rows = append(rows, fmt.Sprintf(pick(objects), pick([]string{pick(speed), pick(gaps)}), pick(kind)))
		}
		text := []string{strings.Join(rows, "\n"), "[" + strings.Join(rows, ",\n") + "]", `{"metrics":[` + strings.Join(rows, ",") + "]}"}[frame]
		o := []Options{{}, {Missing: []string{"Bad", "-999"}, NotMissing: []string{"NA"}}}[rng.IntN(2)]
		if file, message := readBothWays(t, text, o); file != message {
			t.Fatalf("seed %d: %s\nis %q in a file,\nand %q in a message", seed, text, file, message)
		}
	}
}

func TestAFilesEnvelopeComesOffOnlyIfItIsTheOnlyOne(t *testing.T) {
	for text, want := range map[string]string{
		`{"ts":1,"values":{"x":2,"ts":3,"n":4}}`: "ts x values.ts n",
		`{"z":1,"values":{"x":2}}`:               "z values.x",
		`{"set":{"x":1},"is":{"x":2}}`:           "set.x is.x",
	} {
		r := open(t, "rows.json", Options{Content: []byte(text)})
		r.Unwrap([]string{"x", "z"})
		var names []string
		for _, c := range r.Columns() {
			names = append(names, c.Name)
		}
		wantText(t, strings.Join(names, " "), want)
	}
}
