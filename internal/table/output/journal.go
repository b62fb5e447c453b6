package output

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
)

// rowJournal is a copy of the newest rows of a text file, and says which file they went to.
// It outlives a kill, but is not synced with every checkpoint, so a sink must manage without it.
// A record is its length, its checksum, its kind and its body.
type rowJournal struct {
	dir string
	// mode keeps the copy as private as the rows.
	mode fs.FileMode
	// file is the newer of two, and from the position at which it starts.
	file       *os.File
	size, from int64
	buf        []byte
}

const (
	// A state record is a textState. Each of the journal's two files starts with one.
	stateRecord = 's'
	// A rows record precedes a write, and a sent record follows it.
	rowsRecord = 'r'
	sentRecord = 'd'

	recordPrefix = 8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// recentRows are whole rows, which start at a position.
type recentRows struct {
	from int64
	text []byte
}

func (r recentRows) since(position int64) []byte { return r.text[position-r.from:] }

func (j *rowJournal) newer() string { return filepath.Join(j.dir, "journal") }
func (j *rowJournal) older() string { return filepath.Join(j.dir, "journal.old") }

// read returns the last state and the rows that lead up to it. It stops at a torn record.
func (j *rowJournal) read() (state textState, recent recentRows, err error) {
	room, files, err := readTogether(j.older(), j.newer())
	if err != nil {
		return state, recent, err
	}
	// The rows are compacted in place, over records that have been read, to save memory.
	recent.text = room[:0]
	for _, data := range files {
		j.size = 0
		for record := firstRecord(data); record != nil; record = firstRecord(data[j.size:]) {
			switch body := record[1:]; record[0] {
			case rowsRecord:
				recent.text, state.End = append(recent.text, body...), state.End+int64(len(body))
			case sentRecord:
				state.Sent = state.End
			case stateRecord:
				var next textState
				if err := json.Unmarshal(body, &next); err != nil {
					return state, recent, err
				}
				if next.ID != state.ID || next.End < recent.from || next.End > state.End {
					recent.from = next.End
				}
				state, recent.text = next, recent.text[:next.End-recent.from]
			}
			if j.size == 0 {
				j.from = state.End
			}
			j.size += int64(recordPrefix + len(record))
		}
	}
	return state, recent, nil
}

// readTogether reads files into one buffer. A missing file is empty.
func readTogether(paths ...string) (all []byte, files [][]byte, err error) {
	size := int64(bytes.MinRead)
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	buffer := bytes.NewBuffer(make([]byte, 0, size))
	for _, path := range paths {
		start := buffer.Len()
		file, err := os.Open(path)
		if err == nil {
			_, err = buffer.ReadFrom(file)
			_ = file.Close() // it was only read
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, err
		}
		files = append(files, buffer.Bytes()[start:])
	}
	return buffer.Bytes(), files, nil
}

func firstRecord(data []byte) []byte {
	if len(data) <= recordPrefix {
		return nil
	}
	size, sum, rest := binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:]), data[recordPrefix:]
	if size == 0 || int64(size) > int64(len(rest)) || crc32.Checksum(rest[:size], castagnoli) != sum {
		return nil
	}
	return rest[:size]
}

// open carries on after the last record that read found.
func (j *rowJournal) open(state textState) (err error) {
	if j.file, err = os.OpenFile(j.newer(), os.O_WRONLY|os.O_CREATE, j.mode); err != nil {
		return err
	}
	if j.size == 0 {
		j.from = state.End
	}
	// A needless truncation would make ext4 write the journal out.
	if info, err := j.file.Stat(); err != nil {
		return err
	} else if info.Size() != j.size {
		if err := j.file.Truncate(j.size); err != nil {
			return err
		}
	}
	return j.addState(state)
}

func (j *rowJournal) add(kind byte, body []byte) error {
	j.buf = append(append(binary.LittleEndian.AppendUint32(j.buf[:0], uint32(1+len(body))), 0, 0, 0, 0, kind), body...)
	binary.LittleEndian.PutUint32(j.buf[4:], crc32.Checksum(j.buf[recordPrefix:], castagnoli))
	n, err := j.file.WriteAt(j.buf, j.size)
	j.size += int64(n)
	return err
}

func (j *rowJournal) addState(state textState) error {
	body, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return j.add(stateRecord, body)
}

// startNewFile forgets the older file.
func (j *rowJournal) startNewFile(state textState) error {
	j.close()
	// Renaming over a file would make ext4 write the journal out.
	if err := os.RemoveAll(j.older()); err != nil {
		return err
	}
	if err := os.Rename(j.newer(), j.older()); err != nil {
		return err
	}
	j.size = 0
	return j.open(state)
}

func (j *rowJournal) remove() error {
	j.close()
	j.size = 0
	return errors.Join(os.RemoveAll(j.older()), os.RemoveAll(j.newer()))
}

func (j *rowJournal) close() {
	if j.file != nil {
		_ = j.file.Close() // read checks every record
		j.file = nil
	}
}
