package table

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/kernflow/kernflow/codec"
)

// textSource reads delimited text.
type textSource struct {
	scanner *scanner
	schema  []Column
	err     error // ends the reading, once the rows before it are delivered

	// The batch being gathered, row by row. The memory is reused.
	numbers []float64
	text    []byte
	ends    []int // where each cell ends in text
}

func openText(in *input, format Format, o Options) (source, error) {
	s, err := newScanner(in, format)
	if err != nil {
		return nil, err
	}
	schema, err := readColumns(s, format, o)
	if err != nil {
		return nil, err
	}
	return &textSource{scanner: s, schema: schema}, nil
}

func (t *textSource) columns() []Column { return t.schema }

func (t *textSource) empty(column int) codec.Column {
	return codec.Strings(t.schema[column].Name, nil, nil)
}

func (t *textSource) next(ctx context.Context, fields []Field, maxRows int) (*codec.Batch, error) {
	t.numbers, t.text, t.ends = t.numbers[:0], t.text[:0], append(t.ends[:0], 0)
	var timeout <-chan time.Time
	rows, err := 0, t.err
	for err == nil && rows < maxRows && 8*(len(t.numbers)+len(t.ends))+len(t.text) < batchBytes {
		if err = t.scanner.scan(ctx, timeout); err != nil {
			break
		}
		if err = t.gatherRow(fields); err != nil {
			break
		}
		if rows++; rows == 1 && !t.scanner.in.regular {
			timeout = time.After(linger)
		}
	}
	if !errors.Is(err, errQuiet) && !errors.Is(err, ctx.Err()) {
		t.err = err
	}
	if rows == 0 {
		return nil, err
	}
	return t.batch(fields, rows)
}

func (t *textSource) gatherRow(fields []Field) error {
	cells, numbers := t.scanner.cells, t.numbers
	for i := range fields {
		f := &fields[i]
		cell := cells[f.Column]
		if f.Number {
			value, kind := parseNumber(cell)
			if kind == cellWord && !f.Lenient {
				return wordError(t.scanner.place(), t.schema[f.Column].Name, cell)
			}
			numbers = append(numbers, value)
			continue
		}
		if !utf8.Valid(cell) {
			return fmt.Errorf("%s, column %q: the cell is not UTF-8 text; save the file as UTF-8", t.scanner.place(), t.schema[f.Column].Name)
		}
		t.text = append(t.text, cell...)
		t.ends = append(t.ends, len(t.text))
	}
	t.numbers = numbers
	return nil
}

// batch turns the gathered rows into columns.
func (t *textSource) batch(fields []Field, rows int) (*codec.Batch, error) {
	numberFields := countNumbers(fields)
	textFields := len(fields) - numberFields
	numbers, text := make([]float64, rows*numberFields), string(t.text)
	columns := make([]codec.Column, len(fields))
	nextNumber, nextText := 0, 0
	for i, f := range fields {
		if f.Number {
			values := numbers[nextNumber*rows:][:rows:rows]
			for row := range values {
				values[row] = t.numbers[row*numberFields+nextNumber]
			}
			columns[i] = codec.Floats(f.Name, values)
			nextNumber++
			continue
		}
		values, valid := make([]string, rows), make([]bool, rows)
		for row := range values {
			cell := row*textFields + nextText
			values[row] = text[t.ends[cell]:t.ends[cell+1]]
			valid[row] = values[row] != ""
		}
		columns[i] = codec.Strings(f.Name, values, valid)
		nextText++
	}
	return codec.NewBatch(columns...)
}

func countNumbers(fields []Field) (n int) {
	for _, f := range fields {
		if f.Number {
			n++
		}
	}
	return n
}
