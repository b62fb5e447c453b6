package codec

import (
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
)

// dictionary is one of a stream's dictionaries. Arrow reads its values as a record
// batch: as dictionaries, Arrow 17 wants them all before the rows, and misreads unions.
type dictionary struct {
	id      int64
	index   arrow.DataType
	ordered bool
	values  field
	decoder *decoder
	users   int        // fields that refer to it
	parts   []rowRange // the values, then any deltas not yet joined to them
	usage   usage
}

func newDictionary(encoding table) *dictionary {
	d := &dictionary{id: encoding.GetInt64Slot(encodingID, 0), index: arrow.PrimitiveTypes.Int32, ordered: encoding.GetBoolSlot(encodingOrdered, false)}
	if encoding.has(encodingIndexType) {
		index := encoding.child(encodingIndexType)
		d.index = integerType(index.GetInt32Slot(intBits, 0), index.GetBoolSlot(intSigned, false))
	}
	return d
}

// useDictionary turns a field of values into a field of indices.
func (f *field) useDictionary(dictionaries map[int64]*dictionary) error {
	own := f.dictionary
	own.values = field{Field: f.Field, stored: f.stored, children: f.children, arrays: f.arrays}
	if dictionaries[own.id] == nil {
		dictionaries[own.id] = own
	}
	shared := dictionaries[own.id]
	if own.index == nil || !arrow.TypeEqual(shared.values.Type, f.Type) {
		return damaged("dictionary %d has a wrong type", own.id)
	}
	shared.users++
	f.Type = &arrow.DictionaryType{IndexType: own.index, ValueType: shared.values.Type, Ordered: own.ordered}
	f.stored, f.children, f.dictionary = own.index, nil, shared
	return nil
}

func (r *Reader) readDictionary(m *message) (err error) {
	d := r.dictionaries[m.dictionaryID]
	if d == nil {
		return damaged("no column uses dictionary %d", m.dictionaryID)
	}
	if d.decoder == nil {
		if d.decoder, err = decoderFor([]field{d.values}); err != nil {
			return err
		}
	}
	if !m.isDelta {
		if r.limits.perBatch {
			r.usage = r.usage.minus(d.usage)
		}
		d.parts, d.usage = nil, usage{}
	}
	before := r.usage
	columns, err := r.decode(d.decoder, m)
	if err == nil {
		// Columns that share a dictionary each get their own when written.
		size := int64(len(m.body)) + r.usage.minus(before).expanded
		err = r.expand(size * int64(d.users-1))
	}
	if err != nil {
		return fmt.Errorf("dictionary %d: %w", d.id, err)
	}
	d.parts = append(d.parts, columns[0].values)
	d.usage = d.usage.plus(r.usage.minus(before))
	return nil
}

// currentValues joins a dictionary's deltas.
func (r *Reader) currentValues(d *dictionary) (arrow.Array, error) {
	if len(d.parts) != 1 {
		if err := r.expand(d.usage.present + d.usage.expanded); err != nil {
			return nil, err
		}
		joined, err := concat(d.values.Type, d.parts)
		if err != nil {
			return nil, err
		}
		d.parts = []rowRange{allRows(joined)}
	}
	return d.parts[0].array, nil
}

// remainder gives random access to what r has yet to yield, or nil if it cannot.
func remainder(r io.Reader) (*io.SectionReader, error) {
	file, ok := r.(interface {
		io.ReaderAt
		Size() int64
	})
	if !ok {
		return nil, nil
	}
	var start int64
	var err error
	if seeker, ok := r.(io.Seeker); ok {
		start, err = seeker.Seek(0, io.SeekCurrent)
	}
	return io.NewSectionReader(file, start, file.Size()-start), err
}

// readAhead reads the dictionaries that follow a file's first batch, if that
// batch may need them. Polars puts them there.
func (r *Reader) readAhead(file *io.SectionReader) error {
	for _, d := range r.dictionaries {
		r.hasReadAhead = r.hasReadAhead || d.usage.present == 0
	}
	ahead := r.framer
	rest := io.NewSectionReader(file, ahead.offset, file.Size()-ahead.offset)
	ahead.reader, ahead.skipRows = rest, rest
	for r.hasReadAhead {
		m, err := ahead.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if m.kind != ipc.MessageDictionaryBatch {
			continue
		}
		// Applied early, a replacement would change the rows before it.
		if d := r.dictionaries[m.dictionaryID]; d != nil && d.usage.present > 0 && !m.isDelta {
			return damaged("the file replaces the dictionary of %q", d.values.Name)
		}
		if err := r.readDictionary(m); err != nil {
			return err
		}
	}
	return nil
}
