package output

import (
	"bytes"
	"io/fs"
	"log/slog"
	"os"
	"time"
)

// textState says which rows are in which file. A position counts the bytes of all
// rows before it, in this file and the rotated ones, without their headers.
type textState struct {
	// ID ties a journal to its checkpoint.
	ID string `json:"id"`
	// The file is Header and then the rows from the position Base.
	Header []byte `json:"header,omitempty"`
	Base   int64  `json:"base"`
	// Sent is where the last write ended, and End where the one under way will.
	Sent int64 `json:"sent"`
	End  int64 `json:"end"`

	// The start of its rows, its inode and its age tell the file from others.
	Start []byte    `json:"start,omitempty"`
	Inode uint64    `json:"inode,omitempty"`
	Began time.Time `json:"began,omitzero"`

	// Lost counts the bytes of rows that a rotation is known to have destroyed.
	Lost int64 `json:"lost,omitempty"`
}

// sizeAt is the file's length once it holds the rows before a position.
func (s *textState) sizeAt(position int64) int64 { return int64(len(s.Header)) + position - s.Base }

// positionAt is the inverse of sizeAt.
func (s *textState) positionAt(size int64) int64 { return s.Base + max(size-int64(len(s.Header)), 0) }

const (
	startBytes = 512
	// journalBytes is the least that a journal remembers.
	journalBytes = 4 << 20
	// createGrace lets logrotate make the new file, because it moves aside one that is there first.
	createGrace = 100 * time.Millisecond
)

// textFile is a file of rows that may be rotated at any moment. Rows in a rotated file
// cannot be taken back, so a restart keeps those after the checkpoint, and skips them
// when they come again.
type textFile struct {
	textState
	path string
	// quoted says that a line end between quotes ends no row.
	quoted bool
	// jobEnds says that the job is a named one, so that its reader counts on every row.
	jobEnds bool
	log     *slog.Logger
	journal rowJournal

	file *os.File
	info fs.FileInfo
	// ahead are the rows written after the checkpoint, before a restart. Write skips them when they come again.
	ahead []byte
	// saved is the position of the last checkpoint.
	saved int64

	// Tests change these.
	keep     int64
	grace    time.Duration
	appendTo func(*os.File, []byte) (int, error)
}

func newTextFile(path, dir string, saved textState, log *slog.Logger) *textFile {
	return &textFile{textState: saved, saved: saved.End, path: path, log: log, journal: rowJournal{dir: dir, mode: 0o666},
		keep: journalBytes, grace: createGrace, appendTo: (*os.File).Write}
}

// position is where the next row given to Write belongs.
func (t *textFile) position() int64 { return t.End - int64(len(t.ahead)) }

// readJournal adds what the journal knows to the checkpoint, and drops a journal that does not fit it.
func (t *textFile) readJournal() (recentRows, error) {
	state, recent, err := t.journal.read()
	if err != nil {
		return recent, err
	}
	if state.ID != t.ID || t.End < recent.from || t.End > state.End {
		return recentRows{from: t.End}, t.journal.remove()
	}
	t.textState, t.ahead = state, bytes.Clone(recent.since(t.End))
	t.noteStart(recent)
	return recent, nil
}

func (t *textFile) open() error {
	if _, err := t.readJournal(); err != nil {
		return err
	}
	if info, err := os.Stat(t.path); err == nil {
		t.journal.mode = info.Mode().Perm() | 0o600
	}
	if err := t.journal.open(t.textState); err != nil {
		return withRestartAdvice(err)
	}
	return t.reconcile()
}

// noteStart fills Start from rows, if they continue it.
func (t *textFile) noteStart(rows recentRows) {
	if next := t.Base + int64(len(t.Start)); len(t.Start) < startBytes && next >= rows.from {
		more := rows.since(next)
		t.Start = append(t.Start, more[:min(len(more), startBytes-len(t.Start))]...)
	}
}

// setHeader precedes the first row.
func (t *textFile) setHeader(header []byte) error {
	if bytes.Equal(header, t.Header) {
		return nil
	}
	if err := t.dropRowsAhead(); err != nil {
		return err
	}
	t.Header = header
	if err := t.journal.addState(t.textState); err != nil {
		return withRestartAdvice(err)
	}
	return t.reconcile()
}

// Write takes whole rows.
func (t *textFile) Write(rows []byte) (int, error) {
	n := min(len(rows), len(t.ahead))
	if !bytes.Equal(rows[:n], t.ahead[:n]) {
		if err := t.dropRowsAhead(); err != nil {
			return 0, err
		}
		n = 0
	}
	t.ahead = t.ahead[n:]
	if n == len(rows) {
		return n, nil
	}
	t.ahead = nil
	if _, err := t.follow(); err != nil {
		return n, err
	}
	if err := t.journal.add(rowsRecord, rows[n:]); err != nil {
		return n, withRestartAdvice(err)
	}
	t.noteStart(recentRows{t.End, rows[n:]})
	t.End += int64(len(rows) - n)
	if err := t.send(rows[n:]); err != nil {
		return n, err
	}
	if t.Sent < t.End {
		return len(rows), t.reconcile()
	}
	return len(rows), nil
}

// send appends what the file lacks. Sent stays behind if a rotation crossed the write.
func (t *textFile) send(text []byte) error {
	if len(text) > 0 {
		if _, err := t.appendTo(t.file, text); err != nil {
			return withRestartAdvice(err)
		}
	}
	if err := t.journal.add(sentRecord, nil); err != nil {
		return withRestartAdvice(err)
	}
	if t.inPlace() {
		t.Sent = t.End
	}
	return nil
}

// inPlace reports whether the open file is still at its path, with all of its rows.
func (t *textFile) inPlace() bool {
	info, err := os.Stat(t.path)
	return err == nil && os.SameFile(info, t.info) && info.Size() == t.sizeAt(t.End)
}

// follow moves to a new file if this one was rotated.
func (t *textFile) follow() (rotated bool, err error) {
	if t.inPlace() {
		return false, nil
	}
	return true, t.reconcile()
}

// dropRowsAhead removes the rows ahead, when others have come in their place.
func (t *textFile) dropRowsAhead() error {
	if _, err := t.follow(); err != nil {
		return err
	}
	position := t.position()
	if position < t.Base {
		t.log.Warn("the results differ from those written just before the restart, so the rotated file ends with rows that this one replaces", "file", t.path)
		t.Base = position
	}
	t.Start = t.Start[:min(int64(len(t.Start)), position-t.Base)]
	t.Sent, t.End, t.ahead = position, position, nil
	if err := os.Truncate(t.path, t.checkpointSize()); err != nil {
		return err
	}
	return withRestartAdvice(t.journal.addState(t.textState))
}

// cutToCheckpoint cuts an unopened file back to the checkpoint, because the rows after it will go to another.
func (t *textFile) cutToCheckpoint() error {
	recent, err := t.readJournal()
	if err != nil || !isRegular(t.path) {
		return err
	}
	file, err := os.Open(t.path)
	if err != nil {
		return err
	}
	defer file.Close()
	matched, more, err := t.compare(file, recent)
	if size := t.checkpointSize(); err == nil && matched >= size && (size > 0 || !more && len(t.ahead) > 0) {
		return os.Truncate(t.path, size)
	}
	return err
}

// checkpointSize is the length of the file without the rows ahead, or 0 if that leaves none.
func (t *textFile) checkpointSize() int64 {
	if t.position() <= t.Base {
		return 0
	}
	return t.sizeAt(t.position())
}

// save makes the file durable, and returns the state for a checkpoint.
func (t *textFile) save() (textState, error) {
	if _, err := t.follow(); err != nil {
		return textState{}, err
	}
	if err := t.file.Sync(); err != nil {
		return textState{}, withRestartAdvice(err)
	}
	// Until this checkpoint is made, the journal must reach back to the last.
	if t.journal.size >= t.keep && t.saved >= t.journal.from {
		if err := t.journal.startNewFile(t.textState); err != nil {
			return textState{}, withRestartAdvice(err)
		}
	}
	t.saved = t.position()
	return t.upTo(t.saved), nil
}

// upTo returns the state without the rows from a position on.
func (s textState) upTo(position int64) textState {
	s.Base, s.Sent, s.End = min(s.Base, position), position, position
	s.Start = bytes.Clone(s.Start[:min(int64(len(s.Start)), position-s.Base)])
	return s
}

func (t *textFile) close() {
	t.journal.close()
	if t.file != nil {
		_ = t.file.Close() // what counts was synced
	}
}
