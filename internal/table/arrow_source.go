package table

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/kernflow/kernflow/codec"
)

// arrowSource reads an Arrow IPC stream or file, one record batch at a time.
type arrowSource struct {
	in       *input
	reader   *codec.Reader
	arrivals <-chan arrival[*codec.Batch] // nil for a regular file
	schema   []Column
	types    []codec.Column // with no rows
	record   *codec.Batch   // the rows not yet delivered
	rows     int            // rows delivered
	err      error
}

func openArrow(in *input) (source, error) {
	reader, err := codec.NewReader(in)
	if err != nil {
		return nil, in.failure(err)
	}
	a := &arrowSource{in: in, reader: reader, record: reader.Empty()}
	a.types = a.record.Columns()
	for _, c := range a.types {
		a.schema = append(a.schema, Column{Name: c.Name(), Numeric: c.Kind() == codec.KindFloat || c.Kind() == codec.KindInt})
	}
	if !in.regular {
		a.arrivals = readAhead(in, 0, a.readRecord)
	}
	return a, nil
}

func (a *arrowSource) columns() []Column { return a.schema }

func (a *arrowSource) empty(column int) codec.Column { return a.types[column] }

func (a *arrowSource) readRecord() (*codec.Batch, error) {
	record, err := a.reader.Next()
	if errors.Is(err, io.EOF) && a.in.gzipped {
		// The checksum comes after the last record.
		if _, err := io.Copy(io.Discard, a.in); err != nil {
			return nil, a.in.failure(err)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, a.in.failure(err)
	}
	return record, err
}

func (a *arrowSource) next(ctx context.Context, fields []Field, maxRows int) (*codec.Batch, error) {
	for a.err == nil && a.record.Rows() == 0 {
		if a.arrivals == nil {
			a.record, a.err = a.readRecord()
			continue
		}
		select {
		case got := <-a.arrivals:
			a.record, a.err = got.value, got.err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if a.err != nil {
		return nil, a.err
	}
	rows := min(maxRows, a.record.Rows(), 1+batchBytes/(1+8*countNumbers(fields)))
	// Even one row carries the schema and dictionaries, which halving cannot shrink.
	limit := a.record.Slice(0, 1).Size() + batchBytes
	part := a.record.Slice(0, rows)
	for part.Size() > limit {
		rows /= 2
		part = a.record.Slice(0, rows)
	}
	all, columns := part.Columns(), make([]codec.Column, len(fields))
	for i, f := range fields {
		if !f.Number {
			columns[i] = all[f.Column].Renamed(f.Name)
			continue
		}
		values, err := a.numbers(all[f.Column], f.Lenient)
		if err != nil {
			return nil, err
		}
		columns[i] = codec.Floats(f.Name, values)
	}
	a.record = a.record.Slice(rows, a.record.Rows())
	a.rows += rows
	return codec.NewBatch(columns...)
}

// numbers converts a column. Text follows the rules of a text file.
func (a *arrowSource) numbers(c codec.Column, lenient bool) ([]float64, error) {
	if c.Kind() != codec.KindText {
		values, err := c.Floats()
		if err == nil {
			return values, nil
		}
		if !lenient {
			return nil, fmt.Errorf("%s: %w", a.in.name, err)
		}
	}
	values := make([]float64, c.Len())
	var cell []byte
	for i := range values {
		var kind cellKind
		cell = c.AppendText(cell[:0], i)
		if values[i], kind = parseNumber(cell); kind == cellWord && !lenient {
			return nil, wordError(fmt.Sprintf("%s, row %d", a.in.name, a.rows+i+1), c.Name(), cell)
		}
	}
	return values, nil
}
