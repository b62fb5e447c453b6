package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/durable"
	"github.com/kernflow/kernflow/internal/table"
)

// sinkFile is a sink's output, which a restart carries on from its checkpoint.
// Text grows in place. Other formats cannot, so their batches gather in the
// state folder, each after its length, and become the output at the job's end.
type sinkFile struct {
	sinkState
	cmd    *sinkCmd
	env    *env
	dir    string
	format table.Format

	// text writes to rows, or to standard output if that is nil.
	text *table.Writer
	rows *textFile
	// headed says that rows knows its header.
	headed bool
	// growing holds the gathered batches, until they are spent.
	growing *os.File
}

func (c *sinkCmd) newSinkFile(e *env) (*sinkFile, error) {
	format, err := c.format()
	if err != nil {
		return nil, err
	}
	if c.Job == flow.DefaultJob && !format.Appendable() {
		return nil, usagef("%s is written when a job ends, and the default job never does; name a --job, or write text", format)
	}
	folder, err := filepath.Abs(filepath.Dir(c.Out))
	if err != nil {
		return nil, err
	}
	if !c.toStdout() {
		// It asks for the file to be opened again, which every write and idle moment sees to.
		signal.Ignore(syscall.SIGHUP)
	}
	dir, err := c.stateDir()
	f := &sinkFile{cmd: c, env: e, dir: dir, format: format}
	f.sinkState = sinkState{Out: filepath.Base(c.Out), Format: string(format), Folder: folder, Tally: &tally{}}
	return f, err
}

func (f *sinkFile) gathered() string { return filepath.Join(f.dir, "batches") }

// finished marks that the output is complete, and names it.
func (f *sinkFile) finished() string { return filepath.Join(f.dir, "finished") }

func (f *sinkFile) restore(saved json.RawMessage) error {
	fresh, now := saved == nil, f.sinkState
	if !fresh {
		if err := json.Unmarshal(saved, &f.sinkState); err != nil {
			return fmt.Errorf("the checkpoint in %s is damaged: %w", f.dir, err)
		}
	}
	made, _ := os.ReadFile(f.finished())
	finished := isRegular(f.finished())
	moving := f.Out != now.Out || f.Format != now.Format
	if fresh || moving {
		if info, err := os.Stat(f.cmd.Out); err == nil && !f.cmd.toStdout() && info.Size() > 0 && string(made) != now.Out && !f.cmd.Overwrite {
			return fmt.Errorf("%s exists, and this sink has no checkpoint for it; choose another --out, or give --overwrite", f.cmd.Out)
		}
	}
	var err error
	switch _, missing := os.Stat(f.cmd.Out); {
	case moving && finished:
		return fmt.Errorf("the job in %s is finished, in %s; use another --state to collect it again", f.dir, f.Out)
	case moving:
		err = f.moveOn(now)
	case fresh:
		if string(made) == now.Out && missing == nil {
			f.env.notice("replacing %s, which holds the results of a job that was removed", f.cmd.Out)
		}
		err = os.RemoveAll(f.finished())
	case finished && f.textInFile():
		return f.checkFinishedText()
	case finished && missing == nil:
		f.noticeComplete(f.cmd.Out)
		return nil
	}
	if f.Folder = now.Folder; err != nil {
		return err
	}
	if f.textInFile() {
		return f.openText()
	}
	return f.open()
}

func (f *sinkFile) textInFile() bool { return f.format.Appendable() && !f.cmd.toStdout() }

func (f *sinkFile) noticeComplete(path string) {
	f.env.notice("%s was complete already, and is unchanged; to compute it again, use another --job or `kernflow job rm`", path)
}

// checkFinishedText makes sure that a finished job's rows are still somewhere.
func (f *sinkFile) checkFinishedText() error {
	if info, err := os.Stat(f.cmd.Out); err == nil && info.Size() >= f.Bytes {
		f.noticeComplete(f.cmd.Out)
		return nil
	}
	t, err := f.textAt(f.cmd.Out)
	if err != nil {
		return err
	}
	if found, ok := t.findRotated(recentRows{from: t.End}); ok && found.reach == t.End {
		f.noticeComplete(found.path)
		return nil
	}
	return fmt.Errorf("%s was complete, but is now missing or shorter than its checkpoint says; put it back, or delete %s to collect the job again", f.cmd.Out, f.dir)
}

// textAt describes the text file that the checkpoint knows, and does not open it.
func (f *sinkFile) textAt(path string) (*textFile, error) {
	state := f.Text
	if state.ID == "" { // a new output, or a checkpoint of an earlier release
		header, err := f.header()
		if err != nil {
			return nil, err
		}
		end := max(f.Bytes-int64(len(header)), 0)
		state = textState{ID: rand.Text(), Header: header, Sent: end, End: end}
	}
	t := newTextFile(path, f.dir, state, f.env.log)
	t.quoted, t.whole = table.Format(f.Format) != table.JSONL, f.cmd.Job != flow.DefaultJob
	return t, nil
}

// header is the first line of a text file, or nil if it has none or the columns are not yet known.
func (f *sinkFile) header() ([]byte, error) {
	if f.Columns == nil {
		return nil, nil
	}
	var columns []codec.Column
	for _, name := range f.Columns {
		columns = append(columns, codec.Strings(name, nil, nil))
	}
	empty, err := codec.NewBatch(columns...)
	if err != nil {
		return nil, err
	}
	var header bytes.Buffer
	err = table.NewWriter(&header, table.Format(f.Format), table.WriteOptions{Verbatim: f.cmd.Verbatim}).Write(empty)
	return header.Bytes(), err
}

func (f *sinkFile) openText() (err error) {
	// restore has made sure that a new output may be replaced.
	if f.Text.ID == "" && f.Bytes == 0 && isRegular(f.cmd.Out) {
		if err := os.Truncate(f.cmd.Out, 0); err != nil {
			return err
		}
	}
	if f.rows, err = f.textAt(f.cmd.Out); err != nil {
		return err
	}
	f.text, f.headed = table.NewWriter(f.rows, f.format, table.WriteOptions{Verbatim: f.cmd.Verbatim, OmitHeader: true}), f.Columns != nil
	return f.rows.open()
}

// moveOn carries on in a new output, which is the way past a change of columns.
func (f *sinkFile) moveOn(now sinkState) error {
	old := outFlags{Out: filepath.Join(f.Folder, f.Out), Format: f.Format}
	if f.Out == "." || f.Out == "-" {
		old.Out = ""
	}
	// A file shorter than its checkpoint was dealt with by a start that was cut short.
	if table.Format(f.Format).Appendable() {
		if t, err := f.textAt(old.Out); err != nil {
			return err
		} else if err := t.leave(); err != nil {
			return err
		}
	} else if info, err := os.Stat(f.gathered()); err == nil && info.Size() >= f.Bytes {
		if err := f.convert(old); err != nil {
			return err
		}
	}
	f.env.notice("the first %s went to %s; carrying on in %s", plural(f.Tally.Rows, "row"), f.Out, now.Out)
	f.Out, f.Format, f.Bytes, f.Columns, f.Text = now.Out, now.Format, 0, nil, textState{}
	return nil
}

// open prepares standard output for text, or else the gathered batches.
func (f *sinkFile) open() (err error) {
	if f.format.Appendable() {
		f.text, f.Columns = table.NewWriter(f.env.stdout, f.format, table.WriteOptions{Verbatim: f.cmd.Verbatim}), nil
		return nil
	}
	path := f.gathered()
	if info, err := os.Stat(path); f.Bytes > 0 && (err != nil || info.Size() < f.Bytes) {
		return fmt.Errorf("%s is missing or shorter than its checkpoint says; put it back, or delete %s to collect the job again", f.cmd.Out, f.dir)
	}
	if f.growing, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return err
	}
	if err := f.growing.Truncate(f.Bytes); err != nil {
		return err
	}
	if _, err := f.growing.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(path))
}

func (f *sinkFile) write(rows *codec.Batch) error {
	if f.rows != nil {
		return f.writeText(rows)
	} else if f.text != nil {
		return resumable(f.text.Write(rows))
	}
	data, err := codec.Encode(rows)
	if err != nil {
		return err
	}
	_, err = f.growing.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(data))), data...))
	return resumable(err)
}

func (f *sinkFile) writeText(rows *codec.Batch) error {
	if !f.headed {
		header, err := f.header()
		if err != nil {
			return err
		}
		if err := f.rows.setHeader(header); err != nil {
			return err
		}
		f.headed = true
	}
	return f.text.Write(rows)
}

// idle gives a rotated file its successor without waiting for a row.
func (f *sinkFile) idle() (changed bool, err error) {
	if f.rows == nil {
		return false, nil
	}
	return f.rows.follow()
}

func resumable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; nothing is lost, so start the sink again once it can write", err)
}

func (f *sinkFile) save() (_ json.RawMessage, err error) {
	if f.rows != nil {
		if f.Text, err = f.rows.save(); err != nil {
			return nil, err
		}
		f.Bytes = f.Text.sizeAt(f.Text.End)
	} else if f.growing != nil {
		if f.Bytes, err = f.growing.Seek(0, io.SeekCurrent); err != nil {
			return nil, err
		}
		if err := f.growing.Sync(); err != nil {
			return nil, resumable(err)
		}
	}
	return json.Marshal(f.sinkState)
}

// finish completes the output of a job that has ended.
func (f *sinkFile) finish() error {
	if f.growing != nil {
		if err := f.convert(f.cmd.outFlags); err != nil {
			return resumable(err)
		}
	}
	if f.rows != nil && len(f.rows.ahead) > 0 {
		if err := f.rows.takeBack(); err != nil {
			return err
		}
	}
	f.close()
	if f.cmd.toStdout() && f.cmd.State == "" {
		return os.RemoveAll(f.dir)
	}
	if err := durable.WriteFile(f.finished(), strings.NewReader(f.Out)); err != nil {
		return err
	}
	if err := cmp.Or(os.RemoveAll(f.gathered()), (&rowJournal{dir: f.dir}).remove()); err != nil {
		return err
	}
	if f.Text.Lost > 0 {
		return fmt.Errorf("a rotation of %s destroyed %d bytes of rows; delete %s to collect the job again", f.cmd.Out, f.Text.Lost, f.dir)
	} else if f.Text.Base > 0 {
		f.env.log.Warn("the file was rotated or removed during the job, so it lacks the earlier rows", "file", f.cmd.Out)
	}
	return nil
}

// convert writes the gathered batches as a table.
func (f *sinkFile) convert(to outFlags) error {
	if f.Bytes == 0 {
		f.env.notice("the job has no rows, so there is nothing to write")
		return nil
	}
	gathered, err := os.Open(f.gathered())
	if err != nil {
		return err
	}
	defer gathered.Close()
	out, err := to.create(f.env)
	if err != nil {
		return err
	}
	defer out.discard()
	from := bufio.NewReader(io.LimitReader(gathered, f.Bytes))
	for f.env.ctx.Err() == nil {
		var size uint64
		if err := binary.Read(from, binary.LittleEndian, &size); errors.Is(err, io.EOF) {
			return out.commit()
		} else if err != nil || size > uint64(f.Bytes) {
			return fmt.Errorf("%s is damaged", f.gathered())
		}
		data := make([]byte, size)
		if _, err := io.ReadFull(from, data); err != nil {
			return err
		}
		rows, err := codec.Decode(data)
		if err != nil {
			return fmt.Errorf("%s is damaged: %w", f.gathered(), err)
		}
		if err := out.Write(rows); err != nil {
			return err
		}
	}
	return f.env.ctx.Err()
}

func (f *sinkFile) close() {
	if f.rows != nil {
		f.rows.close()
	}
	if f.growing != nil {
		_ = f.growing.Close() // what counts was synced
	}
}
