//go:build unix

package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// rotationRig feeds a sink numbered rows, and rotates its file.
type rotationRig struct {
	*rig
	out, line string
	sink      *process
	sent      int
	rotated   []string
}

func newRotationRig(t *testing.T, out, flags string) *rotationRig {
	t.Parallel()
	r := &rotationRig{rig: newRig(t), out: out, line: "sink --model line --out " + out + " " + flags}
	r.serve("--sync-every 1m")
	r.pushLine("")
	return r
}

func (r *rotationRig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rotationRig) startSink() { r.sink = r.start(r.line) }

func (r *rotationRig) signal(s syscall.Signal) { r.must(r.sink.Process.Signal(s)) }

func (r *rotationRig) stopSink() {
	r.signal(syscall.SIGTERM)
	r.expect(r.sink, 0, "")
}

// pause returns once the sink stands still.
func (r *rotationRig) pause() {
	r.signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	_, _ = syscall.Wait4(r.sink.Process.Pid, &status, syscall.WUNTRACED, nil)
}

func (r *rotationRig) queries(n int) (text string) {
	for range n {
		text += fmt.Sprintf("r%d,1\n", r.sent)
		r.sent++
	}
	return text
}

// send returns when the sink has written three more rows.
func (r *rotationRig) send() {
	r.Helper()
	r.write("q.csv", "id,x\n"+r.queries(3))
	r.run("ingest --model line q.csv")
	r.awaitText(fmt.Sprint("r", r.sent-1))
}

func (r *rotationRig) awaitText(text string) {
	r.Helper()
	eventually(r, r.out+" has "+text, func() bool {
		if r.sink.exited() {
			r.Fatalf("the sink ended:\n%s", &r.sink.stderr)
		}
		return strings.Contains(r.read(r.out), text)
	})
}

func (r *rotationRig) nextName() string {
	r.rotated = append(r.rotated, fmt.Sprint(r.out, ".", len(r.rotated)+1))
	return r.rotated[len(r.rotated)-1]
}

func (r *rotationRig) rename() { r.must(os.Rename(r.path(r.out), r.path(r.nextName()))) }

func (r *rotationRig) renameAndCreate() {
	r.rename()
	file, err := os.OpenFile(r.path(r.out), os.O_CREATE, 0o666)
	r.must(err)
	r.must(file.Close())
}

func (r *rotationRig) renameAndCompress() {
	r.rename()
	name := &r.rotated[len(r.rotated)-1]
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(w, r.read(*name))
	r.must(w.Close())
	r.write(*name+".gz", zipped.String())
	r.must(os.Remove(r.path(*name)))
	*name += ".gz"
}

func (r *rotationRig) copyOut()  { r.write(r.nextName(), r.read(r.out)) }
func (r *rotationRig) truncate() { r.must(os.Truncate(r.path(r.out), 0)) }

func (r *rotationRig) copyAndTruncate() {
	r.copyOut()
	r.truncate()
}

func (r *rotationRig) ways() []func() {
	return []func(){r.rename, r.renameAndCreate, r.renameAndCompress, r.copyAndTruncate}
}

// check wants one header in each file, and every row from first on once.
func (r *rotationRig) check(first int) {
	r.Helper()
	header, row := "id,prediction,status\n", "r%d,3,ok\n"
	switch filepath.Ext(r.out) {
	case ".tsv":
		header, row = strings.ReplaceAll(header, ",", "\t"), strings.ReplaceAll(row, ",", "\t")
	case ".jsonl":
		header, row = "", `{"id":"r%d","prediction":3,"status":"ok"}`+"\n"
	}
	for _, name := range append(r.rotated, r.out) {
		text := r.read(name)
		if strings.HasSuffix(name, ".gz") {
			zipped, err := gzip.NewReader(strings.NewReader(text))
			r.must(err)
			plain, _ := io.ReadAll(zipped)
			text = string(plain)
		}
		rows, ok := strings.CutPrefix(text, header)
		if !ok && text != "" {
			r.Fatalf("%s has no header: %.80q", name, text)
		}
		for line := range strings.Lines(rows) {
			if want := fmt.Sprintf(row, first); line != want {
				r.Fatalf("%s has %.80q in place of %q\n%s", name, line, want, &r.sink.stderr)
			}
			first++
		}
	}
	if first != r.sent {
		r.Fatalf("the files end at row %d of %d", first, r.sent)
	}
}

func TestARunningSinkFollowsEveryRotation(t *testing.T) {
	for _, out := range []string{"out.csv", "out.tsv", "out.jsonl"} {
		t.Run(out, func(t *testing.T) {
			r := newRotationRig(t, out, "")
			r.startSink()
			r.send()
			for _, rotate := range r.ways() {
				rotate()
				r.send()
			}
			r.check(0)
		})
	}
}

func TestAnIdleSinkStartsTheNewFile(t *testing.T) {
	r := newRotationRig(t, "out.csv", "")
	r.startSink()
	r.send()
	r.must(os.Chmod(r.path(r.out), 0o600))
	for _, rotate := range []func(){r.copyAndTruncate, r.rename} {
		rotate()
		r.awaitText("id,")
	}
	r.check(0)
	if info, err := os.Stat(r.path(r.out)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the new file is less private than the old: %v, %v", info, err)
	}
}

func TestASinkFollowsRotationsMadeWhileItWasDown(t *testing.T) {
	r := newRotationRig(t, "out.csv", "")
	r.startSink()
	r.send()
	for _, stop := range []func(){r.stopSink, func() { r.sink.kill() }} {
		for _, rotate := range r.ways() {
			stop()
			rotate()
			r.startSink()
			r.send()
		}
	}
	r.check(0)
}

func TestRowsBetweenTheCopyAndTheTruncationAreKept(t *testing.T) {
	r := newRotationRig(t, "out.csv", "")
	r.startSink()
	r.send()
	r.copyOut()
	r.send()
	r.truncate()
	r.send()
	r.copyOut()
	r.send()
	r.sink.kill()
	r.truncate()
	r.startSink()
	r.send()
	r.check(0)
}

func TestADeletedFileGetsASuccessor(t *testing.T) {
	r := newRotationRig(t, "out.csv", "")
	r.startSink()
	r.send()
	r.stopSink()
	r.must(os.Remove(r.path(r.out)))
	r.startSink()
	r.send()
	r.awaitLog(r.sink, "no rotated file beside it")
	r.check(3)

	// The header shows that the sink is past its last write.
	r.rename()
	r.awaitText("id,")
	r.must(os.Remove(r.path(r.out)))
	r.send()
	r.check(3)
}

func TestSIGHUPEndsOnlyASinkOnStandardOutput(t *testing.T) {
	r := newRotationRig(t, "out.csv", "")
	r.startSink()
	r.send()
	r.signal(syscall.SIGHUP)
	r.send()
	r.rename()
	r.signal(syscall.SIGHUP)
	r.awaitText("id,")
	r.signal(syscall.SIGHUP)
	r.send()
	r.check(0)

	if signal.Ignored(syscall.SIGHUP) {
		t.Skip("under nohup, every process ignores it")
	}
	r.sink = r.start("sink --model line --name screen")
	eventually(t, "rows are printed", func() bool { return r.sink.stdout.String() != "" })
	r.signal(syscall.SIGHUP)
	r.expect(r.sink, -1, "")
}

func TestASinkWritesThroughALinkToARotatedFile(t *testing.T) {
	r := newRotationRig(t, "link.csv", "")
	r.must(os.Mkdir(r.path("logs"), 0o777))
	r.must(os.Symlink("logs/real.csv", r.path(r.out)))
	r.out = "logs/real.csv"
	r.startSink()
	r.send()
	r.rename()
	r.send()
	r.copyOut()
	r.send()
	r.truncate()
	r.send()
	r.check(0)
}

func TestAForeignFileIsLeftAlone(t *testing.T) {
	r := newRotationRig(t, "out.csv", "")
	r.startSink()
	r.send()
	r.pause()
	r.rename()
	for i, foreign := range []string{"mine\n", "id,prediction,status\n" + strings.Repeat("mine,1,ok\n", 50)} {
		if r.write(r.out, foreign); i == 0 {
			r.signal(syscall.SIGCONT)
		} else {
			r.startSink()
		}
		if r.expect(r.sink, 1, "did not write"); r.read(r.out) != foreign {
			t.Fatalf("the file was changed to %q", r.read(r.out))
		}
	}
	r.must(os.Remove(r.path(r.out)))
	r.startSink()
	r.send()
	r.check(0)
}

func TestAFileMovesWithItsCheckpoint(t *testing.T) {
	r := newRotationRig(t, "old/out.csv", "")
	r.must(os.Mkdir(r.path("old"), 0o777))
	r.startSink()
	r.send()
	r.rename()
	r.send()
	r.sink.kill()
	r.must(os.CopyFS(r.path("new"), os.DirFS(r.path("old"))))
	r.out, r.line = "new/out.csv", "sink --model line --out new/out.csv"
	r.startSink()
	r.send()
	r.check(0)
}

// feed starts an ingest that sends each row that it is given as a batch.
func (r *rotationRig) feed(flags string) io.WriteCloser {
	cmd := command("ingest", strings.Fields("--model line --batch-rows 1 - "+flags)...)
	rows, err := cmd.StdinPipe()
	r.must(err)
	r.startCommand(cmd)
	_, _ = io.WriteString(rows, "id,x\n")
	return rows
}

func TestANamedJobSaysThatItsFileLacksRows(t *testing.T) {
	r := newRotationRig(t, "out.csv", "--job j")
	rows := r.feed("--job j")
	_, _ = io.WriteString(rows, r.queries(3))
	r.startSink()
	r.awaitText("r2")
	r.signal(syscall.SIGTERM)
	r.expect(r.sink, 130, "")
	_, _ = io.WriteString(rows, r.queries(3))
	r.must(rows.Close())

	text := r.read(r.out)
	r.must(os.Remove(r.path(r.out)))
	r.expect(r.start(r.line), 1, "missing or shorter")
	r.write(r.out, "")
	r.expect(r.start(r.line), 1, "missing or shorter")

	// What a rotated file lacks comes from the journal.
	r.write(r.out, text[:len(text)-4])
	r.rename()
	r.sink = r.expect(r.start(r.line), 0, "lacks the earlier rows")
	r.check(0)

	r.expect(r.start(r.line), 0, "complete already")
	r.copyAndTruncate()
	r.expect(r.start(r.line), 0, "out.csv.2 was complete already")
	r.must(os.Remove(r.path("out.csv.2")))
	r.expect(r.start(r.line), 1, "missing or shorter")
}

func TestRotationsAmidKillsLoseNothing(t *testing.T) {
	r := newRotationRig(t, "out.csv", "")
	rng, rows := rand.New(rand.NewPCG(*seedFlag, 4)), r.feed("")
	r.startSink()
	for range *killsFlag / 2 {
		before := len(r.read(r.out))
		_, _ = io.WriteString(rows, r.queries(40))
		// Looking often catches the sink amid its writes.
		for i := 0; i < 200 && len(r.read(r.out)) <= before+100; i++ {
			time.Sleep(100 * time.Microsecond)
		}
		r.pause()
		if _, err := os.Stat(r.path(r.out)); err == nil {
			r.ways()[rng.IntN(4)]()
		}
		if r.signal(syscall.SIGCONT); rng.IntN(2) == 0 {
			time.Sleep(time.Duration(rng.IntN(2000)) * time.Microsecond)
			if r.sink.kill(); r.sink.ProcessState.Exited() {
				t.Fatalf("the sink ended:\n%s", &r.sink.stderr)
			}
			r.startSink()
		}
	}
	_, _ = io.WriteString(rows, r.queries(1))
	r.awaitText(fmt.Sprint("r", r.sent-1))
	r.check(0)
}
