package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow/ipc"
)

const (
	fileMagic    = "ARROW1"
	fileStart    = fileMagic + "\x00\x00"
	continuation = "\xff\xff\xff\xff"
	endOfStream  = continuation + "\x00\x00\x00\x00"
	prefixBytes  = 8  // the continuation marker and the metadata's length
	pairBytes    = 16 // a FieldNode or a Buffer: two int64s
	blockBytes   = 24 // a batch's entry in a file's footer
)

var errCut = errors.New("the Arrow data is cut short; close its writer, or copy it again")

// source hands out bytes from a message in memory, or else from a reader.
type source struct {
	data   []byte
	reader io.Reader
	offset int64
}

// A stated length is believed only up to trustedRead bytes, or readGrowth times
// what has arrived. Reaching a long one copies a fifteenth of it.
const (
	trustedRead = 1 << 20
	readGrowth  = 16
)

func (s *source) take(size int64) ([]byte, error) {
	if s.reader == nil {
		if size > int64(len(s.data))-s.offset {
			return nil, errCut
		}
		s.offset += size
		return s.data[s.offset-size : s.offset : s.offset], nil
	}
	var got []byte
	for int64(len(got)) < size {
		next := size
		for next > max(trustedRead, readGrowth*s.offset) {
			next = (next + readGrowth - 1) / readGrowth
		}
		grown := make([]byte, next)
		n, err := io.ReadFull(s.reader, grown[copy(grown, got):])
		s.offset += int64(n)
		if errors.Is(err, io.EOF) || err == io.ErrUnexpectedEOF {
			return nil, errCut
		} else if err != nil {
			return nil, err
		}
		got = grown
	}
	return got, nil
}

// rest returns what remains, up to limit bytes.
func (s *source) rest(limit int64) ([]byte, error) {
	if s.reader == nil {
		return s.take(min(limit, int64(len(s.data))-s.offset))
	}
	return io.ReadAll(io.LimitReader(s.reader, limit))
}

// framer splits an IPC stream, or the stream inside an IPC file, into messages.
type framer struct {
	source
	maxBody  int64
	file     bool
	batches  int
	peeked   []byte    // a prefix that was read to find the end of a bare schema
	skipRows io.Seeker // if set, it is the reader, and record batches come without their bodies
}

func (f *framer) first() (*message, error) {
	prefix, err := f.take(prefixBytes)
	if errors.Is(err, errCut) {
		return nil, errors.New("the data is too short to be Arrow; supply a whole Arrow IPC stream")
	}
	f.file = string(prefix) == fileStart
	if f.file {
		if f.reader == nil {
			return nil, errors.New("the message is an Arrow file; send the IPC stream format instead")
		}
		// Some writers pad the magic word to 64 bytes.
		for prefix, err = f.take(prefixBytes); err == nil && f.offset <= 64 && binary.LittleEndian.Uint64(prefix) == 0; {
			prefix, err = f.take(prefixBytes)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(prefix, []byte("FEA1")):
		return nil, errors.New("the data is Feather version 1; write it as version 2")
	case f.file && string(prefix[:4]) != continuation:
		return f.bareSchema(prefix)
	case string(prefix[:4]) != continuation || string(prefix) == endOfStream:
		return nil, fmt.Errorf("the data starts with %q, not an Arrow schema; supply Arrow IPC as Arrow 0.15 or later writes it", prefix)
	}
	return f.read(prefix)
}

// bareSchema reads the schema of a file from Polars, which states no length for
// it. It runs up to the next message.
func (f *framer) bareSchema(metadata []byte) (*message, error) {
	start := f.offset - prefixBytes
	for len(metadata) <= maxMetadataBytes {
		word, err := f.take(prefixBytes)
		if err != nil {
			return nil, err
		}
		if string(word[:4]) == continuation {
			f.peeked = word
			return f.parse(metadata, start)
		}
		metadata = append(metadata, word...)
	}
	return nil, damaged("the file does not start with a schema")
}

func (f *framer) prefix() ([]byte, error) {
	if word := f.peeked; word != nil {
		f.peeked = nil
		return word, nil
	}
	return f.take(prefixBytes)
}

// next returns io.EOF only at a complete end with nothing after it.
func (f *framer) next() (*message, error) {
	prefix, err := f.prefix()
	switch {
	case err != nil:
		return nil, err
	case string(prefix) == endOfStream && f.file:
		return nil, f.footer(nil)
	case string(prefix) == endOfStream:
		if rest, err := f.rest(1); err != nil {
			return nil, err
		} else if len(rest) > 0 {
			return nil, fmt.Errorf("more data follows the Arrow stream's end at byte %d; put all batches in one stream", f.offset)
		}
		return nil, io.EOF
	case string(prefix[:4]) == continuation:
		return f.read(prefix)
	case f.file:
		// Some writers go straight from the last batch to the footer.
		return nil, f.footer(prefix)
	}
	return nil, damaged("no message starts at byte %d", f.offset-prefixBytes)
}

func (f *framer) read(prefix []byte) (*message, error) {
	start := f.offset - prefixBytes
	size := int64(binary.LittleEndian.Uint32(prefix[4:]))
	if size > maxMetadataBytes {
		return nil, damaged("the metadata at byte %d claims %d bytes, over the limit of %d MiB", start, size, maxMetadataBytes>>20)
	}
	metadata, err := f.take(size)
	if err != nil {
		return nil, err
	}
	return f.parse(metadata, start)
}

// parse checks a message's metadata, and reads its body.
func (f *framer) parse(metadata []byte, start int64) (*message, error) {
	m, size, err := parseMessage(metadata)
	switch {
	case err != nil || size < 0:
		return nil, damaged("the metadata at byte %d is unreadable", start)
	case m.version != ipc.MetadataV4 && m.version != ipc.MetadataV5:
		return nil, fmt.Errorf("the Arrow metadata at byte %d has version %d; write version 4 or 5", start, m.version+1)
	case size > f.maxBody:
		return nil, fmt.Errorf("the batch at byte %d claims %d bytes, over the limit of %d GiB; use smaller batches", start, size, f.maxBody>>30)
	}
	if m.kind == ipc.MessageRecordBatch {
		f.batches++
		if f.skipRows != nil {
			f.offset += size
			_, err = f.skipRows.Seek(size, io.SeekCurrent)
			return m, err
		}
	}
	m.body, err = f.take(size)
	return m, err
}

// footer checks that a file ends properly and lists as many batches as were read.
func (f *framer) footer(start []byte) (err error) {
	rest, err := f.rest(maxMetadataBytes + int64(f.batches)*blockBytes)
	if err != nil {
		return err
	}
	tail, whole := bytes.CutSuffix(append(start, rest...), []byte(fileMagic))
	if !whole || len(tail) < 4 {
		return errCut
	}
	end := int64(len(tail) - 4)
	padding := end - int64(binary.LittleEndian.Uint32(tail[end:]))
	if padding < 0 || len(bytes.TrimLeft(tail[:padding], "\x00")) > 0 {
		return damaged("the file's footer does not follow its last batch")
	}
	defer recoverMetadata(&err)
	if listed := len(rootOf(tail[padding:end]).list(footerBatches, blockBytes)) / blockBytes; listed != f.batches {
		return damaged("the file holds %d batches but its footer lists %d", f.batches, listed)
	}
	return io.EOF
}
