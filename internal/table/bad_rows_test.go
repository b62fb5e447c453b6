package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
)

// openFeed reads a pipe in memory, whose waits a synctest bubble can skip.
func openFeed(from io.Reader, o Options) (*Reader, error) {
	in := &input{name: "feed", closed: make(chan struct{})}
	in.close = func() error {
		close(in.closed)
		return nil
	}
	if err := in.decompress(from); err != nil {
		return nil, err
	}
	return newReader(in, o)
}

// selectQueries passes the first column through and reads the second as numbers.
func selectQueries(r *Reader) {
	r.Select([]Field{{Column: 0, Name: "id"}, {Column: 1, Name: "x", Number: true}})
}

// readMarked returns the rows, and their count of bad ones.
func readMarked(t *testing.T, r *Reader, err error) string {
	t.Helper()
	if err != nil {
		return err.Error()
	}
	defer func() { must(t, r.Close()) }()
	selectQueries(r)
	rows, err := showRest(t, r, 7)
	if err != nil {
		return rows + " " + err.Error()
	}
	return fmt.Sprint(rows, " bad=", r.badRowLog.count)
}

// readInPieces sends each piece long after the one before.
func readInPieces(t *testing.T, o Options, pieces ...string) (got string) {
	synctest.Test(t, func(t *testing.T) {
		from, to := io.Pipe()
		go func() {
			for _, piece := range pieces {
				_, _ = io.WriteString(to, piece) // the reader may have failed
				time.Sleep(time.Minute)
			}
			_ = to.Close()
		}()
		r, err := openFeed(from, o)
		got = readMarked(t, r, err)
		_, _ = io.Copy(io.Discard, from)
	})
	return got
}

// wantOnAnyFeed checks a pipe that delivers all at once, by lines and by bytes.
func wantOnAnyFeed(t *testing.T, text string, o Options, want string) {
	t.Helper()
	o.MarkBadRows = true
	for _, pieces := range [][]string{{text}, strings.SplitAfter(text, "\n"), strings.Split(text, "")} {
		if got := readInPieces(t, o, pieces...); got != want {
			t.Errorf("%.200q in %d pieces:\n got %.300q\nwant %.300q", text, len(pieces), got, want)
		}
	}
}

func wantMarked(t *testing.T, text string, o Options, want string) {
	t.Helper()
	wantOnAnyFeed(t, text, o, want)
	o.MarkBadRows = true
	r, err := Open(save(t, "t.txt", text), o)
	if got := readMarked(t, r, err); got != want {
		t.Errorf("%.200q in a file:\n got %.300q\nwant %.300q", text, got, want)
	}
}

// inEveryPlace puts one or three bad lines before each of four good ones.
func inEveryPlace(t *testing.T, header, goodRows, bad, marked string, check func(*testing.T, string, Options, string)) {
	t.Helper()
	for place := range 8 {
		text, want, times := header, "", 1+2*(place/4)
		for i := range 4 {
			if i == place%4 {
				text, want = text+strings.Repeat(bad+"\n", times), want+strings.Repeat(" "+marked, times)
			}
			text, want = text+fmt.Sprintf(goodRows+"\n", i), want+fmt.Sprintf(" %d|%[1]d.5", i)
		}
		check(t, text, Options{}, fmt.Sprint(want, " bad=", times))
	}
}

var badLines = map[string]string{
	"9,I/O Timeout": "9|~", "9": "9|~", "9,1,2": "9|~", "a,1,2": "a|~", "connection refused": "connection refused|~",
	"ERROR 42 timeout": "ERROR 42 timeout|~", "9;1": "9;1|~", "\xff\xc0,1": "~|~", "9,\xff": "9|~", "\x00\x00\x009,1": "~|~", "\x00\x00": "~|~",
	`9,"1`: "9|~", `9,"1"2`: "9|~", `9,1"`: "9|~", "a,b,c,d": "a|~",
}

func TestABadLineIsMarkedWhereverItComes(t *testing.T) {
	for bad, marked := range badLines {
		inEveryPlace(t, "id,x\n", "%d,%[1]d.5", bad, marked, wantMarked)
	}
}

func TestABadJSONLineIsMarkedWhereverItComes(t *testing.T) {
	for bad, marked := range map[string]string{
		`{"id":9,"x":`: "~|~", `d":9,"x":1}`: "~|~", `"x":1}`: "~|~", `"open`: "~|~", "restarting": "~|~", "[1,2]": "~|~", "\x00\x00": "~|~",
		"{\"id\":9,\"x\":\"\xff\"}": "~|~", `{"id":9,"x":1}{"id":9,"x":1}`: "~|~",
		`{"id":9,"x":"oops"}`: "9|~", `{"id":9,"x":[1]}`: "9|~", `{"x":1,"x":2,"id":9}`: "9|~",
	} {
		inEveryPlace(t, "", `{"id":%d,"x":%[1]d.5}`, bad, marked, wantMarked)
	}
}

func TestAFeedsKeysAndTypesAreSettledByTwoObjectsThatAgree(t *testing.T) {
	const rows = `{"id":1,"x":1}` + "\n" + `{"id":2,"x":2}` + "\n"
	wantOnAnyFeed(t, rows+`{"new":0,"id":3,"x":3}`+"\n"+`{"id":"four","x":4}`+"\n"+`{"id":5,"x":true}`+"\n"+rows, Options{}, " 1|1 2|2 3|~ ~|~ 5|~ 1|1 2|2 bad=3")
	wantMarked(t, `{"id":0}`+"\n"+rows, Options{}, " 0|~ 1|1 2|2 bad=0")
}

func TestTheMajoritySaysHowAColumnIsSpelt(t *testing.T) {
	for text, want := range map[string]string{
		"id,x\na,1970-01-02\nb,1\nc,2\nd,3\n":                      " a|~ b|1 c|2 d|3 bad=1",
		"id,x\n1,true\nb,1\nc,2\n":                                 " 1|~ b|1 c|2 bad=1",
		"id,x\na,1\nb,1970-01-02\nc,2\nd,3\n":                      " a|1 b|~ c|2 d|3 bad=1",
		"id,x\na,1970-01-02\nb,7\nc,1970-01-03\nd,1970-01-01\n":    " a|86400 b|~ c|172800 d|0 bad=1",
		"id,x\na,oops\nb,1970-01-02\nc,1970-01-03\n":               " a|~ b|86400 c|172800 bad=1",
		"id,x\na,\"1,5\"\nb,1.5\nc,2.125\n":                        " a|~ b|1.5 c|2.125 bad=1",
		"id,x\na,\"1,5\"\nb,\"2,5\"\nc,3\n":                        " a|1.5 b|2.5 c|3 bad=0",
		"id;x\na;1\nb;2\nc;3\nd;4\ne;1,5\nf;2.5\ng;3,5\nh;4,125\n": " a|1 b|2 c|3 d|4 e|1.5 f|~ g|3.5 h|4.125 bad=1",
	} {
		wantMarked(t, text, Options{}, want)
	}
}

func TestMarkingKeepsWhatIsUnusualButSound(t *testing.T) {
	for text, want := range map[string]string{
		"id,x\n\"two\nlines, or \"\"more\"\"\",1\nb,2\n":   " two\nlines, or \"more\"|1 b|2 bad=0",
		"id,x\r\n\"a,1\r\nb,2\r\n\"c\",3\r\nd\",4\r\n":     " \"a|~ b|2 c|3 d\"|4 bad=1",
		"id,x\ra,\"1\r\"b\",2\rc,\"3":                      " a|~ b|2 c|~ bad=2",
		"Plant export\n\nid,x\na,1\noops\nb,2\n":           " a|1 oops|~ b|2 bad=1",
		"# made today\nid,x\na,1\n# a pause\nb,2\nsum,3\n": " a|1 b|2 bad=0",
		"id,x\na,1\nsum,2\nb,3\n":                          " a|1 sum|2 b|3 bad=0",
		"id,400\na,1\nid,400\nb,2\n":                       " a|1 b|2 bad=0",
		"7\n1,2.5\n3,4.5\n5,6.5\n":                         " 7|~ 1|2.5 3|4.5 5|6.5 bad=1",
		"id x\na\nb 2\nc 3 4\nd 5\n":                       " a|~ b|2 c|~ d|5 bad=2",
	} {
		wantMarked(t, text, Options{}, want)
	}
	wantMarked(t, "1,\"2\n\xff,4\n5,6\n7,8\n", Options{Header: "no"}, " 1|~ ~|~ 5|6 7|8 bad=2")
}

func TestAnOutageAtTheStartDoesNotHideTheHeader(t *testing.T) {
	for _, bad := range []string{"9", "ERROR 42 timeout", "connection refused"} {
		text, o := "id,x\n"+strings.Repeat(bad+"\n", 300)+"a,1\n", Options{MarkBadRows: true}
		want := strings.Repeat(" "+bad+"|~", 300) + " a|1 bad=300"
		wantText(t, readInPieces(t, o, text), want)
		r, err := Open(save(t, "t.csv", text), o)
		wantText(t, readMarked(t, r, err), want)
	}
}

func TestALineTooLongToHoldIsMarked(t *testing.T) {
	text, o := "id,x\na,1\n"+strings.Repeat("\x00", maxRowBytes+readBytes)+"\n"+strings.Repeat(",", maxColumns)+"\nb,2\n", Options{MarkBadRows: true}
	r, err := Open(save(t, "t.csv", text), o)
	wantText(t, readMarked(t, r, err), " a|1 ~|~ ~|~ b|2 bad=2")
	wantText(t, readInPieces(t, o, text), " a|1 ~|~ ~|~ b|2 bad=2")
}

func TestAGoodRowNeverWaitsForABadOne(t *testing.T) {
	for bad, marked := range badLines {
		synctest.Test(t, func(t *testing.T) {
			from, to := io.Pipe()
			defer to.Close()
			go fmt.Fprintf(to, "id,x\n%s\na,1\n%[1]s\nb,2\n", bad)
			r, err := openFeed(from, Options{MarkBadRows: true})
			must(t, err)
			defer r.Close()
			selectQueries(r)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			b, err := r.Next(ctx, 10)
			must(t, err)
			wantText(t, show(b), fmt.Sprintf(" %s a|1 %[1]s b|2", marked))
		})
	}
}

// A restarted feed has all that it had before, and more, at once.
func TestMarkingDoesNotDependOnHowAFeedArrives(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	parts := []string{"a", "1", "2.5", "1,234", `"3,5"`, "true", "2024-01-31", `"`, `""`, "", "", "sum", "# c", "no go", "\xff", "\r", `\"`, `{"id":1,"x":2}`}
	for range 400 {
		delimiter, o := string(",; "[rng.IntN(3)]), Options{MarkBadRows: true}
		text := "id" + delimiter + "x\n"
		for range rng.IntN(14) {
			cells := make([]string, []int{1, 2, 2, 2, 2, 3}[rng.IntN(6)])
			for i := range cells {
				cells[i] = parts[rng.IntN(1+rng.IntN(len(parts)))]
			}
			text += strings.Join(cells, delimiter) + "\n"
		}
		if whole, slow := readInPieces(t, o, text), readInPieces(t, o, strings.Split(text, "")...); whole != slow {
			t.Fatalf("%q:\nat once %q\n slowly %q", text, whole, slow)
		}
	}
}

func TestTextCellsOfTypedFilesAreMarked(t *testing.T) {
	b := batchOf(t, codec.Ints("id", []int64{1, 2, 3}, nil), codec.Strings("x", []string{"oops", "2", "3"}, nil), codec.Floats("y", []float64{4, 5, 6}))
	for _, format := range []Format{Arrow, Parquet} {
		r := open(t, save(t, "t", written(t, format, WriteOptions{}, b)), Options{MarkBadRows: true})
		r.Select([]Field{{Column: 0, Name: "id"}, {Column: 2, Name: "y", Number: true}, {Column: 1, Name: "x", Number: true}, {Column: 2, Name: "kept"}})
		got, err := showRest(t, r, 2)
		must(t, err)
		wantText(t, fmt.Sprint(got, " ", r.badRowLog.count), " 1|~|~|4 2|5|2|5 3|6|3|6 1")
	}
}

func TestANegativeWeightIsMarkedUnlessItMeansMissing(t *testing.T) {
	var warnings []string
	r := open(t, save(t, "t.csv", "x,w\n1,1\n2,-999\n3,-1\n4,0\n"), Options{MarkBadRows: true, Missing: []string{"-999.0"}, Warn: func(text string) { warnings = append(warnings, text) }})
	r.Select([]Field{{Column: 0, Name: "x", Number: true}, {Column: 1, Name: "w", Number: true, Weight: true}})
	got, err := showRest(t, r, 2)
	must(t, err)
	wantText(t, got, " 1|1 2|~ ~|~ 4|0")
	if len(warnings) != 1 || !strings.Contains(warnings[0], `row 3, column "w"`) {
		t.Errorf("got the warnings %q", warnings)
	}
}

func TestErrorsPointToMarkingWhereItHelps(t *testing.T) {
	for text, helps := range map[string]bool{
		"id,x\na,1\nb,oops\n": true, "id,x\n1,1\n2\n3,3\n": true, "id,x\na,1\nb,\"2\n": true, "{\"x\":1}\n{\n": true,
		"x,x\n1,2\n": false, "#1.2\n1\t1\nName\tAbout\ts\ng\tg\toops\n": false,
	} {
		if _, err := showFile(t, save(t, "t.txt", text), Options{}); err == nil || strings.Contains(setting.WithFlags(err), "--bad-rows mark") != helps {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestWarningsThinOutButAccountForEveryRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var warnings []string
		m := &badRowLog{warn: func(text string) { warnings = append(warnings, text) }}
		said := func() (count, rows int) {
			m.mu.Lock()
			defer m.mu.Unlock()
			for _, text := range warnings {
				n := 1
				_, _ = fmt.Sscanf(text, "marked %d more", &n)
				rows += n
			}
			return len(warnings), rows
		}
		const day = 24 * 60 * 60
		for range day {
			m.add(errors.New("a cause"))
			time.Sleep(time.Second)
		}
		time.Sleep(3 * time.Hour)
		count, rows := said()
		if count < 24 || count > 50 || rows != day {
			t.Errorf("a day of bad rows gave %d warnings about %d rows", count, rows)
		}
		m.add(errors.New("a later cause"))
		m.finish("feed")
		wantText(t, strings.Join(warnings[count:], "\n"), "marked a bad row: a later cause\nfeed: bad rows marked in all: 86401")
	})
}

func TestAFeedFollowsAHeaderInAnotherOrder(t *testing.T) {
	wantMarked(t, "id,x\na,1\nX,ID\n2,b\nid,x\nc,3\n", Options{}, " a|1 b|2 c|3 bad=0")
}
