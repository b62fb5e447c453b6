package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/table/scalar"
)

// cellRows is a text format, read a row at a time.
type cellRows interface {
	// scan moves to the next row. It can be called again after errTimeout, after ctx ends,
	// and after a badRow if rows are marked; current then has the cells that were readable.
	scan(ctx context.Context, timeout <-chan time.Time) error
	// current returns a cell for each column, valid until the next scan.
	current() [][]byte
	// place names the current row for a message.
	place() string
}

// cellSource gathers rows of text cells into batches.
type cellSource struct {
	in     *input
	rows   cellRows
	cells  cellReader
	schema []Column
	// kinds has each column's type if the format is typed. Then an empty cell is not null; only nil is.
	kinds []codec.Kind
	err   error // ends the reading, once the rows before it are delivered

	// inferTypes sets rows, cells, schema, kinds and votes from the first rows, and rewinds.
	inferTypes func(Options) error

	// header is empty unless the table is delimited text with names.
	header Header

	// errorCells counts the numbers that a spreadsheet could not compute.
	errorCells int

	badRowLog *badRowLog
	// votes is nil unless a pipe's bad rows are marked.
	votes *votes
	// awaitingVotes says that the current row waits for the votes of later ones.
	awaitingVotes bool

	// plain marks the fields whose numbers need none of the file's rules.
	plain []bool
	// The batch being gathered, row by row. The memory is reused.
	numbers []float64
	text    []byte
	ends    []int // where each cell ends in text
	valid   []bool
	// delivered is when the last batch ended.
	delivered time.Time
}

func (t *cellSource) columns() []Column { return t.schema }

func (t *cellSource) infer(o Options) error { return t.inferTypes(o) }

func (t *cellSource) kind(column int) codec.Kind {
	if t.kinds == nil {
		return codec.KindText
	}
	return t.kinds[column]
}

func (t *cellSource) empty(column int) codec.Column {
	return typedColumn(t.schema[column].Name, t.kind(column), nil, nil)
}

func (t *cellSource) next(ctx context.Context, fields []Field, maxRows int) (*codec.Batch, error) {
	t.numbers = t.numbers[:0]
	t.text = t.text[:0]
	t.ends = append(t.ends[:0], 0)
	t.valid = t.valid[:0]
	t.cells.expectNumbers(fields)
	t.plain = t.plain[:0]
	for _, f := range fields {
		t.plain = append(t.plain, f.Part == 0 && t.votes == nil && t.cells.readsPlainly(f.Column))
	}
	var timeout <-chan time.Time
	rows, err := 0, t.err
	for err == nil && rows < maxRows && 8*(len(t.numbers)+len(t.ends))+len(t.text) < batchBytes {
		if t.badRowLog != nil {
			err = t.appendOrMark(ctx, timeout, fields)
		} else {
			err = t.rows.scan(ctx, timeout)
			if err == nil {
				err = t.appendRow(fields)
			}
		}
		if err != nil {
			break
		}
		rows++
		switch {
		case t.in.regular:
		case rows == 1:
			timeout = time.After(max(time.Until(t.delivered.Add(batchSpacing)), time.Millisecond))
		case rows == manyRows:
			timeout = time.After(linger)
		}
	}
	t.delivered = time.Now()
	if !errors.Is(err, errTimeout) && !errors.Is(err, ctx.Err()) {
		t.err = err
	}
	if rows == 0 {
		return nil, err
	}
	return t.batch(fields, rows)
}

func (t *cellSource) appendRow(fields []Field) error {
	cells, numbers := t.rows.current(), t.numbers
	for i := range fields {
		f := &fields[i]
		cell := cells[f.Column]
		if f.Number {
			value, kind := 0.0, scalar.Word
			if t.plain[i] {
				if value, kind = scalar.ParseNumber(cell); kind == scalar.Number {
					numbers = append(numbers, value)
					continue
				}
			}
			if f.Part == 0 {
				value, kind = t.cells.number(f.Column, cell)
			}
			if f.Part != 0 || kind != scalar.Number && f.Reading {
				value, kind = t.cells.field(f, cell)
			}
			if kind >= scalar.Word && !f.Lenient && (f.Only == nil || f.Only.has(cells[f.Only.Column])) {
				cause := t.cells.parseError(t.rows.place(), f, t.schema[f.Column].Name, cell)
				if !f.Alone || t.badRowLog == nil {
					return badRow{cause}
				}
				t.badRowLog.add(cause)
			} else if kind == scalar.Missing && len(cell) > 0 && cell[0] == '#' && !f.Lenient {
				t.errorCells++
			}
			numbers = append(numbers, value)
			continue
		}
		if !utf8.Valid(cell) || t.badRowLog != nil && t.hasNUL(cell) {
			return badRow{fmt.Errorf("%s, column %q: the cell "+notUTF8, t.rows.place(), t.schema[f.Column].Name)}
		} else if cell != nil && !fitsKind(t.kind(f.Column), cell) {
			return badRow{fmt.Errorf("%s, column %q: %s has another type than the first rows' values; use one type, or read from a file", t.rows.place(), t.schema[f.Column].Name, excerpt(string(cell)))}
		}
		t.text = append(t.text, cell...)
		t.ends = append(t.ends, len(t.text))
		t.valid = append(t.valid, len(cell) > 0 || cell != nil && t.kinds != nil)
	}
	t.numbers = numbers
	return nil
}

// batch turns the gathered rows into columns.
func (t *cellSource) batch(fields []Field, rows int) (*codec.Batch, error) {
	numberFields := countNumbers(fields)
	textFields := len(fields) - numberFields
	numbers, text := column.ToColumns(t.numbers, rows, numberFields), string(t.text)
	columns := make([]codec.Column, len(fields))
	nextNumber, nextText := 0, 0
	for i, f := range fields {
		if f.Number {
			columns[i] = codec.Floats(f.Name, numbers[nextNumber])
			nextNumber++
			continue
		}
		values, valid := make([]string, rows), make([]bool, rows)
		for row := range values {
			cell := row*textFields + nextText
			values[row], valid[row] = text[t.ends[cell]:t.ends[cell+1]], t.valid[cell]
		}
		columns[i] = typedColumn(f.Name, t.kind(f.Column), values, valid)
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

// fitsKind reports whether a column of the kind can store the cell without loss.
func fitsKind(kind codec.Kind, cell []byte) bool {
	switch kind {
	case codec.KindBool:
		_, ok := scalar.ParseBool(cell)
		return ok
	case codec.KindInt:
		_, err := strconv.ParseInt(string(cell), 10, 64)
		return err == nil
	case codec.KindFloat:
		value, shape := scalar.ParseNumber(cell)
		return shape != scalar.Word && (!(value >= 1<<53 || value <= -1<<53) || len(bytes.Trim(cell[1:], "0123456789")) > 0)
	default:
		return true
	}
}

// typedColumn converts cells that fit the kind.
func typedColumn(name string, kind codec.Kind, cells []string, valid []bool) codec.Column {
	switch kind {
	case codec.KindBool:
		return codec.Bools(name, parseAll(cells, func(cell string) (bool, bool) { return strings.EqualFold(cell, "true"), true }), valid)
	case codec.KindInt:
		return codec.Ints(name, parseAll(cells, func(cell string) (int64, error) { return strconv.ParseInt(cell, 10, 64) }), valid)
	case codec.KindFloat:
		return codec.Floats(name, parseAll(cells, func(cell string) (float64, scalar.Kind) { return scalar.ParseNumber([]byte(cell)) }))
	default:
		return codec.Strings(name, cells, valid)
	}
}

// parseAll ignores the status that parse returns, because the cells are already checked.
func parseAll[T, Status any](cells []string, parse func(string) (T, Status)) []T {
	values := make([]T, len(cells))
	for i, cell := range cells {
		values[i], _ = parse(cell)
	}
	return values
}

// hasNUL detects the zero bytes that a crash leaves in a file. In JSON a NUL is escaped, so it is meant.
func (t *cellSource) hasNUL(cell []byte) bool { return t.kinds == nil && bytes.IndexByte(cell, 0) >= 0 }

// appendOrMark adds the next row to the batch, even if it is bad.
func (t *cellSource) appendOrMark(ctx context.Context, timeout <-chan time.Time, fields []Field) (err error) {
	text, cells := len(t.text), len(t.valid)
	gather := func() error {
		err := t.appendRow(fields)
		if err != nil {
			t.text, t.ends, t.valid = t.text[:text], t.ends[:cells+1], t.valid[:cells]
		}
		return err
	}
	if !t.awaitingVotes {
		err = t.rows.scan(ctx, timeout)
		if err == nil {
			if t.votes != nil {
				t.votes.add(&t.cells, fields, t.rows.current())
			}
			err = gather()
			t.awaitingVotes = err != nil && t.votes != nil
		}
	}
	if t.awaitingVotes {
		if err := t.votes.recount(ctx, timeout, &t.cells, fields, t.rows.current()); err != nil {
			return err
		}
		t.awaitingVotes = false
		err = gather()
	}
	if !isBadRow(err) {
		return err
	}
	t.badRowLog.add(err)
	t.appendMarked(fields)
	return nil
}

// appendMarked adds the current row with null numbers, and keeps its other valid cells.
func (t *cellSource) appendMarked(fields []Field) {
	cells := t.rows.current()
	for _, f := range fields {
		if f.Number {
			t.numbers = append(t.numbers, math.NaN())
			continue
		}
		var cell []byte
		if f.Column < len(cells) {
			cell = cells[f.Column]
		}
		valid := !f.Level && len(cell) > 0 && utf8.Valid(cell) && !t.hasNUL(cell) && fitsKind(t.kind(f.Column), cell)
		if valid {
			t.text = append(t.text, cell...)
		}
		t.ends = append(t.ends, len(t.text))
		t.valid = append(t.valid, valid)
	}
}
