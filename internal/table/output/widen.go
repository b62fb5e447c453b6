package output

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kernflow/kernflow/internal/base/durable"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/table/message"
)

// A CSV or TSV file gains columns by being replaced with a copy, whose rows end in empty cells.
// That moves every position, so a widening is recorded beside the checkpoint, under the ID that it outdates.
// It takes effect when the copy is renamed.

// largeFileBytes is the size from which a file is widened only once more.
const largeFileBytes = 64 << 20

type widening struct {
	Columns []string `json:"columns"`
	// Copy is the name of the wider file, until it is renamed.
	Copy string `json:"copy"`
	// Saved stands for the last checkpoint.
	Saved textState `json:"saved"`
	// Now is the state after Rows, which follow that checkpoint. They are dropped once the journal has them.
	Now  textState `json:"now,omitzero"`
	Rows []byte    `json:"rows,omitempty"`
}

func (f *Resumable) wideningPath() string { return filepath.Join(f.dir, "widened-"+f.state.Text.ID) }

// widen adds columns after the present ones.
func (f *Resumable) widen(names []string) error {
	if f.file != nil && f.file.sizeAt(f.file.End) > largeFileBytes && !slices.Contains(names, message.ExtraColumn) {
		names = append(names, message.ExtraColumn)
	}
	added := words.SomeOf(names[len(f.state.Columns):])
	if f.file == nil {
		f.to.Log.Warn("the rows have new keys, so a longer header follows; a file or JSON Lines needs none", "keys", added)
		f.text, f.state.Columns = table.NewWriter(f.Stdout, f.state.Format, table.WriteOptions{Verbatim: f.Verbatim}), names
		return nil
	}
	f.to.Log.Info("the rows have new keys, so the file gains columns", "file", f.Path, "keys", added)
	for f.state.Text.ID = f.file.ID; len(f.state.Columns) < len(names); {
		w, err := f.prepareWidening(names)
		if err != nil {
			return withRestartAdvice(err)
		}
		// After a rotation the copy stays, which undoes the widening, and the new file is tried.
		inPlace := f.file.inPlace()
		if inPlace {
			f.file.close()
			if err := os.Rename(w.Copy, linkTarget(f.Path)); err != nil {
				return withRestartAdvice(err)
			}
		}
		if err := f.followWidenings(); err != nil {
			return withRestartAdvice(err)
		}
	}
	if err := f.openText(); err != nil {
		return err
	}
	f.file.ahead = nil // only after a restart do they come again
	return nil
}

// prepareWidening writes the copy and its record.
func (f *Resumable) prepareWidening(names []string) (w widening, err error) {
	t := f.file
	if _, err := t.follow(); err != nil {
		return w, err
	}
	if len(t.ahead) > 0 {
		if err := t.dropRowsAhead(); err != nil {
			return w, err
		}
	}
	_, recent, err := t.journal.read()
	if err != nil {
		return w, err
	}
	target, err := filepath.Abs(linkTarget(f.Path))
	if err != nil {
		return w, err
	}
	w = widening{Columns: names, Copy: filepath.Join(filepath.Dir(target), "."+filepath.Base(target)+".wider"), Now: t.textState}
	if w.Now.Header, err = f.header(names); err != nil {
		return w, err
	}
	delimiter := []byte{','}
	if f.state.Format == table.TSV {
		delimiter[0] = '\t'
	}
	cells := bytes.Repeat(delimiter, len(names)-len(f.state.Columns))
	unsaved := recent.since(t.saved)
	w.Rows = (&padder{cells: cells}).pad(nil, unsaved)
	// Some of the rows after the checkpoint may be in a rotated file. They come again at the new width.
	if rotated := t.Base - t.saved; rotated > 0 {
		w.Now.Base = t.saved + int64(len((&padder{cells: cells}).pad(nil, unsaved[:rotated])))
	}
	if err := t.copyWider(w.Copy, &w.Now, cells); err != nil {
		return w, errors.Join(err, os.RemoveAll(w.Copy))
	}
	w.Saved = w.Now.upTo(w.Now.End - int64(len(w.Rows)))
	return w, f.record(w)
}

// copyWider writes the file with the header of state and further cells, and makes state describe the copy.
func (t *textFile) copyWider(path string, state *textState, cells []byte) error {
	old, err := t.file.Stat()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, old.Mode().Perm())
	if err != nil {
		return err
	}
	defer file.Close()
	keepOwner(file, old)
	out := bufio.NewWriter(file)
	_, _ = out.Write(state.Header) // Flush has the error
	if _, err := io.Copy(&padder{to: out, cells: cells}, io.NewSectionReader(t.file, int64(len(t.Header)), t.End-t.Base)); err != nil {
		return err
	}
	if err := cmp.Or(out.Flush(), file.Sync(), durable.SyncDir(filepath.Dir(path))); err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	state.ID, state.Inode, state.End = rand.Text(), inodeOf(info), state.positionAt(info.Size())
	state.Sent, state.Start = state.End, make([]byte, min(startBytes, state.End-state.Base))
	_, err = file.ReadAt(state.Start, int64(len(state.Header)))
	return err
}

func (f *Resumable) record(w widening) error {
	data, err := json.Marshal(w)
	if err != nil {
		return err
	}
	return WriteFile(f.wideningPath(), data)
}

// followWidenings brings the state up to date with the widenings since its checkpoint, and undoes one that was cut short.
func (f *Resumable) followWidenings() error {
	for {
		var w widening
		data, err := os.ReadFile(f.wideningPath())
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err := cmp.Or(err, json.Unmarshal(data, &w)); err != nil {
			return fmt.Errorf("cannot read %s: %w", f.wideningPath(), err)
		}
		if w.Copy != "" {
			if isRegular(w.Copy) {
				if err := cmp.Or(os.Remove(f.wideningPath()), durable.SyncDir(f.dir)); err != nil {
					return err
				}
				return os.Remove(w.Copy)
			}
			if err := cmp.Or(durable.SyncDir(filepath.Dir(w.Copy)), f.restartJournal(w)); err != nil {
				return err
			}
			if err := f.record(widening{Columns: w.Columns, Saved: w.Saved}); err != nil {
				return err
			}
		}
		f.state.Columns, f.state.Text, f.state.Bytes, f.state.Varying = w.Columns, w.Saved, w.Saved.sizeAt(w.Saved.End), true
	}
}

// forgetWidenings removes the records, if the checkpoint just read is later than them all.
func (f *Resumable) forgetWidenings() {
	if isRegular(f.wideningPath()) {
		return
	}
	names, _ := fs.Glob(os.DirFS(f.dir), "widened-*")
	for _, name := range names {
		_ = os.Remove(filepath.Join(f.dir, name)) // it only takes room
	}
}

func (f *Resumable) restartJournal(w widening) error {
	j := rowJournal{dir: f.dir, mode: 0o600}
	defer j.close()
	if err := j.remove(); err != nil {
		return err
	} else if err := j.open(w.Saved); err != nil {
		return err
	}
	return cmp.Or(j.add(rowsRecord, w.Rows), j.addState(w.Now), j.file.Sync())
}

// padder puts empty cells at the end of each row.
type padder struct {
	to         io.Writer
	cells, buf []byte
	inQuotes   bool
}

func (p *padder) pad(dst, text []byte) []byte {
	for _, c := range text {
		if c == '"' {
			p.inQuotes = !p.inQuotes
		} else if c == '\n' && !p.inQuotes {
			dst = append(dst, p.cells...)
		}
		dst = append(dst, c)
	}
	return dst
}

func (p *padder) Write(text []byte) (int, error) {
	p.buf = p.pad(p.buf[:0], text)
	_, err := p.to.Write(p.buf)
	return len(text), err
}
