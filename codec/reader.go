package codec

import (
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
)

// Decode reads one whole IPC stream, and joins its record batches. The result
// may point into data, so the caller must not change data afterwards. Any input
// is safe: what is damaged, cut short or over a limit is an error.
//
// Decode does not write to data, but the race detector counts it as a write.
func Decode(data []byte) (*Batch, error) {
	if err := checkMessageSize(len(data), 0); err != nil {
		return nil, err
	}
	r, err := open(source{data: data}, messageLimits)
	if err != nil {
		return nil, err
	}
	var batches []*Batch
	for rows := 0; ; {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		rows += b.Rows()
		if err := checkMessageSize(len(data), rows); err != nil {
			return nil, err
		}
		batches = append(batches, b)
	}
	if batches == nil {
		batches = append(batches, r.Empty())
	}
	if r.decoder.schema != "" {
		decoders.put(r.decoder)
	}
	return Concat(batches...)
}

func checkMessageSize(bytes, rows int) error {
	if int64(bytes) > messageLimits.bytes {
		return fmt.Errorf("a message of %d bytes is over the limit of %d; use smaller batches", bytes, messageLimits.bytes)
	}
	if int64(rows) > messageLimits.rows {
		return fmt.Errorf("a message of %d rows is over the limit of %d; use smaller batches", rows, messageLimits.rows)
	}
	return nil
}

// Reader reads an IPC stream or file (Feather version 2) from front to back, one
// record batch at a time, with the checks of Decode. It is not safe for
// concurrent use.
type Reader struct {
	framer       framer
	limits       limits
	usage        usage
	decoder      *decoder
	dictionaries map[int64]*dictionary
	empty        *Batch
	decompressor decompressor
	random       *io.SectionReader // the whole input, until the first batch; nil for a pipe
	hasReadAhead bool              // all dictionaries have been read
	err          error
}

// NewReader reads the columns' names and types from r. A file whose dictionaries
// follow its rows can be read only if r also has the ReadAt and Size methods of
// an io.SectionReader.
func NewReader(r io.Reader) (*Reader, error) {
	random, err := remainder(r)
	if err != nil {
		return nil, err
	}
	reader, err := open(source{reader: r}, fileLimits)
	if err == nil && reader.framer.file {
		reader.random = random
	}
	return reader, err
}

func open(s source, l limits) (*Reader, error) {
	r := &Reader{framer: framer{source: s, maxBody: l.bytes}, limits: l}
	m, err := r.framer.first()
	if err != nil {
		return nil, err
	}
	if m.kind != ipc.MessageSchema {
		return nil, damaged("the stream does not start with a schema")
	}
	r.usage.present = m.size()
	var cached bool
	r.decoder, cached = decoders.take(func(d *decoder) bool { return d.schema == string(m.metadata) })
	if cached {
		return r, nil
	}
	if r.decoder, r.dictionaries, err = parseSchema(m.metadata); err != nil {
		return nil, err
	}
	if len(r.dictionaries) == 0 && !l.perBatch {
		r.decoder.schema = string(m.metadata)
	}
	return r, nil
}

// Empty returns the columns, with no rows.
func (r *Reader) Empty() *Batch {
	if r.empty == nil {
		fields := make([]arrow.Field, len(r.decoder.fields))
		for i := range fields {
			fields[i] = r.decoder.fields[i].Field
		}
		r.empty = emptyBatch(fields)
	}
	return r.empty
}

// Next returns the next record batch, which may have no rows and stays valid
// after later calls. At the end it returns io.EOF; input that is cut short is
// another error. After an error, every call returns it again.
func (r *Reader) Next() (*Batch, error) {
	for r.err == nil {
		var b *Batch
		b, r.err = r.step()
		if b != nil {
			return b, nil
		}
	}
	return nil, r.err
}

// step reads one message, and returns nil for a dictionary.
func (r *Reader) step() (*Batch, error) {
	m, err := r.framer.next()
	if err != nil {
		return nil, err
	}
	switch m.kind {
	case ipc.MessageDictionaryBatch:
		if r.hasReadAhead {
			return nil, nil
		}
		return nil, r.readDictionary(m)
	case ipc.MessageRecordBatch:
		if file := r.random; file != nil {
			r.random = nil
			if err := r.readAhead(file); err != nil {
				return nil, err
			}
		}
		b, err := r.readBatch(m)
		if err != nil {
			return nil, fmt.Errorf("record batch %d: %w", r.framer.batches, err)
		}
		return b, nil
	case ipc.MessageSchema:
		return nil, fmt.Errorf("a second Arrow stream starts at byte %d; put all batches in one stream", r.framer.offset-m.size())
	}
	return nil, damaged("the message at byte %d is not a batch", r.framer.offset-m.size())
}

func (r *Reader) readBatch(m *message) (*Batch, error) {
	if r.limits.perBatch {
		defer func(before usage) { r.usage = before }(r.usage)
	}
	columns, err := r.decode(r.decoder, m)
	if err != nil {
		return nil, err
	}
	for i := range columns {
		if c := &columns[i]; isNested(valueType(c.dataType())) {
			if largest, _ := expandedSize(c.values.array); largest > maxNestedValue {
				return nil, fmt.Errorf("column %q: one nested value may take more than %d MiB; flatten or drop the column", c.name, maxNestedValue>>20)
			}
		}
	}
	return &Batch{stored: columns}, nil
}
