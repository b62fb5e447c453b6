package output

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

var rotationSeeds = flag.Int("rotation-seeds", 12, "number of seeds in TestRotatedFilesHoldEveryRowOnce")

var errKilled = errors.New("killed")

// rotationRun drives a textFile as a sink would, amid rotations and kills.
type rotationRun struct {
	*testing.T
	rng         *rand.Rand
	path, state string
	header      string
	batches     []string
	rotated     []string
	// copying says that the last of them is a copy, whose truncation is yet to come.
	copying bool
	story   bytes.Buffer

	file       *textFile
	keep       int64
	checkpoint textState
	// next is the batch to write, and saved the first after the checkpoint.
	next, saved int
}

func newRotationRun(t *testing.T, seed uint64, header string) *rotationRun {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be renamed")
	}
	p := &rotationRun{T: t, rng: rand.New(rand.NewPCG(seed, 1)), state: t.TempDir(), header: header, keep: 2000, checkpoint: textState{ID: "test"}}
	p.path = filepath.Join(t.TempDir(), "out.txt")
	for i := range 60 {
		var batch string
		for j := range 1 + p.rng.IntN(5) {
			if header == "" {
				batch += fmt.Sprintf(`{"id":"\"%d.%d"}`+"\n", i, j)
			} else {
				batch += fmt.Sprintf("\"two\nlines\",%d.%d\n", i, j)
			}
		}
		p.batches = append(p.batches, batch)
	}
	t.Cleanup(func() {
		if p.file != nil {
			p.file.close()
		}
		if t.Failed() {
			t.Log(&p.story)
		}
	})
	return p
}

func (p *rotationRun) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *rotationRun) start(appendTo func(*os.File, []byte) (int, error)) error {
	if p.file != nil {
		p.file.close()
	}
	fmt.Fprintln(&p.story, "start at batch", p.saved)
	p.file, p.next = newTextFile(p.path, p.state, p.checkpoint, slog.New(slog.NewTextHandler(&p.story, nil))), p.saved
	p.file.quoted, p.file.grace, p.file.appendTo = p.header != "", 0, appendTo
	return p.file.open()
}

func (p *rotationRun) write() error {
	if p.next == 0 {
		if err := p.file.setHeader([]byte(p.header)); err != nil {
			return err
		}
	}
	_, err := p.file.Write([]byte(p.batches[p.next]))
	p.next++
	return err
}

func (p *rotationRun) save() error {
	// Rows after a slow copy are kept only while the journal has them.
	p.file.keep = p.keep
	if p.copying {
		p.file.keep = journalBytes
	}
	state, err := p.file.save()
	if err == nil {
		p.checkpoint, p.saved = state, p.next
	}
	return err
}

// rotate renames or copies the file. If slow, rows may come between the copy and the truncation.
func (p *rotationRun) rotate(slow bool) {
	if p.copying {
		fmt.Fprintln(&p.story, "truncate")
		p.must(os.Truncate(p.path, 0))
		p.copying = false
		return
	}
	text, err := os.ReadFile(p.path)
	if err != nil {
		return
	}
	name, way := fmt.Sprint(p.path, ".", len(p.rotated)), p.rng.IntN(4)
	fmt.Fprintf(&p.story, "rotate in way %d to %s: %q\n", way, filepath.Base(name), text)
	if way < 2 {
		p.must(os.Rename(p.path, name))
	} else {
		p.must(os.WriteFile(name, text, 0o666))
	}
	// A copy without rows is told from older files by its age alone, which is too coarse here.
	p.copying = way == 3 && slow && len(text) > len(p.header)
	if way > 0 && !p.copying {
		p.must(os.WriteFile(p.path, nil, 0o666))
	}
	// Part of a row cannot be taken out of a compressed file.
	if p.rng.IntN(3) == 0 && (p.header == "" && bytes.HasSuffix(text, []byte("\n")) || bytes.HasSuffix(text, []byte(".0\n"))) {
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		_, _ = w.Write(text)
		p.must(errors.Join(w.Close(), os.WriteFile(name+".gz", zipped.Bytes(), 0o666), os.Remove(name)))
		name += ".gz"
	}
	p.rotated = append(p.rotated, name)
}

// check wants every file to start with the header, and their rows to be the batches.
func (p *rotationRun) check() {
	p.Helper()
	var got string
	for _, name := range append(p.rotated, p.path) {
		text, err := os.ReadFile(name)
		p.must(err)
		if strings.HasSuffix(name, ".gz") {
			r, err := gzip.NewReader(bytes.NewReader(text))
			p.must(err)
			text, _ = io.ReadAll(r)
		}
		rows, ok := strings.CutPrefix(string(text), p.header)
		got += rows
		if !ok && len(text) > 0 {
			p.Errorf("%s has no header: %q", name, text)
		}
	}
	if want := strings.Join(p.batches[:p.next], ""); got != want {
		n, _, _ := commonPrefix(strings.NewReader(got), []byte(want))
		p.Errorf("from byte %d, got %.80q, want %.80q", n, got[max(n-20, 0):], want[max(n-20, 0):])
	}
}

// troubledAppend rotates just before or after a write, or dies in it.
func (p *rotationRun) troubledAppend(file *os.File, text []byte) (int, error) {
	trouble := p.rng.IntN(25)
	fmt.Fprintf(&p.story, "write %q with trouble %d\n", text, trouble)
	switch trouble {
	case 0:
		p.rotate(false)
	case 1:
		defer p.rotate(false)
	case 2:
		return 0, errKilled
	case 3:
		_, _ = file.Write(text)
		return 0, errKilled
	case 4:
		if rows := bytes.TrimPrefix(text, []byte(p.header)); len(rows) > 0 {
			_, _ = file.Write(text[:len(text)-p.rng.IntN(len(rows))])
			return 0, errKilled
		}
	}
	return file.Write(text)
}

func TestRotatedFilesHoldEveryRowOnce(t *testing.T) {
	for seed := range uint64(*rotationSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			p := newRotationRun(t, seed, []string{"text,id\n", ""}[seed%2])
			for err := errKilled; err != nil || p.next < len(p.batches); {
				switch step := p.rng.IntN(16); {
				case err != nil && !errors.Is(err, errKilled):
					t.Fatal(err)
				case step < 2 || err != nil && step < 6:
					p.rotate(true)
				case err != nil:
					err = p.start(p.troubledAppend)
				case step == 2:
					err = errKilled
				case step == 3:
					_, err = p.file.follow()
				case step < 6:
					err = p.save()
				default:
					err = p.write()
				}
			}
			if p.copying {
				p.rotate(false)
			}
			p.file.appendTo = (*os.File).Write
			p.must(p.save())
			p.check()
		})
	}
}

// killedAhead writes five batches, of which the checkpoint knows two.
func killedAhead(t *testing.T) *rotationRun {
	p := newRotationRun(t, 1, "text,id\n")
	p.must(errors.Join(p.start((*os.File).Write), p.write(), p.write(), p.save(), p.write(), p.write(), p.write()))
	return p
}

func TestOtherResultsAfterARestartReplaceThoseAhead(t *testing.T) {
	p := killedAhead(t)
	p.batches[3] = "other,3\n"
	p.must(errors.Join(p.start((*os.File).Write), p.write(), p.write(), p.save()))
	p.check()
	p.must(errors.Join(p.write(), p.start((*os.File).Write), p.write(), p.write()))
	p.check()
}

func TestAPowerCutMayLeaveAnythingAfterTheCheckpoint(t *testing.T) {
	for _, journalSurvives := range []bool{true, false} {
		p := killedAhead(t)
		p.must(errors.Join(os.Truncate(p.path, p.checkpoint.sizeAt(p.checkpoint.End)+3), os.Truncate(p.path, 5000)))
		if !journalSurvives {
			p.must(os.WriteFile(p.file.journal.newer(), make([]byte, 100), 0o666))
		}
		p.must(errors.Join(p.start((*os.File).Write), p.write(), p.write(), p.write(), p.write()))
		p.check()
	}
}

func TestRowsAheadInAFileMovedElsewhereAreNotRepeated(t *testing.T) {
	p := killedAhead(t)
	p.rotated = []string{filepath.Join(t.TempDir(), "elsewhere")}
	p.must(os.Rename(p.path, p.rotated[0]))
	p.must(errors.Join(p.start((*os.File).Write), p.write(), p.write(), p.write(), p.write()))
	p.check()
}

func TestACopyThatEndsInsideARowIsMended(t *testing.T) {
	p := killedAhead(t)
	text, err := os.ReadFile(p.path)
	p.rotated = []string{p.path + ".1"}
	p.must(errors.Join(err, os.WriteFile(p.rotated[0], text[:bytes.LastIndex(text, []byte("lines"))], 0o666), os.Truncate(p.path, 0)))
	p.must(p.write())
	p.check()
}

func TestTheJournalStaysSmallAndWhatItForgotIsCountedAsLost(t *testing.T) {
	p := newRotationRun(t, 1, "text,id\n")
	p.must(errors.Join(p.start((*os.File).Write), p.write()))
	p.must(os.WriteFile(p.path+".1", []byte(p.header+p.batches[0]), 0o666))
	for p.keep = 1; p.next < 10; {
		p.must(errors.Join(p.write(), p.save()))
	}
	p.must(errors.Join(os.Truncate(p.path, 0), p.save()))
	if text, _ := os.ReadFile(p.path); string(text) != p.header+p.batches[9] || p.file.Lost != int64(len(strings.Join(p.batches[1:9], ""))) {
		t.Errorf("%d bytes are counted as lost, and the file holds %q", p.file.Lost, text)
	}
}
