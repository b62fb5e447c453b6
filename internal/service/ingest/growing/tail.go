package growing

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/kernflow/kernflow/internal/table"
)

const (
	pollInterval = 50 * time.Millisecond
	// overlapBytes are read again with each read, to see that the file was not truncated and filled anew.
	overlapBytes = 4 << 10
)

// tail reads a log from its start and waits for more. It ends once the log is rotated and its writer has moved on.
type tail struct {
	ctx  context.Context
	path string
	// catchUp ends the reading where it would wait.
	catchUp bool

	mu     sync.Mutex
	header table.Header
	file   *logFile
	// unread is what is left of the file's head, which was read when it was chosen.
	unread []byte
	// size counts the bytes given out. head has the first of them, and recent the last.
	size         int64
	head, recent []byte
	digest       *xxhash.Digest
	scratch      []byte
}

func newTail(ctx context.Context, path string, file *logFile, header table.Header) *tail {
	return &tail{ctx: ctx, path: path, header: header, file: file, unread: file.head, digest: xxhash.New()}
}

func (t *tail) fingerprint() fingerprint {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.soFar()
}

func (t *tail) soFar() fingerprint {
	return fingerprint{Size: t.size, Head: xxhash.Sum64(t.head), All: t.digest.Sum64()}
}

func (t *tail) setHeader(header table.Header) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.header = header
}

func (t *tail) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.file.close()
}

func (t *tail) Read(p []byte) (int, error) {
	for since := time.Now(); ; {
		if n, err := t.poll(p); n > 0 || err != nil {
			return n, err
		} else if t.catchUp {
			return 0, table.ErrUnfinished
		}
		if err := pause(t.ctx, since); err != nil {
			return 0, err
		}
	}
}

// pause grows to a second for a file that has long been quiet, as a plant may follow hundreds.
func pause(ctx context.Context, quietSince time.Time) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(min(max(pollInterval, time.Since(quietSince)/20), time.Second)):
		return nil
	}
}

var errTruncated = errors.New("the file was truncated")

// poll returns no bytes and no error if more may come.
func (t *tail) poll(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// This comes before the read, so that the last bytes written to a renamed file are not missed.
	replaced := t.file.superseded || t.isReplaced()
	n, err := t.read(p)
	truncated := errors.Is(err, errTruncated)
	if !truncated && (n > 0 || err != nil || !replaced) {
		return n, err
	}
	// The same bytes may go on in another file: a copy, or a longer version that was moved into place.
	same := findLog(t.path, t.soFar())
	if same == nil {
		return 0, io.EOF
	} else if !truncated && same.name != t.path {
		same.close()
		return 0, io.EOF
	}
	t.file.close()
	t.file = same
	return 0, nil
}

// isReplaced reports whether another file has the log's name, and a row. Until then the writer may still add to this one.
func (t *tail) isReplaced() bool {
	if info, err := os.Stat(t.path); err != nil || os.SameFile(info, t.file.info) {
		return false
	}
	other, err := openLog(t.path)
	if err != nil {
		return false
	}
	defer other.close()
	hasRow, _ := t.header.Judge(other.judged())
	return hasRow
}

func (t *tail) read(p []byte) (n int, err error) {
	if len(t.unread) > 0 {
		n = copy(p, t.unread)
		t.unread = t.unread[n:]
	} else {
		overlap := len(t.recent)
		if len(t.scratch) < overlap+len(p) {
			t.scratch = make([]byte, overlapBytes+len(p))
		}
		n, err = t.file.ReadAt(t.scratch[:overlap+len(p)], t.file.start+t.size-int64(overlap))
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		} else if !bytes.HasPrefix(t.scratch[:n], t.recent) {
			return 0, errTruncated
		}
		n = copy(p, t.scratch[overlap:n])
	}
	t.size += int64(n)
	_, _ = t.digest.Write(p[:n])
	t.head = append(t.head, p[:min(n, headBytes-len(t.head))]...)
	t.recent = append(t.recent, p[max(n-overlapBytes, 0):n]...)
	t.recent = t.recent[max(len(t.recent)-overlapBytes, 0):]
	return n, nil
}
