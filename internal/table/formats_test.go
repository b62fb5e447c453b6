package table

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/effort"
)

func numbersOf(t *testing.T, text string) (string, error) {
	t.Helper()
	r := open(t, save(t, "in", text), Options{})
	r.Select([]Field{{Name: "x", Number: true}})
	return showRest(t, r, 1000)
}

// The seconds are from GNU date.
func TestDatesAreSeconds(t *testing.T) {
	for text, want := range map[string]string{
		"2024-03-05": "1709596800", "2024/03/05": "1709596800", "2024-03": "1709251200", "1969-12-31T23:59:59.5": "-0.5",
		"2024-03-05 14:30": "1709649000", "2024-03-05T14:30:15.25Z": "1709649015.25", "2024-03-05 14:30:00 UTC": "1709649000",
		"2024-03-05T15:30:00+01:00": "1709649000", "2024-03-05 09:30:00-05": "1709649000", "2024-03-05 20:00:00 +0530": "1709649000",
		"TRUE": "1", "false": "0",
	} {
		for _, file := range []string{"x,y\nNA,1\n" + text + ",2\n", fmt.Sprintf("{\"x\":null}\n{\"x\":%q}", text)} {
			got, err := numbersOf(t, file)
			must(t, err)
			wantText(t, got, " ~ "+want)
		}
	}
	for text, want := range map[string]string{
		"01/02/2024": "day and month could be swapped", "24-01-30\n24-01-31": "--dates dmy", "2024-02-30": "not a number",
		"2024-01-01\n2024-01-02\n45000": "not a date like",
	} {
		_, err := numbersOf(t, "x\n"+text)
		wantError(t, err, want)
	}
}

func TestTheDecimalMarkIsFoundLateInAFile(t *testing.T) {
	filler := strings.Repeat("7;7\n", 2*inferenceRows)
	for last, want := range map[string]string{"7;0,5": " 1.234 7", "7;0.5": " 1234 7"} {
		for _, text := range []string{"x;y\n1,234;7\n" + filler + last, "A title\nx;y\n" + filler + "1,234;7\n" + last} {
			got, err := numbersOf(t, text)
			if must(t, err); !strings.Contains(got, want) {
				t.Errorf("with %s, 1,234 is not read as%s", last, want)
			}
		}
	}
}

func TestNamesMatchInAnyCase(t *testing.T) {
	r := open(t, save(t, "in", "FLOW,ab,AB,Zu\u0308rich\n"), Options{})
	for name, want := range map[string]int{"flow": 0, "ab": 1, "AB": 2, "zürich": 3} {
		if got, err := r.Find(name); got != want || err != nil {
			t.Errorf("%s: got column %d and %v, want %d", name, got, err, want)
		}
	}
	_, err := r.Find("Ab")
	wantError(t, err, `"ab" and "AB"`)
}

func TestJSONLinesKeepTheirTypes(t *testing.T) {
	first := `{"id":9007199254740993,"n":1,"s":"007","b":true,"=":"=A1"}` + "\n"
	late := `{"id":null,"n":1.5,"s":"","b":false,"=":null,"late":2}` + "\n"
	r := open(t, save(t, "in", strings.Repeat(first, 2*inferenceRows)+late), Options{})
	b, err := r.Next(t.Context(), 3*inferenceRows)
	must(t, err)
	wantText(t, written(t, JSONL, WriteOptions{}, b.Slice(b.Rows()-2, b.Rows())), strings.Replace(first, "}", `,"late":null}`, 1)+late)

	for line, want := range map[string]string{late: `the key "late"`, `{"n":"x"}`: "another type"} {
		w := stdinPipe(t)
		go func() {
			_, _ = w.WriteString(strings.Repeat(first, inferenceRows) + line)
			_ = w.Close()
		}()
		_, err = showRest(t, open(t, "-", Options{}), inferenceRows)
		wantError(t, err, "row 1001", want)
	}
}

func TestJSONLinesWithoutSharedKeysAreRefused(t *testing.T) {
	var text strings.Builder
	for i := range 2 * maxExtraKeys {
		fmt.Fprintf(&text, "{\"k%d\":1}\n", i)
	}
	_, err := Open(save(t, "in", text.String()), Options{})
	wantError(t, err, "must share their keys")
}

func TestGCTTakesItsLabelsFromCLS(t *testing.T) {
	path := save(t, "genes.gct", "#1.2\n1\t3\nName\tDescription\ta\tb\tc\ng\tna\t1\t2\t3\n")
	classes := strings.TrimSuffix(path, "gct") + "cls"
	for labels, want := range map[string]string{"1 0 1": "AML ALL AML", "AML ALL AML": "AML ALL AML", "x y x": "ALL AML ALL", "1 0": "has 2", "0 1 2": "more classes"} {
		must(t, os.WriteFile(classes, []byte("3 2 1\r\n#ALL AML\r\n"+labels), 0o600))
		got, err := showFile(t, path, Options{})
		if names := strings.Fields(want); len(names) == 3 {
			wantText(t, got, fmt.Sprintf("id|label|g# a|%s|1 b|%s|2 c|%s|3", names[0], names[1], names[2]))
		} else {
			wantError(t, err, "genes.cls", want)
		}
	}
}

func TestLargeGCTIsReadInPasses(t *testing.T) {
	defer func(values int) { gctValues = values }(gctValues)
	gctValues = 4
	got, err := showFile(t, save(t, "in", "#1.2\n2\t3\nName\tDescription\ta\tb\tc\ng\t\t1\t2\t3\nh\t\t4\t5\t6\n"), Options{Classes: save(t, "c", "3 2 1\n# u v\n0 0 1")})
	must(t, err)
	wantText(t, got, "id|label|g#|h# a|u|1|4 b|u|2|5 c|v|3|6")
}

func TestEveryFormatReadsBackWhatItWrote(t *testing.T) {
	pieces := []string{"a", "b c", ",", ";", "\t", " ", "\"", "\\", "\n", "#", "é", "|", "x1"}
	for seed := range effort.Cases(300) {
		rng := rand.New(rand.NewPCG(uint64(seed), 9))
		rows, columns := 1+rng.IntN(6), make([]codec.Column, 1+rng.IntN(4))
		for j := range columns {
			name := fmt.Sprint("n", pieces[rng.IntN(len(pieces))], j)
			numbers, texts := make([]float64, rows), make([]string, rows)
			for i := range rows {
				numbers[i] = math.Round(rng.NormFloat64()*1e4) / math.Pow10(rng.IntN(5))
				for range 1 + rng.IntN(3) {
					texts[i] += pieces[rng.IntN(len(pieces))]
				}
				texts[i] = []string{texts[i] + "k", "k" + texts[i]}[rng.IntN(2)]
			}
			if columns[j] = codec.Floats(name, numbers); j != seed%len(columns) && rng.IntN(2) == 0 {
				columns[j] = codec.Strings(name, texts, nil)
			}
		}
		b := batchOf(t, columns...)
		for _, format := range []Format{CSV, TSV, JSONL, Arrow, Parquet} {
			text := written(t, format, WriteOptions{}, b)
			r, err := Open(save(t, "in", text), Options{})
			got := ""
			if err == nil {
				selectJudged(r)
				got, err = showRest(t, r, rows)
				must(t, r.Close())
			}
			if err != nil || got != show(b) {
				t.Errorf("seed %d, %s: %q reads as %q, %v", seed, format, text, got, err)
			}
		}
	}
}

func TestParquetFromAPipe(t *testing.T) {
	w := stdinPipe(t)
	_, err := w.WriteString(written(t, Parquet, WriteOptions{}, batchOf(t, codec.Floats("x", []float64{1, 2}), codec.Ints("__index_level_0__", []int64{5, 6}, nil))))
	must(t, errors.Join(err, w.Close()))
	got, err := showFile(t, "-", Options{})
	must(t, err)
	wantText(t, got, "x#|__index_level_0__ 1|5 2|6")
}

func FuzzRead(f *testing.F) {
	b := batchOf(f, codec.Floats("x", []float64{1.5, math.NaN()}), codec.Strings("k", []string{"a", "b\"\n"}, nil))
	for _, format := range []Format{CSV, TSV, JSONL, Arrow, Parquet} {
		f.Add(written(f, format, WriteOptions{}, b))
	}
	for _, text := range []string{
		"Title\n\n# note\n;x;y\na;1.234,5;2024-01-01 10:00\n;;\nTotal;1;\n", "\"x\" \"y\"\r\n\"1\" \"a\\\"\" 2\r\n", "x\n1\n\n1,5\n",
		"#1.3\n1\t2\t0\t1\nid\ta\tb\nsex\tf\tm\ng\t1\t2\n", "\xff\xfea\x00\n\x001\x00", zipped(f, "a,b\n1,2\n"),
	} {
		f.Add(text)
	}
	path := filepath.Join(f.TempDir(), "in")
	f.Fuzz(func(t *testing.T, text string) {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		r, err := Open(path, []Options{{}, {}, {Transpose: true}, {Missing: []string{"a", "1"}, Dates: "dmy"}}[len(text)%4])
		if err == nil {
			selectJudged(r)
			for batches := 0; err == nil && batches < 100; batches++ {
				var b *codec.Batch
				if b, err = r.Next(t.Context(), 7); err == nil && len(b.Columns()) != len(r.Columns()) {
					t.Fatalf("a batch has %d of %d columns", len(b.Columns()), len(r.Columns()))
				}
			}
			must(t, r.Close())
		}
		if err != nil && err.Error() != "EOF" && !strings.Contains(err.Error(), path) {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
