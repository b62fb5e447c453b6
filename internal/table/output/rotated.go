package output

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// rotatedFile is what a rotation made of a sink's file.
type rotatedFile struct {
	path string
	// end is the position at which its rows end.
	end int64
	// plain says that it is uncompressed, and holds nothing else.
	plain bool
}

// findRotated looks beside the file for its rows: under any name if it was renamed,
// and under a name like its own if it was copied or compressed.
func (t *textFile) findRotated(recent recentRows) (best rotatedFile, ok bool) {
	// A second look finds a file that was renamed or compressed during the first.
	for range 2 {
		for _, own := range slices.Compact([]string{t.path, linkTarget(t.path)}) {
			entries, _ := os.ReadDir(filepath.Dir(own)) // the journal serves without them
			for _, entry := range entries {
				found, matches := t.examine(filepath.Join(filepath.Dir(own), entry.Name()), filepath.Base(own), recent)
				if matches && (!ok || found.end > best.end) {
					best, ok = found, true
				}
				if ok && best.end == t.End {
					return best, true
				}
			}
		}
	}
	return best, ok
}

func (t *textFile) examine(path, own string, recent recentRows) (rotatedFile, bool) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || filepath.Base(path) == own {
		return rotatedFile{}, false
	}
	renamed := t.Inode != 0 && inodeOf(info) == t.Inode
	// An older file, or another sink's, may hold equal rows.
	copied := namedAfter(filepath.Base(path), own) && len(t.Start) > 0 && !info.ModTime().Before(t.Began) && !isDir(path+".kernflow")
	if !renamed && !copied {
		return rotatedFile{}, false
	}
	file, err := os.Open(path)
	if err != nil {
		return rotatedFile{}, false
	}
	defer file.Close()
	text, zipped := io.Reader(file), strings.HasSuffix(path, ".gz")
	if zipped {
		if text, err = gzip.NewReader(file); err != nil {
			return rotatedFile{}, false
		}
	}
	matched, more, err := t.compare(text, recent)
	found := rotatedFile{path, t.positionAt(matched), !zipped && !more}
	switch {
	case err != nil:
		return found, false
	case more:
		return found, renamed && found.end > t.Base && found.end >= t.saved
	case t.rowStart(found.end, recent) == t.Base:
		// With no whole row to compare, only the inode or the modification time can identify it.
		return found, renamed && t.Sent == t.Base || copied && info.ModTime().After(t.Began)
	}
	return found, true
}

// namedAfter accepts names like out.csv.1, out.csv-20260101.gz and out.1.csv for out.csv.
func namedAfter(name, own string) bool {
	extension := filepath.Ext(own)
	rest, ok := strings.CutPrefix(strings.TrimSuffix(name, ".gz"), strings.TrimSuffix(own, extension))
	return ok && (strings.HasPrefix(rest, extension) || strings.IndexAny(rest, ".-_") == 0 && strings.HasSuffix(rest, extension))
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// linkTarget follows symbolic links, also to a file that is gone.
func linkTarget(path string) string {
	for range 40 {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		path = target
	}
	return path
}

// compare returns how many bytes of text agree with what the file should hold, and whether more follow.
// It takes on trust the part between the file's start and the recent rows.
func (t *textFile) compare(text io.Reader, recent recentRows) (matched int64, more bool, err error) {
	start := slices.Concat(t.Header, t.Start)
	if matched, more, err = commonPrefix(text, start); err != nil || matched < int64(len(start)) {
		return matched, more, err
	}
	skipped, err := skipBytes(text, t.sizeAt(recent.from)-matched)
	matched += skipped
	if err != nil || matched < t.sizeAt(recent.from) {
		return matched, false, err
	}
	rest := recent.since(t.positionAt(matched))
	n, more, err := commonPrefix(text, rest)
	matched += n
	if err != nil || n < int64(len(rest)) {
		return matched, more, err
	}
	n, err = io.Copy(io.Discard, io.LimitReader(text, 1))
	return matched, n > 0, err
}

// commonPrefix reads as much as want holds. It returns the length of their common start, and whether they differ after it.
func commonPrefix(text io.Reader, want []byte) (n int64, differ bool, err error) {
	got, err := io.ReadAll(io.LimitReader(text, int64(len(want))))
	if bytes.HasPrefix(want, got) {
		return int64(len(got)), false, err
	}
	for got[n] == want[n] {
		n++
	}
	return n, true, err
}

// skipBytes skips up to n bytes, by seeking if it can, and returns how many there were.
func skipBytes(text io.Reader, n int64) (int64, error) {
	file, seekable := text.(*os.File)
	if n <= 0 || !seekable {
		return io.Copy(io.Discard, io.LimitReader(text, n))
	}
	at, err := file.Seek(0, io.SeekCurrent)
	size, sizeErr := file.Seek(0, io.SeekEnd)
	n = max(min(n, size-at), 0)
	_, seekErr := file.Seek(at+n, io.SeekStart)
	return n, errors.Join(err, sizeErr, seekErr)
}

// rowStart returns the start of the row that a position lies in.
func (t *textFile) rowStart(position int64, recent recentRows) int64 {
	from := max(recent.from, t.Base)
	if position <= from || position == t.End {
		return position
	}
	start, inQuotes := from, false
	for i, c := range recent.since(from)[:position-from] {
		if c == '"' && t.quoted {
			inQuotes = !inQuotes
		} else if c == '\n' && !inQuotes {
			start = from + int64(i) + 1
		}
	}
	return start
}

// dropTornRow cuts off a row that a kill or the copy caught half written. The new file gets all of it.
func (t *textFile) dropTornRow(found rotatedFile, recent recentRows) {
	start := t.rowStart(found.end, recent)
	if start < found.end && (!found.plain || os.Truncate(found.path, t.sizeAt(start)) != nil) {
		t.log.Warn("the rotated file ends with part of a row, which the new file has in full", "rotated", found.path)
	}
}
