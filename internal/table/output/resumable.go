package output

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/durable"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/table"
)

// State is the output's part of a sink's checkpoint.
type State struct {
	// Out is the file's name, without its folder, which may move.
	Out    string       `json:"out"`
	Format table.Format `json:"format"`
	// Folder is where the file last was, to complete it when the sink moves on to another.
	Folder string `json:"folder"`
	// Bytes is the length of the text file, or of the collected batches.
	Bytes   int64     `json:"bytes"`
	Columns []string  `json:"columns,omitempty"`
	Text    textState `json:"text,omitzero"`
	// Varying says that some batch's columns were free to differ from the others'.
	Varying bool `json:"varying,omitempty"`
}

// ResumableConfig describes a sink's output.
type ResumableConfig struct {
	Target
	// Overwrite allows replacing a file that has no checkpoint.
	Overwrite bool
	// Endless says that the job never ends.
	Endless bool
}

// Resumable is a sink's output, which a restart carries on from its checkpoint.
type Resumable struct {
	ResumableConfig
	dir   string
	to    feedback.Reporter
	state State

	// text writes to file, or to standard output if that is nil. Other formats go to batches.
	text    *table.Writer
	file    *textFile
	batches *os.File
	// hasHeader says that file has been given its header.
	hasHeader bool
}

// NewResumable touches no file. dir is the checkpoint's folder.
func NewResumable(config ResumableConfig, dir string, to feedback.Reporter) (*Resumable, error) {
	format, err := config.format()
	if err != nil {
		return nil, err
	}
	if config.Endless && !format.Appendable() {
		return nil, setting.Invalidf("%s is written when a job ends, and the default job never does; name a --job, or write text", format)
	}
	folder, err := filepath.Abs(filepath.Dir(config.Path))
	return &Resumable{ResumableConfig: config, dir: dir, to: to, state: State{Out: filepath.Base(config.Path), Format: format, Folder: folder}}, err
}

// finishedPath is a file whose presence says that the output is complete. It holds the output's name.
func (f *Resumable) finishedPath() string { return filepath.Join(f.dir, "finished") }

// Restore opens the output as a checkpoint left it after some rows, or for nil, a new one.
func (f *Resumable) Restore(ctx context.Context, saved *State, rows int64) (err error) {
	wanted := f.state
	if saved != nil {
		f.state = *saved
		f.forgetWidenings()
		if err := f.followWidenings(); err != nil {
			return err
		}
	}
	lastFinished, _ := os.ReadFile(f.finishedPath())
	finished, ours := isRegular(f.finishedPath()), string(lastFinished) == wanted.Out
	moving := f.state.Out != wanted.Out || f.state.Format != wanted.Format
	info, err := os.Stat(f.Path)
	exists := err == nil
	switch {
	case (saved == nil || moving) && exists && !f.IsStdout() && info.Size() > 0 && !ours && !f.Overwrite:
		return fmt.Errorf("%s exists, and this sink has no checkpoint for it; choose another --out, or give --overwrite", f.Path)
	case moving && finished:
		return fmt.Errorf("the job in %s is finished, in %s; use another --state to collect it again", f.dir, f.state.Out)
	case moving:
		if err := f.completeOldOutput(ctx); err != nil {
			return err
		}
		f.to.Noticef("the first %s went to %s; carrying on in %s", words.Plural(rows, "row"), f.state.Out, wanted.Out)
		f.state = wanted
	case saved == nil:
		if ours && exists {
			f.to.Noticef("replacing %s, which holds the results of a job that was removed", f.Path)
		}
		if err := os.RemoveAll(f.finishedPath()); err != nil {
			return err
		}
	case finished && f.state.Format.Appendable() && !f.IsStdout():
		return f.checkFinishedText()
	case finished && exists:
		f.noticeComplete(f.Path)
		return nil
	}
	f.state.Folder = wanted.Folder
	switch {
	case !f.state.Format.Appendable():
		return f.openBatches()
	case f.IsStdout():
		f.text, f.state.Columns = table.NewWriter(f.Stdout, f.state.Format, table.WriteOptions{Verbatim: f.Verbatim}), nil
		return nil
	}
	return f.openText()
}

func (f *Resumable) noticeComplete(path string) {
	f.to.Noticef("%s was complete already, and is unchanged; to compute it again, use another --job or `kernflow job rm`", path)
}

// checkFinishedText makes sure that a finished job's rows are still in its file, or in a rotated one.
func (f *Resumable) checkFinishedText() error {
	if info, err := os.Stat(f.Path); err == nil && info.Size() >= f.state.Bytes {
		f.noticeComplete(f.Path)
		return nil
	}
	t, err := f.textAt(f.Path)
	if err != nil {
		return err
	}
	if found, ok := t.findRotated(recentRows{from: t.End}); ok && found.end == t.End {
		f.noticeComplete(found.path)
		return nil
	}
	return fmt.Errorf("%s was complete, but is now missing or shorter than its checkpoint says; put it back, or delete %s to collect the job again", f.Path, f.dir)
}

// textAt describes the text file that the checkpoint knows, and does not open it.
func (f *Resumable) textAt(path string) (*textFile, error) {
	state := f.state.Text
	if state.ID == "" { // a new output, or a checkpoint of an earlier release
		header, err := f.header(f.state.Columns)
		if err != nil {
			return nil, err
		}
		end := max(f.state.Bytes-int64(len(header)), 0)
		state = textState{ID: rand.Text(), Header: header, Sent: end, End: end}
	}
	t := newTextFile(path, f.dir, state, f.to.Log)
	t.quoted, t.jobEnds = f.state.Format != table.JSONL, !f.Endless
	return t, nil
}

// header is the first line of a text file, or nil if it has none or the columns are not yet known.
func (f *Resumable) header(names []string) ([]byte, error) {
	if names == nil {
		return nil, nil
	}
	var columns []codec.Column
	for _, name := range names {
		columns = append(columns, codec.Strings(name, nil, nil))
	}
	empty, err := codec.NewBatch(columns...)
	if err != nil {
		return nil, err
	}
	var header bytes.Buffer
	err = table.NewWriter(&header, f.state.Format, table.WriteOptions{Verbatim: f.Verbatim}).Write(empty)
	return header.Bytes(), err
}

func (f *Resumable) openText() (err error) {
	// Restore has made sure that a file without a checkpoint may be replaced.
	if f.state.Text.ID == "" && f.state.Bytes == 0 && isRegular(f.Path) {
		if err := os.Truncate(f.Path, 0); err != nil {
			return err
		}
	}
	if f.file, err = f.textAt(f.Path); err != nil {
		return err
	}
	f.text = table.NewWriter(f.file, f.state.Format, table.WriteOptions{Verbatim: f.Verbatim, OmitHeader: true})
	f.hasHeader = f.state.Columns != nil
	return f.file.open()
}

// completeOldOutput ends the checkpoint's file, when the sink carries on in another.
func (f *Resumable) completeOldOutput(ctx context.Context) error {
	old := Target{Path: filepath.Join(f.state.Folder, f.state.Out), Format: string(f.state.Format), Stdout: f.Stdout}
	if f.state.Out == "." || f.state.Out == "-" {
		old.Path = ""
	}
	if f.state.Format.Appendable() {
		t, err := f.textAt(old.Path)
		if err != nil {
			return err
		}
		return t.cutToCheckpoint()
	}
	// If the batches are shorter than the checkpoint says, an interrupted start has converted them already.
	if info, err := os.Stat(f.batchesPath()); err == nil && info.Size() >= f.state.Bytes {
		return f.convertBatches(ctx, old)
	}
	return nil
}

// Write takes rows that have been through Align.
func (f *Resumable) Write(rows *codec.Batch) error {
	switch {
	case f.batches != nil:
		return f.appendBatch(rows)
	case f.file == nil:
		return withRestartAdvice(f.text.Write(rows))
	case !f.hasHeader:
		header, err := f.header(f.state.Columns)
		if err != nil {
			return err
		}
		if err := f.file.setHeader(header); err != nil {
			return err
		}
		f.hasHeader = true
	}
	return f.text.Write(rows)
}

// FollowRotation starts a new file if this one was rotated, without waiting for a row.
func (f *Resumable) FollowRotation() (rotated bool, err error) {
	if f.file == nil {
		return false, nil
	}
	return f.file.follow()
}

func withRestartAdvice(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; nothing is lost, so start the sink again once it can write", err)
}

// Save makes what was written durable.
func (f *Resumable) Save() (_ State, err error) {
	if f.file != nil {
		f.state.Text, err = f.file.save()
		f.state.Bytes = f.state.Text.sizeAt(f.state.Text.End)
	} else if f.batches != nil {
		f.state.Bytes, err = f.batches.Seek(0, io.SeekCurrent)
		err = cmp.Or(err, withRestartAdvice(f.batches.Sync()))
	}
	return f.state, err
}

// Finish completes the output of a job that has ended.
func (f *Resumable) Finish(ctx context.Context) error {
	if f.batches != nil {
		if err := f.convertBatches(ctx, f.Target); err != nil {
			return withRestartAdvice(err)
		}
	}
	if f.file != nil && len(f.file.ahead) > 0 {
		if err := f.file.dropRowsAhead(); err != nil {
			return err
		}
	}
	f.Close()
	if err := durable.WriteFile(f.finishedPath(), strings.NewReader(f.state.Out)); err != nil {
		return err
	}
	if err := cmp.Or(os.RemoveAll(f.batchesPath()), (&rowJournal{dir: f.dir}).remove()); err != nil {
		return err
	}
	if lost := f.state.Text.Lost; lost > 0 {
		return fmt.Errorf("a rotation of %s destroyed %d bytes of rows; delete %s to collect the job again", f.Path, lost, f.dir)
	} else if f.state.Text.Base > 0 {
		f.to.Log.Warn("the file was rotated or removed during the job, so it lacks the earlier rows", "file", f.Path)
	}
	return nil
}

// Close releases the files. What counts was synced by Save.
func (f *Resumable) Close() {
	if f.file != nil {
		f.file.close()
	}
	if f.batches != nil {
		_ = f.batches.Close()
	}
}
