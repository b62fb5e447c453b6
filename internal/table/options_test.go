package table

import (
	"encoding/binary"
	"errors"
	"math"
	"testing"

	"github.com/kernflow/kernflow/internal/model/column"

	"github.com/kernflow/kernflow/codec"
)

func TestMissingWordsAndCodesAreNullInEveryFormat(t *testing.T) {
	typed := batchOf(t, codec.Floats("x", []float64{-999, -999, -999, 2}), codec.Strings("note", []string{"Bad Input", "a", "b", "c"}, nil))
	for name, content := range map[string]string{
		"t.csv":     "x,note\nBad Input,Bad Input\nBad Input,a\n-999.0,b\n2,c\n",
		"t.jsonl":   `{"x":"Bad Input","note":"Bad Input"}` + "\n" + `{"x":"Bad Input","note":"a"}` + "\n" + `{"x":-999,"note":"b"}` + "\n" + `{"x":2,"note":"c"}`,
		"t.parquet": written(t, Parquet, WriteOptions{}, typed),
	} {
		got, err := showFile(t, save(t, name, content), Options{Missing: []string{"Bad Input", "-999"}})
		must(t, err)
		wantText(t, got, "x#|note ~|Bad Input ~|a ~|b 2|c")
	}
}

func TestACodeMatchesAtItsColumnsPrecision(t *testing.T) {
	bits := func(x float32) []byte { return binary.LittleEndian.AppendUint32(nil, math.Float32bits(x)) }
	single, err := codec.Raw("single", "float32", [][]byte{bits(-999.9), bits(2)})
	must(t, err)
	// 99999999 is 1e8 in 32 bits, but not in 64.
	b := batchOf(t, single, codec.Floats("double", []float64{1e8, -999.9}))
	for name, format := range map[string]Format{"t.arrow": Arrow, "t.parquet": Parquet} {
		got, err := showFile(t, save(t, name, written(t, format, WriteOptions{}, b)), Options{Missing: []string{"-999.9", "99999999"}})
		must(t, err)
		wantText(t, got, "single#|double# ~|100000000 2|~")
	}
}

func TestDatesFollowTheGivenOrder(t *testing.T) {
	read := func(order, content string) (string, error) {
		r := open(t, save(t, "t.csv", "when;y\n"+content), Options{Dates: order})
		r.Select([]Field{{Name: "when", Number: true}})
		return showRest(t, r, 10)
	}
	for order, want := range map[string]string{"dmy": " 2678400 2711100", "mdy": " 86400 119100"} {
		got, err := read(order, "01.02.1970;1\n1/2/1970 9:05;2\n")
		must(t, err)
		wantText(t, got, want)
	}
	for _, cell := range []string{"13/02/1970", "01/02/1970 13:05 PM"} {
		_, err := read("mdy", "01/02/1970;1\n"+cell+";2\n")
		wantError(t, err, "row 2", "order mdy")
	}
}

func TestTransposeMakesSamplesOfColumns(t *testing.T) {
	path := save(t, "t.csv", "gene,about,s1,s2,s3\nTP53,text,1,2,3\n007,more,4,NA,6\n")
	got, err := showFile(t, path, Options{Transpose: true, Classes: save(t, "t.cls", "3 2 1\n# a b\n0 1 1\n")})
	must(t, err)
	wantText(t, got, "id|label|TP53#|007# s1|a|1|4 s2|b|2|~ s3|b|3|6")

	var notices string
	open(t, path, Options{Notice: func(text string) { notices += text }})
	wantText(t, notices[max(len(notices)-47, 0):], "give --transpose if the samples are the columns")

	for content, want := range map[string]string{
		"g,s\na,1\na,2\n": `rows 1 and 2 are both named "a"`, "g,s\na,1\n,2\n": "row 2", "g,s\na,b\n": "no numeric column",
		"g,s\na,1\nb,2\nc,oops\n": `"oops"`, "g,s\nid,1\n": `"id"`,
	} {
		_, err := Open(save(t, "t.csv", content), Options{Transpose: true})
		wantError(t, err, want)
	}
}

func TestRulesAddedAfterOpeningReadAsIfGivenToOpen(t *testing.T) {
	typed := batchOf(t, codec.Strings("x", []string{"Bad", "Bad", "-999.0", "2"}, nil), codec.Strings("k", []string{"Bad", "NA", "null", "a"}, nil))
	for name, content := range map[string]string{
		// Without the rule, the first row would pass for one of units.
		"t.csv":   "x,k\nBad,Bad\nBad,NA\n-999.0,null\n2,a\n",
		"t.jsonl": written(t, JSONL, WriteOptions{}, typed),
		"t.arrow": written(t, Arrow, WriteOptions{}, typed),
	} {
		for _, piped := range []bool{false, true} {
			path := save(t, name, content)
			if piped {
				w := stdinPipe(t)
				_, err := w.WriteString(content)
				must(t, errors.Join(err, w.Close()))
				path = "-"
			}
			r := open(t, path, Options{})
			r.AddRules(column.Rules{Missing: []string{"Bad", "-999"}, NotMissing: []string{"NA"}})
			if r.Columns()[0].Text {
				t.Errorf("%s: x still counts as text", name)
			}
			r.Select([]Field{{Name: "x", Number: true}, {Column: 1, Name: "k", Level: true}})
			got, err := showRest(t, r, 10)
			must(t, err)
			wantText(t, got, " ~|~ ~|NA ~|~ 2|a")
		}
	}
}
