package parquet

import (
	"bytes"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/kernflow/kernflow/codec"
)

// buildNested turns the values read into a list, struct or map column. codec
// exports no Arrow type, so arrays pass to and from it as IPC streams.
func buildNested(f *field) (codec.Column, error) {
	data, err := f.arrowData()
	if err != nil {
		return codec.Column{}, err
	}
	var stream bytes.Buffer
	schema := arrow.NewSchema([]arrow.Field{{Name: f.name, Type: data.DataType(), Nullable: true}}, nil)
	w := ipc.NewWriter(&stream, ipc.WithSchema(schema))
	if err := w.Write(array.NewRecord(schema, []arrow.Array{array.MakeFromData(data)}, int64(data.Len()))); err != nil {
		return codec.Column{}, err
	}
	if err := w.Close(); err != nil {
		return codec.Column{}, err
	}
	b, err := codec.Decode(stream.Bytes())
	if err != nil {
		return codec.Column{}, err
	}
	return b.Columns()[0], nil
}

// arrowData moves the values read into an Arrow array.
func (f *field) arrowData() (arrow.ArrayData, error) {
	if f.kind == leafField {
		return f.leafData()
	}
	children, members := make([]arrow.ArrayData, len(f.children)), make([]arrow.Field, len(f.children))
	for i, child := range f.children {
		var err error
		children[i], err = child.arrowData()
		if err != nil {
			return nil, err
		}
		members[i] = arrow.Field{Name: child.name, Type: children[i].DataType(), Nullable: true}
	}
	rows, bitmap, nulls := len(f.valid), make([]byte, (len(f.valid)+7)/8), len(f.valid)
	for i, valid := range f.valid {
		if valid {
			bitmap[i/8] |= 1 << (i % 8)
			nulls--
		}
	}
	buffers := []*memory.Buffer{memory.NewBufferBytes(bitmap), memory.NewBufferBytes(arrow.GetBytes(append([]int32{0}, f.ends...)))}
	f.valid, f.ends = f.valid[:0], f.ends[:0]
	switch f.kind {
	case structField:
		return array.NewData(arrow.StructOf(members...), rows, buffers[:1], children, nulls, 0), nil
	case mapField:
		pair := children[0].Children()
		if pair[0].NullN() > 0 {
			return nil, damaged("a map has a null key")
		}
		typ := arrow.MapOf(pair[0].DataType(), pair[1].DataType())
		children[0] = array.NewData(typ.Elem(), children[0].Len(), children[0].Buffers(), pair, 0, 0)
		return array.NewData(typ, rows, buffers, children, nulls, 0), nil
	}
	return array.NewData(arrow.ListOfField(members[0]), rows, buffers, children, nulls, 0), nil
}

func (f *field) leafData() (arrow.ArrayData, error) {
	column, err := f.build()
	if err != nil {
		return nil, err
	}
	stream, err := encodeColumns(column)
	if err != nil {
		return nil, err
	}
	r, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil {
		return nil, err
	}
	record, err := r.Read()
	if err != nil {
		return nil, err
	}
	return record.Column(0).Data(), nil
}

func encodeColumns(columns ...codec.Column) ([]byte, error) {
	b, err := codec.NewBatch(columns...)
	if err != nil {
		return nil, err
	}
	return codec.Encode(b)
}
