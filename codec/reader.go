package codec

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

// Decode reads one whole IPC stream, and joins its record batches. The result
// may point into data, so the caller must not change data afterwards. Any input
// is safe: what is damaged, cut short or over a limit is an error.
func Decode(data []byte) (*Batch, error) {
	if err := checkMessageSize(len(data), 0); err != nil {
		return nil, err
	}
	r, err := open(source{data: data}, messageLimits)
	if err != nil {
		return nil, err
	}
	batches, rows := []*Batch{r.empty}, 0
	for {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return Concat(batches...)
		} else if err != nil {
			return nil, err
		}
		rows += b.Rows()
		if err := checkMessageSize(len(data), rows); err != nil {
			return nil, err
		}
		batches = append(batches, b)
	}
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
	fields       []field
	dictionaries map[int64]*dictionary
	empty        *Batch
	decompressor decompressor
	random       *io.SectionReader // the whole input, until the first batch; nil for a pipe
	readEarly    []int64           // where the dictionaries are that lookAhead has read
	err          error
}

// dictionary is the current content of one of a stream's dictionaries.
type dictionary struct {
	field field
	users int      // fields that refer to it
	parts []vector // the values, then any deltas not yet joined to them
	usage usage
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
	if m.kind != kindSchema {
		return nil, damaged("the stream does not start with a schema")
	}
	if r.fields, r.dictionaries, err = parseSchema(m.header); err != nil {
		return nil, err
	}
	r.usage.present = m.size()
	columns := make([]Column, len(r.fields))
	for i := range columns {
		f := &r.fields[i]
		columns[i] = Column{name: f.Name, metadata: f.Metadata, values: f.empty()}
	}
	if r.empty, err = NewBatch(columns...); err != nil {
		return nil, err
	}
	return r, nil
}

// Empty returns the columns, with no rows.
func (r *Reader) Empty() *Batch { return r.empty }

// Next returns the next record batch, which may have no rows and stays valid
// after later calls. At the end it returns io.EOF; input that is cut short is
// another error. After an error, every call returns it again.
func (r *Reader) Next() (*Batch, error) {
	for r.err == nil {
		var b *Batch
		if b, r.err = r.step(); b != nil {
			return b, nil
		}
	}
	return nil, r.err
}

// step reads one message, and returns nil for a dictionary.
func (r *Reader) step() (*Batch, error) {
	m, err := r.framer.next()
	if errors.Is(err, io.EOF) && len(r.readEarly) > 0 {
		return nil, damaged("the footer lists a dictionary at byte %d, where no message starts", r.readEarly[0])
	}
	if err != nil {
		return nil, err
	}
	switch m.kind {
	case kindDictionary:
		if len(r.readEarly) > 0 && r.readEarly[0] == r.framer.offset-m.size() {
			r.readEarly = r.readEarly[1:]
			return nil, nil
		}
		return nil, r.readDictionary(m)
	case kindBatch:
		if file := r.random; file != nil {
			r.random = nil
			if err := r.lookAhead(file); err != nil {
				return nil, err
			}
		}
		b, err := r.readBatch(m)
		if err != nil {
			return nil, fmt.Errorf("record batch %d: %w", r.framer.batches, err)
		}
		return b, nil
	case kindSchema:
		return nil, fmt.Errorf("a second Arrow stream starts at byte %d; put all batches in one stream", r.framer.offset-m.size())
	}
	return nil, damaged("the message at byte %d is not a batch", r.framer.offset-m.size())
}

func (r *Reader) readBatch(m *message) (*Batch, error) {
	if r.limits.perBatch {
		defer func(before usage) { r.usage = before }(r.usage)
	}
	l, err := newLoader(r, m, m.header)
	if err != nil {
		return nil, err
	}
	columns := slices.Clone(r.empty.columns)
	for i := range columns {
		c := &columns[i]
		if c.values, err = l.column(&r.fields[i]); err == nil {
			err = checkNestedSize(&c.values)
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", c.name, err)
		}
	}
	if err := l.finish(); err != nil {
		return nil, err
	}
	return &Batch{columns: columns}, nil
}

func checkNestedSize(v *vector) error {
	if _, nested := valueType(v.typ).(arrow.NestedType); nested {
		if largest, _ := weigh(v); largest > maxNestedValue {
			return fmt.Errorf("one nested value may take more than %d MiB; flatten or drop the column", maxNestedValue>>20)
		}
	}
	return nil
}

func (r *Reader) readDictionary(m *message) error {
	id := m.header.integer(dictionaryID, 8, 0)
	d := r.dictionaries[id]
	if d == nil {
		return damaged("no column uses dictionary %d", id)
	}
	if !m.header.flag(dictionaryIsDelta) {
		if r.limits.perBatch {
			r.usage = r.usage.minus(d.usage)
		}
		d.parts, d.usage = nil, usage{}
	}
	before := r.usage
	values, err := r.loadDictionary(m, d)
	if err == nil {
		// Columns that share a dictionary each get their own when written.
		size := int64(len(m.body)) + r.usage.minus(before).expanded
		err = r.usage.expand(size*int64(d.users-1), r.limits)
	}
	if err != nil {
		return fmt.Errorf("the dictionary of %q: %w", d.field.Name, err)
	}
	d.parts, d.usage = append(d.parts, values), d.usage.plus(r.usage.minus(before))
	return nil
}

func (r *Reader) loadDictionary(m *message, d *dictionary) (vector, error) {
	l, err := newLoader(r, m, m.header.child(dictionaryData))
	if err != nil {
		return vector{}, err
	}
	values, err := l.column(&d.field)
	if err != nil {
		return vector{}, err
	}
	return values, l.finish()
}

// current returns a dictionary's values as the children of a vector of indices.
func (r *Reader) current(d *dictionary) ([]vector, error) {
	if len(d.parts) > 1 {
		if err := r.usage.expand(d.usage.present+d.usage.expanded, r.limits); err != nil {
			return nil, err
		}
		parts := make([]rowRange, len(d.parts))
		for i := range parts {
			parts[i] = allRows(&d.parts[i])
		}
		joined, err := gather(d.field.Type, parts)
		if err != nil {
			return nil, err
		}
		d.parts = []vector{joined}
	}
	return d.parts[:1:1], nil
}
