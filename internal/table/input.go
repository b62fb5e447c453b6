package table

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
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const readBytes = 256 << 10

// input is the bytes of a file or pipe, decompressed.
type input struct {
	// statedRows is 0 unless the format says how many there are.
	statedRows int64
	*bufio.Reader
	name    string // for messages
	file    io.ReaderAt
	regular bool // reading never waits for a writer, and can be repeated
	start   int64
	size    int64
	gzipped bool
	// encoding is that of text with no byte-order mark.
	encoding encoding.Encoding
	read     atomic.Int64
	closed   chan struct{} // stops the goroutine that reads a pipe
	close    func() error
}

// openInput calls the file by the options' name, or if that is empty, by its path.
func openInput(path string, o Options) (*input, error) {
	in, file := &input{name: "standard input", closed: make(chan struct{}), encoding: o.Encoding.named}, os.Stdin
	if o.Content != nil {
		in.name, in.close = path, func() error { return nil }
		return in, in.replace(o.Content)
	} else if o.From != nil {
		in.name, in.close = cmp.Or(o.Name, path), sync.OnceValue(func() error { close(in.closed); return nil })
		if section, ok := o.From.(*io.SectionReader); ok {
			in.file, in.regular, in.size = section, true, section.Size()
		}
		return in, in.decompress(o.From)
	} else if path != "-" {
		var err error
		if file, err = os.Open(path); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot open %s: %w; check the path", path, fs.ErrNotExist)
		} else if err != nil {
			return nil, fmt.Errorf("cannot %w", err)
		}
		in.name = path
	}
	in.name, in.file = cmp.Or(o.Name, in.name), file
	in.close = sync.OnceValue(func() error {
		close(in.closed)
		if path == "-" {
			return nil
		}
		return file.Close()
	})
	if err := in.begin(file); err != nil {
		_ = in.close() // nothing was written, and err says more
		return nil, err
	}
	return in, nil
}

func (in *input) begin(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return in.failure(err)
	}
	if info.IsDir() {
		return fmt.Errorf("%s is a directory; name a file in it", in.name)
	}
	in.regular = info.Mode().IsRegular()
	if in.regular {
		// The shell may hand over a file that is already part read.
		if in.start, err = file.Seek(0, io.SeekCurrent); err != nil {
			return in.failure(err)
		}
		in.size = info.Size() - in.start
	}
	return in.decompress(file)
}

// replace makes the input start again, with bytes from memory.
func (in *input) replace(content []byte) error {
	from := bytes.NewReader(content)
	in.file, in.regular, in.start, in.size = from, true, 0, from.Size()
	in.read.Store(0)
	return in.decompress(from)
}

func (in *input) decompress(raw io.Reader) error {
	in.Reader = bufio.NewReaderSize(&countingReader{from: raw, count: &in.read}, readBytes)
	in.gzipped = in.startsWith("\x1f\x8b")
	if in.gzipped {
		unzipped, err := gzip.NewReader(in.Reader)
		if err != nil {
			return in.failure(err)
		}
		in.Reader = bufio.NewReaderSize(unzipped, readBytes)
	}
	return nil
}

// seekable returns all the bytes for random access. Those of a pipe or a gzip file are first copied to a temporary file.
func (in *input) seekable() (*io.SectionReader, error) {
	if in.regular && !in.gzipped {
		return io.NewSectionReader(countingReaderAt{in}, in.start, in.size), nil
	}
	copied, err := os.CreateTemp("", "kernflow-")
	if err != nil {
		return nil, err
	}
	closeInput := in.close
	in.close = sync.OnceValue(func() error { return errors.Join(closeInput(), copied.Close(), os.Remove(copied.Name())) })
	size, err := io.Copy(copied, in.Reader)
	if err != nil {
		return nil, in.failure(err)
	}
	return io.NewSectionReader(copied, 0, size), nil
}

// countingReaderAt counts progress for an input that is read out of order.
type countingReaderAt struct{ in *input }

func (c countingReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.in.file.ReadAt(p, offset)
	c.in.read.Store(min(c.in.read.Load()+int64(n), c.in.size))
	return n, err
}

// startsWith looks one byte at a time, because a pipe may hold a whole table
// that is shorter than magic.
func (in *input) startsWith(magic string) bool {
	for i := range len(magic) {
		if head, err := in.Peek(i + 1); err != nil || head[i] != magic[i] {
			return false
		}
	}
	return true
}

// failure explains an error from reading. It does not wrap err, which callers
// could mistake for the end of the table.
func (in *input) failure(err error) error {
	if errors.Is(err, ErrUnfinished) {
		return err
	} else if in.gzipped {
		return fmt.Errorf("%s is a gzip file that is cut short or damaged (%s); copy or compress it again", in.name, err.Error())
	}
	return fmt.Errorf("cannot read %s: %s", in.name, err.Error())
}

// failureBeforeEnd is like failure, but passes nil and io.EOF through.
func (in *input) failureBeforeEnd(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return in.failure(err)
}

// countingReader counts bytes. It repeats its first error, which Peek would
// otherwise swallow.
type countingReader struct {
	from  io.Reader
	count *atomic.Int64
	err   error
}

func (c *countingReader) Read(p []byte) (n int, err error) {
	if c.err == nil {
		n, c.err = c.from.Read(p)
		c.count.Add(int64(n))
	}
	return n, c.err
}

// readResult is the outcome of one read from a pipe.
type readResult[T any] struct {
	value T
	err   error
}

// readAhead calls read on another goroutine until it fails or in is closed, so
// that the caller can stop waiting for an idle pipe.
func readAhead[T any](in *input, depth int, read func() (T, error)) <-chan readResult[T] {
	reads := make(chan readResult[T], depth)
	go func() {
		for {
			value, err := read()
			select {
			case reads <- readResult[T]{value, err}:
			case <-in.closed:
				return
			}
			if err != nil {
				return
			}
		}
	}()
	return reads
}

// ErrUnfinished ends [Options.From] like [io.EOF], except that a last line without its end is no row. The reader passes it on.
var ErrUnfinished = errors.New("the rest of the table has yet to be written")

// errTimeout means that no more input arrived on a pipe in time.
var errTimeout = errors.New("no more input has arrived")

// Encoding is a text's encoding. The zero value is UTF-8.
type Encoding struct{ named encoding.Encoding }

// UnmarshalText takes the names that browsers know.
func (e *Encoding) UnmarshalText(name []byte) (err error) {
	if e.named, err = htmlindex.Get(string(name)); err != nil {
		return fmt.Errorf("%q is not the name of an encoding, such as windows-1252, latin1, shift_jis or gbk", name)
	}
	return nil
}

// Decode converts a whole text to UTF-8. The zero Encoding leaves it as it is.
func (e Encoding) Decode(text []byte) ([]byte, error) {
	if e.named == nil {
		return text, nil
	}
	return e.named.NewDecoder().Bytes(text)
}

const notUTF8 = "is not UTF-8 text; save the file as UTF-8, or name its encoding, such as --encoding windows-1252"

// textBuffer buffers the input, decoded to UTF-8.
type textBuffer struct {
	in    *input
	text  io.Reader
	reads <-chan readResult[[]byte] // nil for a regular file
	data  []byte
	used  int   // data[:used] has been scanned
	keep  bool  // scanned data stays, to be scanned again
	end   error // what follows data: nil for more, io.EOF or a failure
}

func newTextBuffer(in *input) *textBuffer {
	b := &textBuffer{in: in, text: transform.NewReader(in, unicode.BOMOverride(cmp.Or(in.encoding, encoding.Nop).NewDecoder()))}
	if !in.regular {
		scratch := make([]byte, readBytes)
		b.reads = readAhead(in, 256, func() ([]byte, error) {
			n, err := b.text.Read(scratch)
			return bytes.Clone(scratch[:n]), err
		})
	}
	return b
}

func (b *textBuffer) unread() []byte { return b.data[b.used:] }

// fill reads more, or sets b.end. It fails only if it gives up waiting for a pipe.
func (b *textBuffer) fill(ctx context.Context, timeout <-chan time.Time) error {
	if !b.keep && b.used > 0 {
		b.data, b.used = b.data[:copy(b.data, b.unread())], 0
	}
	if b.reads == nil {
		goal := len(b.data) + readBytes
		b.data = slices.Grow(b.data, readBytes)
		for len(b.data) < goal && b.end == nil {
			n, err := b.text.Read(b.data[len(b.data):goal])
			b.data = b.data[:len(b.data)+n]
			b.setEnd(err)
		}
		return nil
	}
	for waiting := max(len(b.reads), 1); waiting > 0; waiting-- {
		select {
		case a := <-b.reads:
			b.data = append(b.data, a.value...)
			b.setEnd(a.err)
		case <-timeout:
			return errTimeout
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// fillUntil reads until one of the characters arrives, the input ends or a row
// is too long. Without it, a long row would be scanned again after each read.
func (b *textBuffer) fillUntil(ctx context.Context, timeout <-chan time.Time, characters string) error {
	for b.end == nil && len(b.unread()) <= maxRowBytes {
		seen := len(b.unread())
		if err := b.fill(ctx, timeout); err != nil {
			return err
		}
		if bytes.ContainsAny(b.unread()[seen:], characters) {
			break
		}
	}
	return nil
}

// lookAhead reads until size bytes are unread. A pipe gets as long as timeout allows.
func (b *textBuffer) lookAhead(ctx context.Context, timeout <-chan time.Time, size int) {
	for b.end == nil && len(b.unread()) < size {
		if b.fill(ctx, timeout) != nil {
			return
		}
	}
}

func (b *textBuffer) setEnd(err error) {
	b.end = err
	if err != nil && !errors.Is(err, io.EOF) {
		b.end = b.in.failure(err)
	}
}
