package growing

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/gzip"

	"github.com/kernflow/kernflow/internal/base/feedback"
)

// headBytes is how much of a file's start is looked at to tell it from others, and to see whether it has a header.
const headBytes = 64 << 10

// fingerprint identifies a file by its first Size bytes, because a rotation may change its name and its inode.
type fingerprint struct {
	Size int64 `json:"size"`
	// Head is the digest of at most headBytes of them, and All that of all.
	Head uint64 `json:"head"`
	All  uint64 `json:"all"`
}

// logFile is a log or one of its rotated files, open for reading.
type logFile struct {
	*os.File
	name string
	info fs.FileInfo
	// start is past the NUL bytes that a writer leaves if it keeps its offset through a truncation.
	start int64
	head  []byte
	// gzipped says that File has yet to be unpacked, and unpacked that it is a temporary file.
	gzipped, unpacked bool
	// superseded says that a later file has been rotated too, so this one will not grow.
	superseded bool
}

func openLog(name string) (*logFile, error) {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file, so it cannot be followed", name)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	f := &logFile{File: file, name: name}
	if f.info, err = file.Stat(); err == nil {
		err = f.readHead()
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *logFile) readHead() (err error) {
	buffered := bufio.NewReader(io.NewSectionReader(f, 0, 1<<62))
	var text io.Reader = buffered
	for first, _ := buffered.Peek(1); string(first) == "\x00"; first, _ = buffered.Peek(1) {
		_, _ = buffered.Discard(1)
		f.start++
	}
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		f.gzipped = true
		if text, err = gzip.NewReader(buffered); err != nil {
			return err
		}
	}
	f.head, err = io.ReadAll(io.LimitReader(text, headBytes))
	return err
}

// judged returns the head, with a line's end if no more of it will be seen.
func (f *logFile) judged() []byte {
	if len(f.head) == headBytes {
		return slices.Concat(f.head, []byte("\n-\n"))
	} else if f.superseded {
		return slices.Concat(f.head, []byte("\n"))
	}
	return f.head
}

// unpack replaces a gzip file by its text.
func (f *logFile) unpack() error {
	if !f.gzipped {
		return nil
	}
	packed := f.File
	text, err := gzip.NewReader(io.NewSectionReader(packed, 0, 1<<62))
	if err != nil {
		return err
	}
	plain, err := os.CreateTemp("", "kernflow-")
	if err != nil {
		return err
	}
	defer packed.Close()
	f.File, f.gzipped, f.unpacked = plain, false, true
	_, err = io.Copy(plain, text)
	return err
}

func (f *logFile) close() {
	_ = f.Close() // nothing was written
	if f.unpacked {
		_ = os.Remove(f.Name())
	}
}

func (f *logFile) matches(p fingerprint) bool {
	size := int(min(p.Size, headBytes))
	if size == 0 || len(f.head) < size || xxhash.Sum64(f.head[:size]) != p.Head || f.unpack() != nil {
		return false
	}
	digest := xxhash.New()
	_, err := io.Copy(digest, io.NewSectionReader(f, f.start, p.Size))
	return err == nil && digest.Sum64() == p.All
}

// neighbour is a file that may be a rotated one.
type neighbour struct {
	name string
	info fs.FileInfo
}

// stem is what a log's rotated files start with: sensors for sensors.csv.
func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// neighbours lists the other files in a log's folder, and those of its stem one folder down, from the oldest to the newest.
func neighbours(path string) (found []neighbour) {
	var list func(dir string, top bool)
	list = func(dir string, top bool) {
		entries, _ := os.ReadDir(dir) // a folder that cannot be read has nothing to offer
		for _, entry := range entries {
			name := filepath.Join(dir, entry.Name())
			if entry.IsDir() && top {
				list(name, false)
			} else if entry.Type().IsRegular() && name != path && (top || strings.HasPrefix(entry.Name(), stem(path))) {
				if info, err := entry.Info(); err == nil {
					found = append(found, neighbour{name, info})
				}
			}
		}
	}
	list(filepath.Dir(path), true)
	slices.SortFunc(found, func(a, b neighbour) int {
		byName := cmp.Or(len(a.name)-len(b.name), strings.Compare(a.name, b.name))
		if counted.MatchString(a.name) && counted.MatchString(b.name) {
			byName = -byName
		}
		return cmp.Or(a.info.ModTime().Compare(b.info.ModTime()), byName)
	})
	return found
}

var (
	// counted matches names such as log.csv.2, which is older than log.csv.1.
	counted = regexp.MustCompile(`\.\d{1,3}(\.[a-z]+)*$`)
	digits  = regexp.MustCompile(`\d+`)
)

// pattern is the same for all the files that one scheme of rotation makes, and empty for the files of other logs.
func pattern(path, name string) string {
	rest, ok := strings.CutPrefix(strings.TrimSuffix(filepath.Base(name), ".gz"), stem(path))
	if !ok {
		return ""
	}
	return filepath.Dir(name) + "/" + digits.ReplaceAllString(rest, "0")
}

// locate opens the rotated file that has a fingerprint, if there is one, and those rotated after it, in order.
func locate(path string, p fingerprint) (match *logFile, later []*logFile) {
	for p.Size > 0 {
		files := neighbours(path)
		at := len(files) - 1
		for ; at >= 0; at-- {
			if files[at].info.Size() < p.Size && !strings.HasSuffix(files[at].name, ".gz") {
				continue
			} else if f, err := openLog(files[at].name); err == nil && f.matches(p) {
				match = f
				break
			} else if err == nil {
				f.close()
			}
		}
		for _, n := range files[at+1:] {
			if match == nil || pattern(path, n.name) == "" || pattern(path, n.name) != pattern(path, match.name) {
				continue
			} else if _, err := os.Stat(strings.TrimSuffix(n.name, ".gz")); err == nil && strings.HasSuffix(n.name, ".gz") {
				continue // it is being packed
			} else if f, err := openLog(n.name); err == nil {
				later = append(later, f)
			}
		}
		// A rotation during the search may have hidden a file.
		if slices.Equal(identities(path, files), identities(path, neighbours(path))) {
			break
		}
		closeLogs(append(later, match))
		match, later = nil, nil
	}
	return match, later
}

// identities changes when a file of the log's stem is added, removed or renamed.
func identities(path string, files []neighbour) (names []string) {
	for _, n := range files {
		if pattern(path, n.name) != "" {
			names = append(names, n.name)
			if now, err := os.Stat(n.name); err != nil || !os.SameFile(now, n.info) {
				names = append(names, "")
			}
		}
	}
	slices.Sort(names)
	return names
}

func closeLogs(files []*logFile) {
	for _, f := range files {
		if f != nil {
			f.close()
		}
	}
}

// findLog opens the file that has a fingerprint: the log itself, or else a rotated one. It returns nil if there is none.
func findLog(path string, p fingerprint) *logFile {
	if f, err := openLog(path); err == nil && f.matches(p) {
		return f
	} else if err == nil {
		f.close()
	}
	match, later := locate(path, p)
	if closeLogs(later); match != nil {
		match.superseded = len(later) > 0
	}
	return match
}

// notLines matches the start of Parquet, Arrow, a workbook and a JSON array.
var notLines = regexp.MustCompile(`^(PAR1\x15|ARROW1\x00|PK\x03\x04|\s*\[\s*\{)`)

// awaitNextLog waits for the first file after the bookmarked one that has a row.
func awaitNextLog(ctx context.Context, path string, after bookmark, to feedback.Reporter) (*logFile, error) {
	for first := true; ; first = false {
		// The log is opened first, so that a rotation meanwhile shows among the rotated files.
		current, err := openLog(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			if first && after.Size == 0 {
				to.Noticef("waiting for %s, which does not exist yet", path)
			}
		case err != nil:
			return nil, err
		case current.gzipped || notLines.Match(current.head):
			current.close()
			return nil, fmt.Errorf("%s is not plain text with a row on each line, so it cannot be followed", path)
		}
		match, files := locate(path, after.fingerprint)
		files = append(files, current)
		next := slices.IndexFunc(files, func(f *logFile) bool {
			if f == nil || f != current && current != nil && bytes.HasPrefix(current.head, f.head) {
				return false // a copy of the log that has yet to be truncated
			}
			f.superseded = slices.Index(files, f) < len(files)-2
			hasRow, _ := after.Header.Judge(f.judged())
			return hasRow
		})
		if next >= 0 {
			chosen := files[next]
			files[next] = match
			closeLogs(files)
			if err := chosen.unpack(); err != nil {
				chosen.close()
				return nil, fmt.Errorf("cannot unpack %s: %w", chosen.name, err)
			}
			return chosen, nil
		}
		closeLogs(append(files, match))
		if err := pause(ctx, time.Now()); err != nil {
			return nil, err
		}
	}
}
