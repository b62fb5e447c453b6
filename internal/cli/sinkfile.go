package cli

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/durable"
	"github.com/kernflow/kernflow/internal/table"
)

// sinkFile is a sink's output, which a restart cuts back to its checkpoint.
// Text grows in place. Other formats cannot be cut, so their batches gather in
// the state folder, each after its length, and become the output at the job's end.
type sinkFile struct {
	sinkState
	cmd    *sinkCmd
	env    *env
	dir    string
	format table.Format

	// growing is nil for text on standard output, and once the gathered batches are spent.
	growing *os.File
	text    *table.Writer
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
	case finished && missing == nil:
		f.env.notice("%s was complete already, and is unchanged; to compute it again, use another --job or `kernflow job rm`", f.cmd.Out)
		return nil
	}
	if f.Folder = now.Folder; err != nil {
		return err
	}
	return f.open()
}

// moveOn carries on in a new output, which is the way past a change of columns.
func (f *sinkFile) moveOn(now sinkState) error {
	old := outFlags{Out: filepath.Join(f.Folder, f.Out), Format: f.Format}
	if f.Out == "." || f.Out == "-" {
		old.Out = ""
	}
	// A file no longer than its checkpoint was dealt with by a start that was cut short.
	if table.Format(f.Format).Appendable() {
		if info, err := os.Stat(old.Out); err == nil && info.Size() > f.Bytes {
			if err := os.Truncate(old.Out, f.Bytes); err != nil {
				return err
			}
		}
	} else if info, err := os.Stat(f.gathered()); err == nil && info.Size() >= f.Bytes {
		if err := f.convert(old); err != nil {
			return err
		}
	}
	f.env.notice("the first %s went to %s; carrying on in %s", plural(f.Tally.Rows, "row"), f.Out, now.Out)
	f.Out, f.Format, f.Bytes, f.Columns = now.Out, now.Format, 0, nil
	return nil
}

func (f *sinkFile) open() (err error) {
	options := table.WriteOptions{Verbatim: f.cmd.Verbatim, OmitHeader: f.Bytes > 0}
	path := f.cmd.Out
	if !f.format.Appendable() {
		path = f.gathered()
	} else if f.cmd.toStdout() {
		f.text, f.Columns = table.NewWriter(f.env.stdout, f.format, options), nil
		return nil
	}
	if info, err := os.Stat(path); f.Bytes > 0 && (err != nil || info.Size() < f.Bytes) {
		return fmt.Errorf("%s is missing or shorter than its checkpoint says; put it back, or delete %s to collect the job again", f.cmd.Out, f.dir)
	} else if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, so it cannot be resumed; leave out --out, and redirect standard output", path)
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
	if f.format.Appendable() {
		f.text = table.NewWriter(f.growing, f.format, options)
	}
	return durable.SyncDir(filepath.Dir(path))
}

func (f *sinkFile) write(rows *codec.Batch) error {
	if f.text != nil {
		return resumable(f.text.Write(rows))
	}
	data, err := codec.Encode(rows)
	if err != nil {
		return err
	}
	_, err = f.growing.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(data))), data...))
	return resumable(err)
}

func resumable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; nothing is lost, so start the sink again once it can write", err)
}

func (f *sinkFile) save() (_ json.RawMessage, err error) {
	if f.growing != nil {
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
	if f.growing != nil && f.text == nil {
		if err := f.convert(f.cmd.outFlags); err != nil {
			return resumable(err)
		}
	}
	f.close()
	if f.cmd.toStdout() && f.cmd.State == "" {
		return os.RemoveAll(f.dir)
	}
	if err := durable.WriteFile(f.finished(), strings.NewReader(f.Out)); err != nil {
		return err
	}
	return os.RemoveAll(f.gathered())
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
	if f.growing != nil {
		_ = f.growing.Close() // what counts was synced
	}
}
