package output

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/kernflow/kernflow/internal/base/durable"
)

// reconcile finds out what happened to the file, at a start or after a rotation, and
// leaves an up-to-date one at its path.
func (t *textFile) reconcile() error {
	_, recent, err := t.journal.read()
	if err != nil {
		return err
	}
	for {
		t.awaitCreate()
		if err := t.adoptFile(recent); err != nil && !errors.Is(err, errFileChanged) {
			return err
		} else if err == nil && t.Sent == t.End && t.inPlace() {
			return nil
		}
	}
}

var errFileChanged = errors.New("the file changed while it was read")

func (t *textFile) starting() bool { return t.file == nil }

// awaitCreate gives logrotate a moment to create the new file.
func (t *textFile) awaitCreate() {
	for start := time.Now(); !t.starting() && time.Since(start) < t.grace; time.Sleep(time.Millisecond) {
		if _, err := os.Stat(t.path); err == nil {
			return
		}
	}
}

// adoptFile resumes, replaces or refuses the file that is now at the path.
func (t *textFile) adoptFile(recent recentRows) error {
	info, err := os.Stat(t.path)
	if errors.Is(err, fs.ErrNotExist) {
		return t.startNewFile(nil, 0, t.End, recent)
	} else if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, so it cannot be resumed; leave out --out, and redirect standard output", t.path)
	}
	file, err := os.Open(t.path)
	if errors.Is(err, fs.ErrNotExist) {
		return errFileChanged
	} else if err != nil {
		return err
	}
	defer file.Close()
	size := info.Size()
	matched, _, err := t.compare(file, recent)
	headerless, isHeaderless := t.headerlessRows(file, recent)
	if now, err := os.Stat(t.path); err != nil || !os.SameFile(now, info) || now.Size() != size {
		return errFileChanged
	}
	hasRows := matched > int64(len(t.Header))
	switch {
	case err != nil:
		return err
	case isHeaderless:
		return t.startNewFile(info, 0, headerless, recent)
	case matched == size && !hasRows:
		return t.startNewFile(info, size, t.End, recent)
	case matched == size && t.positionAt(size) < recent.from:
		return fmt.Errorf("%s is shorter than its checkpoint says, so rows are missing; %s", t.path, t.recoveryAdvice())
	case matched == size:
		return t.resume(info, matched, recent)
	// A power cut can leave anything after the checkpoint, and a backup can copy the file after its folder.
	case hasRows && t.positionAt(matched) >= max(t.saved, recent.from) && t.rowStart(t.positionAt(matched), recent) > t.Base && (t.starting() || inodeOf(info) == t.Inode):
		return t.resume(info, matched, recent)
	}
	return fmt.Errorf("%s holds something that this sink did not write, and is left as it is; nothing is lost, so move it away and start the sink again", t.path)
}

func (t *textFile) recoveryAdvice() string {
	if !t.jobEnds {
		return "put it back as it was, or move it away to carry on in a new file"
	}
	return fmt.Sprintf("put it back, or delete %s to collect the job again, or give --state %[1]s and a new --out for the remaining rows", t.journal.dir)
}

// headerlessRows recognises a write that came just after a truncation, and so has no header.
func (t *textFile) headerlessRows(file *os.File, recent recentRows) (from int64, ok bool) {
	info, err := file.Stat()
	if err != nil || inodeOf(info) != t.Inode || info.Size() == 0 || info.Size() > int64(len(recent.text)) || info.Size() >= t.sizeAt(t.End) {
		return 0, false
	}
	text := make([]byte, info.Size())
	if _, err := file.ReadAt(text, 0); err != nil {
		return 0, false
	}
	if bytes.HasSuffix(recent.text, text) {
		return t.End - info.Size(), true
	}
	return t.Sent, t.sizeAt(t.Sent) > 0 && bytes.HasPrefix(recent.since(t.Sent), text) && !bytes.HasPrefix(t.Header, text)
}

// resume carries on in a file whose first good bytes are right.
func (t *textFile) resume(info fs.FileInfo, matched int64, recent recentRows) error {
	if err := t.reopen(info, matched); err != nil {
		return err
	}
	if len(t.Start) == 0 { // the checkpoint is of an earlier release
		t.Start = make([]byte, min(startBytes, matched-int64(len(t.Header))))
		if _, err := t.file.ReadAt(t.Start, int64(len(t.Header))); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	t.Inode = inodeOf(t.info)
	t.Sent = t.rowStart(t.positionAt(matched), recent)
	if err := t.journal.addState(t.textState); err != nil {
		return withRestartAdvice(err)
	}
	return t.send(recent.since(t.positionAt(matched)))
}

// startNewFile starts a new file, with the rows that the rotated one lacks, and at least those from limit.
// A file that is there already, described by info, keeps its first good bytes.
func (t *textFile) startNewFile(info fs.FileInfo, matched, limit int64, recent recentRows) error {
	rotatedEnd, err := t.rotatedEnd(info, recent)
	if err != nil {
		return err
	}
	if rotatedEnd < recent.from {
		if t.jobEnds && t.starting() {
			return fmt.Errorf("%s was rotated, and the rotated file is shorter than the checkpoint says, so rows are missing; %s", t.path, t.recoveryAdvice())
		}
		t.log.Error("rows are lost: the rotated file lacks more than the sink remembers", "file", t.path, "bytes", recent.from-rotatedEnd)
		t.Lost, rotatedEnd = t.Lost+recent.from-rotatedEnd, recent.from
	}
	if !t.starting() {
		if err := t.file.Sync(); err != nil {
			return withRestartAdvice(err)
		}
	}
	if info == nil {
		if info, err = t.create(); err != nil {
			return err
		}
	}
	rotated := t.End > t.Base
	t.Base = t.rowStart(min(rotatedEnd, limit), recent)
	t.Sent, t.Start, t.Began = t.Base, nil, info.ModTime()
	t.Inode = inodeOf(info)
	t.noteStart(recent)
	// The journal must know of a file before rows go into it.
	if err := t.journal.addState(t.textState); err != nil {
		return withRestartAdvice(err)
	}
	if rotated {
		if err := t.journal.file.Sync(); err != nil {
			return withRestartAdvice(err)
		}
	}
	if err := t.reopen(info, matched); err != nil {
		return err
	}
	if err := cmp.Or(durable.SyncDir(filepath.Dir(linkTarget(t.path))), durable.SyncDir(t.journal.dir)); err != nil {
		return err
	}
	return t.send(append(bytes.Clone(t.Header[matched:]), recent.since(t.Base)...))
}

// rotatedEnd returns the position up to which rows are in the rotated file. info describes its successor, if any.
func (t *textFile) rotatedEnd(info fs.FileInfo, recent recentRows) (int64, error) {
	if t.End == t.Base {
		return t.End, nil
	}
	if !t.starting() {
		if old, err := t.file.Stat(); err != nil {
			return 0, err
		} else if !isDeleted(old) && old.Size() == t.sizeAt(t.End) && !os.SameFile(old, info) {
			t.log.Info("the file was renamed; starting a new one", "file", t.path)
			return t.End, nil
		} else if _, headerless := t.headerlessRows(t.file, recent); headerless && !os.SameFile(old, info) {
			_ = t.file.Truncate(0) // at worst they repeat
		}
	}
	if found, ok := t.findRotated(recent); ok {
		t.log.Info("the file was rotated; starting a new one", "file", t.path, "rotated", found.path)
		t.dropTornRow(found, recent)
		return found.end, nil
	}
	emptied := info != nil && inodeOf(info) == t.Inode
	switch {
	case t.Sent == t.Base && !t.starting():
	// No row of this file was synced, so a power cut may have emptied it.
	case t.starting() && t.saved <= t.Base && (t.jobEnds || emptied):
		return t.Base, nil
	case t.starting() && t.jobEnds:
		return 0, fmt.Errorf("%s is missing or shorter than its checkpoint says, and no rotated file beside it has its rows; %s", t.path, t.recoveryAdvice())
	default:
		t.log.Warn("the file was moved, deleted or emptied, and no rotated file beside it has its rows; starting a new one without them",
			"file", t.path, "bytes", t.Sent-t.Base, "bytes_that_may_repeat", t.End-t.Sent)
	}
	return t.Sent, nil
}

// create makes the file, as private as the one before it.
func (t *textFile) create() (fs.FileInfo, error) {
	mode := fs.FileMode(0o666)
	if !t.starting() {
		if old, err := t.file.Stat(); err == nil {
			mode = old.Mode().Perm()
		}
	}
	file, err := os.OpenFile(t.path, os.O_WRONLY|os.O_CREATE, mode)
	if err != nil {
		return nil, withRestartAdvice(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil && info.Size() > 0 {
		return nil, errFileChanged
	}
	return info, err
}

// reopen makes the file that info describes the open one, and cuts it to a size.
func (t *textFile) reopen(info fs.FileInfo, size int64) error {
	// Appending leaves no hole after a truncation.
	file, err := os.OpenFile(t.path, os.O_RDWR|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return errFileChanged
	} else if err != nil {
		return withRestartAdvice(err)
	}
	now, err := file.Stat()
	if err != nil || !os.SameFile(now, info) || now.Size() != info.Size() {
		_ = file.Close()
		return cmp.Or(err, errFileChanged)
	}
	if !t.starting() {
		_ = t.file.Close() // what counts was synced
	}
	t.file, t.info = file, now
	if now.Size() > size {
		return os.Truncate(t.path, size)
	}
	return nil
}
