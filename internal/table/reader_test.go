package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/codec"
)

func TestReadText(t *testing.T) {
	for _, c := range []struct{ name, text, want, notice string }{
		{"plain", "id,x\na,2.5\nb,-1e3", "id|x# a|2.5 b|-1000", ""},
		{"shorter than any magic", "A\n1", "A# 1", ""},
		{"headerless tabs", "1.0\t2\r\n3\t4\r\n", "c1#|c2# 1|2 3|4", "no header"},
		{"headerless with a gap", "\n1,,3\n4,5,6\n", "c1#|c2#|c3# 1|~|3 4|5|6", "no header"},
		{"comma in a tabbed name", "t, C\tx\n1\t2\n", "t, C#|x# 1|2", ""},
		{"padding", "a,\tb \n 1,\t2 \n", "a#|b# 1|2", ""},
		{"missing", "x,k\n,a\nNA,NA\nNaN,\nnull,c\n#N/A,d\n1,e\n", "x#|k ~|a ~|NA ~|~ ~|c ~|d 1|e", "in 1 cell"},
		{"one column", "x\r\n1\r\n\r\n\r\n3\r\n\r\n", "x# 1 ~ ~ 3", ""},
		{"empty lines", "\n\na,b\n\n1,2\n\n", "a#|b# 1|2", ""},
		{"old Mac lines", "a,b\r1,2\r", "a#|b# 1|2", ""},
		{"quotes", "\"a\tb\",n\n\"x,\"\"y\"\"\r\nz\",\"1\"\n5\" disk,2\n", "a\tb|n# x,\"y\"\r\nz|1 5\" disk|2", ""},
		{"byte-order mark", "\ufeffa,b\n1,2\n", "a#|b# 1|2", ""},
		{"UTF-16", "\xff\xfe\xe9\x00\t\x00b\x00\n\x001\x00\t\x002\x00", "é#|b# 1|2", ""},
		{"header only", "a,b\n", "a#|b#", ""},
		{"row labels", ",x\n0,5\n", "id|x# 0|5", "row labels"},
		{"empty column", "a,b\n1,\n", "a#|b 1|~", "no values"},
		{"mostly words", "a\n1\nu\nv\n", "a 1 u v", "more words"},
		{"semicolons", "a;b\n1,5;2\n", "a#|b# 1.5|2", "decimal comma"},
		{"one column of decimal commas", "flow rate\n1,5\n2\n", "flow rate# 1.5 2", "decimal comma"},
		{"one column of timestamps", "at\n2024-01-01 10:00\n", "at 2024-01-01 10:00", ""},
		{"one column of phrases", "name\nfoo bar\nbaz qux\n", "name foo bar baz qux", ""},
		{"semicolons in a cell", "a,tags\n1,x;y\n2,x;z\n", "a#|tags 1|x;y 2|x;z", ""},
		{"commas in names", "t, C;p, bar\n1,5;2,5\n", "t, C#|p, bar# 1.5|2.5", "decimal comma"},
		{"spaces and decimal commas", "a b\n1,5 2,5\n", "a#|b# 1.5|2.5", "decimal comma"},
		{"aligned tabs", "a\t\tb\n100000\t2\n1\t\t3\n", "a#|b# 100000|2 1|3", ""},
		{"padded quotes", "k, x\n \"a, b\" , 1\n\" c \",2\n", "k|x# a, b|1  c |2", ""},
		{"write.table", "\"k\" \"x\"\n\"1\" \"a \\\"b\\\"\" NA\n\"2\" \"c\" 2\n", "id|k|x# 1|a \"b\"|~ 2|c|2", "row labels"},
		{"bare row names", "x\ty\n1\t5\t6\n2\t7\t8\n", "id|x#|y# 1|5|6 2|7|8", "row labels"},
		{"delimiter ends only the rows", "x,y\n1,5,\n2,7,\n", "x#|y# 1|5 2|7", ""},
		{"delimiter ends only the header", "x,y,\n1,5\n", "x#|y# 1|5", ""},
		{"pandas' numbered columns", ",0,1\n0,5,6\n", "id|0#|1# 0|5|6", "row labels"},
		{"an index saved twice", ",Unnamed: 0,id,x\n0,0,a,1\n", "Unnamed: 0.1|Unnamed: 0|id|x# 0|0|a|1", "row labels"},
		{"NumPy's header", "# x y\n1 2\n", "x#|y# 1|2", ""},
		{"NumPy's header with commas", "# made today\n# x,y\n1,2\n", "x#|y# 1|2", ""},
		{"comment above numbers", "# made today\n1,2\n", "c1#|c2# 1|2", "no header"},
		{"ids with a hash", "k,x\n#1,5\n#2,\n", "k|x# #1|5 #2|~", ""},
		{"missing first cell", "x,y\n#N/A,\n1,2\n", "x#|y# ~|~ 1|2", "in 1 cell"},
		{"a spreadsheet's errors", "x,y\n1,#NAME?\n#DIV/0!,\n3,4\n", "x#|y# 1|~ ~|~ 3|4", "in 2 cells"},
		{"units", "t,x,y\nTS,kg,m\n,Smp,Avg\n2024-01-31,1,2\n2024-02-01,3,4\n", "t|x#|y# 2024-01-31|1|2 2024-02-01|3|4", "row of units"},
		{"rows without their last cell", "Bench 2\nx\ty\tnote\n1\t2\n3\t4\n5\t6\tleak\n7\t8\n", "x#|y#|note 1|2|~ 3|4|~ 5|6|leak 7|8|~", "as few as 2"},
		{"an average", "k,x\na,1\nb,2\nAverage,1.5\n", "k|x# a|1 b|2", "sums up"},
		{"a Markdown fence", "```csv\nx,y\n1,2\n3,4\n```\n", "x#|y# 1|2 3|4", "```"},
		{"a closing marker", "x,y\n1,2\n3,4\n!table_end\n", "x#|y# 1|2 3|4", "!table_end"},
		{"JSON array", "[\n {\"x\": 1,\n \"k\": \"a\\nb\"},\n {\"x\": NaN}\n]\n", "x#|k 1|a\nb ~|~", ""},
		{"a header like a signature", "PARENT,FEA1\n1,2\n", "PARENT#|FEA1# 1|2", ""},
		{"headerless dates", "2024-01-01,5\n2024-01-02,6\n", "c1|c2# 2024-01-01|5 2024-01-02|6", "no header"},
		{"numbers as names", "id,400,402\na,1,2\n", "id|400#|402# a|1|2", "--header no"},
		{"details above two columns", "Author,Ann\nSite,North\n\nx,y\n1,2\n", "x#|y# 1|2", "line 4"},
		{"group names", "In,,Out\na,b,c\n1,2,3\n", "a#|b#|c# 1|2|3", "line 2"},
		{"a row of missing values", "x,y\n1,2\n,\n3,4\n,\n", "x#|y# 1|2 ~|~ 3|4", "only empty cells"},
		{"a firm called Total", "k,x\na,1\nTotal,2\nb,3\n", "k|x# a|1 Total|2 b|3", ""},
		{"thousands by another cell", "x,y\n\"1,234\",0.5\n", "x#|y# 1234|0.5", ""},
		{"decimals by another cell", "x;y\n1,234;1.234\n0,5;2\n", "x#|y# 1.234|1234 0.5|2", "decimal comma"},
		{"a point among semicolons", "x;y\n1.234;2\n", "x#|y# 1.234|2", "--decimal comma"},
		{"an IP address", "ip;x\n192.168.100.200;1\n", "ip|x# 192.168.100.200|1", ""},
		{"typographic minus", "x\n−1.5\n", "x# -1.5", ""},
		{"a title above prices", "Report\n\nx,y\n$1,2%\n$3,4%\n", "x#|y# 1|2 3|4", "line 3"},
		{"a first row of gaps", "x,y\n?,?\n1,2\n", "x#|y# ~|~ 1|2", ""},
		{"one column with units", "x\n12 kg\n13.5 kg\n", "x# 12 13.5", ""},
		{"one column of temperatures", "x\n12 °C\n", "x# 12", ""},
		{"percentages", "x,y\n12%,1\n", "x#|y# 12|1", ""},
		{"JSON Lines", `{"k":"a\u00e9","x":1.5,"n":[1, 2]}` + "\n\n" + `{"x":NaN, "k":"", "ok":true}`, "k|x#|n|ok aé|1.5|[1, 2]|~ |~|~|true", ""},
		{"JSON numbers as text", `{"zip":"007","x":1}`, "zip|x# 007|1", ""},
		{"GCT 1.3", "#1.3\n2\t2\t0\t1\nid\ts1\ts2\nsex\tf\tm\ng1\t1\t2\ng2\t3\tNA\n", "id|sex|g1#|g2# s1|f|1|3 s2|m|2|~", ""},
		{"Go literals", "a\n1_000\n0x1p4\n", "a 1_000 0x1p4", ""},
	} {
		for _, via := range []string{"file", "gzip", "pipe"} {
			t.Run(c.name+"/"+via, func(t *testing.T) {
				path := save(t, "in.txt", c.text)
				switch via {
				case "gzip":
					path = save(t, "in.csv.gz", zipped(t, c.text))
				case "pipe":
					path = "-"
					w := stdinPipe(t)
					_, err := w.WriteString(c.text)
					must(t, errors.Join(err, w.Close()))
				}
				var notices string
				got, err := showFile(t, path, Options{Notice: func(s string) { notices += s }})
				must(t, err)
				wantText(t, got, c.want)
				if !strings.Contains(notices, c.notice) || c.notice == "" && notices != "" {
					t.Errorf("got notices %q, want %q", notices, c.notice)
				}
			})
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	long := "x,y\n" + strings.Repeat("1,2\n", 100_000)
	packed := zipped(t, long)
	arrow := written(t, Arrow, WriteOptions{}, batchOf(t, codec.Floats("x", make([]float64, 1000))))
	for _, c := range []struct{ name, text, want string }{
		{"first word", "x,y\n1,oops\n2,3\n", `row 1 (line 2), column "y": "oops"`},
		{"late word", long + "1,oops\n", `row 100001 (line 100002), column "y"`},
		{"word after a long cell", "k,y\r\n\"a\r\nb\",1\r\n\r\nc,z\r\n", `row 2 (line 5)`},
		{"headerless word", "\r\n1\r\n\r\n2\r\nz\r\n", `row 4 (line 5)`},
		{"duplicate", "x,y,x\n", `columns 1 and 3 are both named "x"`},
		{"short row", "x,y\n1,2\n3\n", "row 2 (line 3): the number of cells is 1"},
		{"long row", long + "1,2,3\n", "row 100001"},
		{"empty", "", "is empty"},
		{"only line ends", "\r\n\n", "is empty"},
		{"open quote", "x,y\n1,\"2\n3,4\n", "line 2: the quote that opens cell 2"},
		{"text after a quote", "x,y\n\"1\"2,3\n", "after its closing quote"},
		{"endless row", "x\n\"" + strings.Repeat("a", maxRowBytes+2*readBytes), "longer than 32 MiB"},
		{"too many cells", strings.Repeat(",", maxColumns), "more than 1000000 cells"},
		{"cut gzip", packed[:len(packed)/2], "cut short"},
		{"gzip without its checksum", packed[:len(packed)-4], "cut short"},
		{"gzip header only", packed[:5], "cut short"},
		{"cut Arrow", arrow[:len(arrow)/2], "cannot read"},
		{"Latin-1", "k\ncaf\xe9\n", "not UTF-8"},
		{"binary", "\x00\x01\x02", "not UTF-8"},
		{"no evidence", "x;y\n1,234;5\n", `"1,234" could have a decimal comma`},
		{"two decimal marks", "x;y\n1.5;2.5\n1,5;3\n", `"1,5" has another decimal mark`},
		{"a date among numbers", "x,y\n1,1\n2024-03-01,2\n3,3\n", `row 2 (line 3), column "x"`},
		{"a first row with a time and words", "t,y\n10:00,Bad\n10:01,2\n10:02,4\n", `row 1 (line 2), column "y": "Bad"`},
		{"one short row", "x,y,z\n1,2,3\n4,5\n6,7,8\n", "the number of cells is 2"},
		{"bare decimal commas", "x,y\n1,5,2\n2,5,3\n", "row 1 (line 2): the number of cells is 3"},
		{"every row too long", "x,y\n1,2,3,4\n5,6,7,8\n", "row 1 (line 2): the number of cells is 4"},
		{"a last row cut to its id", "k,x\na,1\nb\n", "row 2 (line 3): the number of cells is 1"},
		{"a note between rows", "k,x\na,1\nsee below\nb,2\n", "row 2 (line 3): the number of cells is 1"},
		{"JSON array cut short", `[{"x":1},{"x"`, "not one whole array"},
		{"JSON array of arrays", `[[1,2]]`, "array of objects"},
		{"encrypted Parquet", "PARE\x10\x00\x00\x00\xff", "encrypted Parquet"},
		{"old Feather", "FEA1\x00\x00\x00\x00\xff", "Feather file of version 1"},
		{"another encoding", "x (\xb0C),y\n1,2\n", "--encoding"},
		{"cut JSON", `{"x":1}` + "\n" + `{"x":2`, "row 2 (line 2)"},
		{"JSON key twice", `{"x":1,"x":2}`, `the key "x" twice`},
		{"JSON word", `{"x":1}` + "\n" + `{"x":"oops"}`, `row 2 (line 2), column "x": "oops"`},
		{"GCT short of genes", "#1.2\n2\t1\nName\tDescription\ts\ng\td\t1\n", "ends before the 2 genes"},
		{"GCT with more genes", "#1.2\n1\t1\nName\tDescription\ts\ng\td\t1\nh\td\t1\n", "more than the 1 genes"},
		{"GCT word", "#1.2\n1\t1\nName\tDescription\ts\ng\td\toops\n", `line 4, column "s": "oops"`},
		{"GCT gene twice", "#1.2\n2\t1\nName\tDescription\ts\ng\td\t1\ng\td\t1\n", `lines 4 and 5 are both named "g"`},
		{"workbook", "PK\x03\x04", "save the table as CSV"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := showFile(t, save(t, "bad.csv", c.text), Options{})
			wantError(t, err, "bad.csv", c.want)
		})
	}
	_, err := Open(t.TempDir(), Options{})
	wantError(t, err, "is a directory")
	_, err = Open(filepath.Join(t.TempDir(), "absent.csv"), Options{})
	wantError(t, err, "absent.csv", "does not exist")
	_, err = open(t, save(t, "in.csv", "a,b\n"), Options{}).Find("z")
	wantError(t, err, "in.csv", `"z"`, `"a", "b"`)
}

func TestOptionsOverrideGuesses(t *testing.T) {
	for text, c := range map[string]struct {
		options Options
		want    string
	}{
		"1,2\n3,4\n":             {Options{Header: "yes"}, "1#|2# 3|4"},
		"a,2\nb,4\n":             {Options{Header: "no"}, "c1|c2# a|2 b|4"},
		"x;y\n1,234;1.234\n":     {Options{Decimal: ','}, "x#|y# 1.234|1234"},
		"u,v\n\"\nx,y\n1,2\n":    {Options{SkipLines: new(2)}, "x#|y# 1|2"},
		"k,x\na,1\n,\nTotal,1\n": {Options{EveryRow: true}, "k|x# a|1 ~|~ Total|1"},
		"a,b\nc,d\n":             {Options{Delimiter: '\t'}, "a,b c,d"},
	} {
		got, err := showFile(t, save(t, "in", text), c.options)
		must(t, err)
		wantText(t, got, c.want)
	}
}

func TestColumnsThatStartMissingAreJudgedByLaterRows(t *testing.T) {
	text := "n,word,none\n" + strings.Repeat(",NA,\n", 3*inferenceRows) + "1,a,\n"
	for _, content := range []string{text, zipped(t, text)} {
		got, err := showFile(t, save(t, "in", content), Options{})
		must(t, err)
		wantText(t, got, "n#|word|none"+strings.Repeat(" ~|NA|~", 3*inferenceRows)+" 1|a|~")
	}
}

func TestSelect(t *testing.T) {
	arrow := written(t, Arrow, WriteOptions{}, batchOf(t, codec.Strings("x", []string{"007", "oops"}, nil), codec.Ints("id", []int64{9007199254740993, 2}, nil)))
	for _, content := range []string{"x,id\n007,9007199254740993\noops,2\n", arrow} {
		path := save(t, "in", content)
		r := open(t, path, Options{})
		r.Select([]Field{{Column: 1, Name: "a"}, {Name: "b"}, {Name: "c", Number: true, Lenient: true}})
		b, err := r.Next(t.Context(), 10)
		must(t, err)
		wantText(t, show(b), " 9007199254740993|007|7 2|oops|~")
		for i, c := range r.Empty().Columns() {
			wantText(t, c.Name()+c.Type(), b.Columns()[i].Name()+b.Columns()[i].Type())
		}
		_, err = showRest(t, r, 1)
		must(t, err)
		if read, total := r.Progress(); read != total || total != int64(len(content)) {
			t.Errorf("progress is %d of %d, want all %d bytes", read, total, len(content))
		}

		r = open(t, path, Options{})
		r.Select([]Field{{Name: "renamed", Number: true}})
		_, err = showRest(t, r, 1)
		wantError(t, err, "row 2", `column "x"`)
	}
}

func TestPipeDeliversRowsWhileItStaysOpen(t *testing.T) {
	w := stdinPipe(t)
	send := func(text string) {
		_, err := w.WriteString(text)
		must(t, err)
	}
	send("x,y\n1,\n2,3")
	var notices string
	r := open(t, "-", Options{Notice: func(s string) { notices += s }})
	wantText(t, selectJudged(r), "x#|y#")
	if !strings.Contains(notices, `"y"`) {
		t.Errorf("no notice names the column with no values: %q", notices)
	}
	b, err := r.Next(t.Context(), 100)
	must(t, err)
	wantText(t, show(b), " 1|~")

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := r.Next(ctx, 100); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v on a quiet pipe, want the context's error", err)
	}
	send("4\n")
	must(t, w.Close())
	rest, err := showRest(t, r, 100)
	must(t, err)
	wantText(t, rest, " 2|34")
}

func TestArrowStreamOnAPipe(t *testing.T) {
	pipe := stdinPipe(t)
	w := codec.NewStreamWriter(pipe)
	must(t, w.Write(batchOf(t, codec.Floats("x", []float64{1, 2}))))
	r := open(t, "-", Options{})
	b, err := r.Next(t.Context(), 100)
	must(t, err)
	wantText(t, show(b), " 1 2")
	must(t, errors.Join(w.Close(), pipe.Close()))
	if _, err := r.Next(t.Context(), 100); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want the end", err)
	}
}

func TestWideRowsComeInSmallBatches(t *testing.T) {
	const width, rows = 60_000, 20
	var text strings.Builder
	for i := range width {
		fmt.Fprintf(&text, "g%d,", i)
	}
	text.WriteString("last\n" + strings.Repeat(strings.Repeat("1.5,", width)+"7\n", rows))
	r := open(t, save(t, "wide.csv", text.String()), Options{})
	selectJudged(r)
	for seen := 0; seen < rows; {
		b, err := r.Next(t.Context(), 1000)
		must(t, err)
		last, _ := b.Column("last")
		wantText(t, show(batchOf(t, last)), strings.Repeat(" 7", b.Rows()))
		if b.Rows()*width*8 > 2*batchBytes {
			t.Fatalf("a batch has %d rows", b.Rows())
		}
		seen += b.Rows()
	}
}

func TestTutorialFiles(t *testing.T) {
	folder := os.Getenv("KERNFLOW_DATASETS")
	if folder == "" {
		t.Skip("set KERNFLOW_DATASETS to read the tutorial's files")
	}
	for name, c := range map[string]struct {
		start string
		rows  int
	}{
		"ex0.txt":     {"c1#|c2#|c3# 1|0.067732|3.176513 ", 200},
		"abalone.txt": {"c1#|c2#|c3#|c4#|c5#|c6#|c7#|c8#|c9# 1|0.455|0.365|", 4177},
	} {
		got, err := showFile(t, filepath.Join(folder, "regression", name), Options{})
		must(t, err)
		if rows := strings.Count(got, " "); !strings.HasPrefix(got, c.start) || rows != c.rows {
			t.Errorf("%s: got %d rows starting %.60q", name, rows, got)
		}
	}
}
