package ingest

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	ct "github.com/kernflow/kernflow/internal/connector/connectortest"
	"github.com/kernflow/kernflow/internal/service/broker"
)

// queries returns a function that gives the x of each query in the broker, less the batches that workers take for repeats.
func queries(t *testing.T, b *broker.Broker) func() []float64 {
	conn, err := b.Connect()
	ct.Must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	ct.Must(t, err)
	const subject = "kernflow.m.queries.default"
	name, err := js.StreamNameBySubject(t.Context(), subject)
	ct.Must(t, err)
	stream, err := js.Stream(t.Context(), name)
	ct.Must(t, err)
	var xs []float64
	next, seen := uint64(1), map[string]bool{}
	return func() []float64 {
		for {
			msg, err := stream.GetMsg(t.Context(), next, jetstream.WithGetMsgSubject(subject))
			if err != nil {
				return xs
			}
			next = msg.Sequence + 1
			if id := msg.Header.Get("Kernflow-Source") + " " + msg.Header.Get("Kernflow-Batch"); !seen[id] {
				seen[id] = true
				batch, err := codec.Decode(msg.Data)
				ct.Must(t, err)
				column, _ := batch.Column("x")
				values, err := column.Floats()
				ct.Must(t, err)
				xs = append(xs, values...)
			}
		}
	}
}

func TestOnlyNewRowsOfAFileAreSent(t *testing.T) {
	for _, c := range []struct {
		name     string
		versions []string
		want     string
		// unnoted says that the first version goes as an earlier release sent it.
		unnoted bool
	}{
		{"grown twice", []string{"x\n1\n", "x\n1\n2\n3\n", "x\n1\n2\n3\n4\n"}, "[1 2 3 4]", false},
		{"the same, and a shorter one", []string{"x\n1\n", "x\n1\n2\n", "x\n1\n2\n", "x\n1\n"}, "[1 2]", false},
		{"another file", []string{"x\n1\n2\n", "x\n1\n3\n4\n", "x\n1\n2\n5\n"}, "[1 2 1 3 4 5]", false},
		{"no last line end", []string{"x\r\n1\r\n2", "x\r\n1\r\n2\r\n3"}, "[1 2 3]", false},
		{"cut short", []string{"id,x\na,1\nb,2", "id,x\na,1\nb,25\nc,3\n"}, "[1 2 25 3]", false},
		{"a bad cell", []string{"id,x\na,1\nb,I/O Timeout\n", "id,x\na,1\nb,I/O Timeout\nc,3\n"}, "[1 NaN 3]", false},
		{"units", []string{"y,x\ns,m\n1,1\n2,2\n", "y,x\ns,m\n1,1\n2,2\n3,3\n"}, "[1 2 3]", false},
		{"JSON Lines", []string{"{\"x\":1}\n", "{\"x\":1}\n{\"x\":2}\n"}, "[1 2]", false},
		{"JSON array", []string{`[{"x":1},{"x":2}]`, `[{"x":1},{"x":2},{"x":3.5}]`, `[{"x":1},{"x":4}]`}, "[1 2 3.5 1 4]", false},
		{"unnoted", []string{"x\n1\n2\n", "x\n1\n2\n", "x\n1\n2\n3\n"}, "[1 2 3]", true},
		{"unnoted and cut short", []string{"id,x\na,1\nb,2", "id,x\na,1\nb,25\nc,3\n"}, "[1 2 25 3]", true},
		{"unnoted JSON array", []string{`[{"x":1}]`, `[{"x":1}]`}, "[1]", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			in, b, _ := start(t)
			for i, text := range c.versions {
				run := in
				run.Input = fileOf(t, text)
				var err error
				if c.unnoted && i == 0 {
					run.Immutable = true
					run.Source, err = run.Input.Digest(t.Context())
					ct.Must(t, err)
				}
				_, err = run.Run(t.Context(), feedback.Discard)
				ct.Must(t, err)
			}
			ct.Same(t, fmt.Sprint(queries(t, b)()), c.want)
		})
	}
}

func TestAFileThatStoppedAtAHalfWrittenLineCarriesOn(t *testing.T) {
	in, b, _ := start(t)
	in.Input = fileOf(t, "id,x,y\na,1,1\nb,2,2\nc,3e")
	in.Input.Options.StopAtBadRows = true
	if _, err := in.Run(t.Context(), feedback.Discard); err == nil {
		t.Fatal("it did not stop")
	}
	ct.Must(t, os.WriteFile(in.Input.Path, []byte("id,x,y\na,1,1\nb,2,2\nc,3e0,3\n"), 0o600))
	_, err := in.Run(t.Context(), feedback.Discard)
	ct.Must(t, err)
	ct.Same(t, fmt.Sprint(queries(t, b)()), "[1 2 3]")
}

func TestAPlainIngestCarriesOnAfterAFollower(t *testing.T) {
	in, b, _ := start(t)
	in.Input = fileOf(t, "id,x\na,1\n")
	got, follower := queries(t, b), in
	follower.Follow = true
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { _, err := follower.Run(ctx, feedback.Discard); ended <- err }()
	ct.Eventually(t, "the row is sent", func() bool { return len(got()) == 1 })
	stop()
	ct.Must(t, <-ended)
	for _, more := range []string{"b,2\nc,3", "5\n", ""} {
		(&logger{t: t, path: in.Input.Path}).write(more)
		_, err := in.Run(t.Context(), feedback.Discard)
		ct.Must(t, err)
	}
	ct.Same(t, fmt.Sprint(got()), "[1 2 35]")
}

// logger writes the rows 0, 1, 2, ... to a log, and rotates it as logrotate does.
type logger struct {
	t             *testing.T
	random        *rand.Rand
	path          string
	rows, rotated int
	swapped       bool
}

func (l *logger) write(text string) {
	file, err := os.OpenFile(l.path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	ct.Must(l.t, err)
	defer file.Close()
	_, err = file.WriteString(text)
	ct.Must(l.t, err)
}

// add writes some rows, and calls between in the middle of them.
func (l *logger) add(between func()) {
	var text strings.Builder
	for range 1 + l.random.IntN([]int{3, 3000}[l.random.IntN(2)]) {
		fmt.Fprintf(&text, map[bool]string{false: "r%d,%[1]d\n", true: "%d,r%[1]d\n"}[l.swapped], l.rows)
		l.rows++
	}
	cut := l.random.IntN(text.Len())
	l.write(text.String()[:cut])
	between()
	l.write(text.String()[cut:])
}

func (l *logger) rotate() {
	numbered := func(n int) string { return fmt.Sprint(l.path, ".", n) }
	for n := l.rotated; n > 1; n-- {
		ct.Must(l.t, os.Rename(numbered(n)+".gz", numbered(n+1)+".gz"))
	}
	if l.rotated++; l.rotated > 1 {
		text, err := os.ReadFile(numbered(1))
		ct.Must(l.t, err)
		info, err := os.Stat(numbered(1))
		ct.Must(l.t, err)
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err = packer.Write(text)
		ct.Must(l.t, err)
		ct.Must(l.t, packer.Close())
		ct.Must(l.t, os.Rename(numbered(1), numbered(2)))
		ct.Must(l.t, os.WriteFile(numbered(2)+".gz", packed.Bytes(), 0o600))
		ct.Must(l.t, os.Chtimes(numbered(2)+".gz", info.ModTime(), info.ModTime()))
		ct.Must(l.t, os.Remove(numbered(2)))
	}
	if l.random.IntN(2) == 0 {
		ct.Must(l.t, os.Rename(l.path, numbered(1)))
	} else {
		text, err := os.ReadFile(l.path)
		ct.Must(l.t, err)
		ct.Must(l.t, os.WriteFile(numbered(1), text, 0o600))
		ct.Must(l.t, os.Truncate(l.path, 0))
	}
	if l.random.IntN(3) > 0 {
		l.swapped = l.random.IntN(2) == 0
		l.write(map[bool]string{false: "id,x\n", true: "x,id\n"}[l.swapped])
	}
}

// Ending the context stands for a kill: a follower saves nothing as it stops.
func TestFollowSendsEachRowOnceThroughRotationsAndKills(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			in, b, _ := start(t)
			random, got := rand.New(rand.NewPCG(seed, 1)), queries(t, b)
			log := &logger{t: t, random: random, path: filepath.Join(t.TempDir(), "log.csv")}
			in.Input.Path, in.BatchRows = log.path, 300
			dawdle := func() { time.Sleep(time.Duration(random.IntN(3)*random.IntN(60)) * time.Millisecond) }
			follow := func() (kill func()) {
				ctx, cancel := context.WithCancel(t.Context())
				ended, in := make(chan error), in
				in.Follow = true
				go func() { _, err := in.Run(ctx, feedback.Discard); ended <- err }()
				return func() {
					cancel()
					if err := <-ended; err != nil && !strings.Contains(err.Error(), context.Canceled.Error()) {
						t.Fatal(err)
					}
				}
			}
			catchUp := func() {
				for range 3000 {
					if len(got()) >= log.rows {
						break
					}
					time.Sleep(10 * time.Millisecond)
				}
			}
			kill := func() {}
			if seed%2 == 0 { // before the file exists
				kill = follow()
				dawdle()
			}
			log.write("id,x\n")
			log.add(dawdle)
			if seed%2 == 1 { // after a plain ingest
				_, err := in.Run(t.Context(), feedback.Discard)
				ct.Must(t, err)
				kill = follow()
				log.add(dawdle)
			}
			catchUp()
			for range 12 {
				down := random.IntN(2) == 0
				if down {
					kill()
				}
				for range random.IntN(3) {
					log.rotate()
					log.add(dawdle)
				}
				log.add(dawdle)
				if down {
					kill = follow()
				}
				dawdle()
			}
			catchUp()
			kill()
			xs := slices.Clone(got())
			for i, x := range xs {
				if x != float64(i) {
					t.Fatalf("row %d is %v", i, x)
				}
			}
			if len(xs) != log.rows {
				t.Errorf("%d rows arrived, of %d", len(xs), log.rows)
			}
		})
	}
}
