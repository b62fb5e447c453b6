package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/table/parquet"
	"github.com/kernflow/kernflow/internal/table/scalar"
)

func openArrow(in *input, o Options) (source, error) {
	var from io.Reader = in
	if in.regular && !in.gzipped {
		in.read.Store(0)
		from, _ = in.seekable() // only a copy can fail
	}
	reader, err := codec.NewReader(from)
	if err != nil {
		return nil, in.failure(err)
	}
	return newBatchSource(in, reader.Empty(), o, func() (*codec.Batch, error) {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) && in.gzipped {
			// The checksum comes after the last record.
			if _, err := io.Copy(io.Discard, in); err != nil {
				return nil, in.failure(err)
			}
		}
		return record, in.failureBeforeEnd(err)
	})
}

func openParquet(in *input, o Options) (source, error) {
	from, err := in.seekable()
	if err != nil {
		return nil, err
	}
	reader, err := parquet.NewReader(from, from.Size())
	if err != nil {
		return nil, in.failure(err)
	}
	in.statedRows = reader.Rows()
	return newBatchSource(in, reader.Empty(), o, func() (*codec.Batch, error) {
		record, err := reader.Next()
		return record, in.failureBeforeEnd(err)
	})
}

// batchSource reads a format that has typed columns, one record batch at a time.
type batchSource struct {
	in        *input
	read      func() (*codec.Batch, error)
	reads     <-chan readResult[*codec.Batch] // nil for a regular file
	schema    []Column
	types     []codec.Column // with no rows
	cells     cellReader
	badRowLog *badRowLog
	record    *codec.Batch // the rows not yet delivered
	rows      int          // rows delivered
	err       error
}

// newBatchSource delivers first, which has the columns and may have no rows, and then what read returns.
func newBatchSource(in *input, first *codec.Batch, o Options, read func() (*codec.Batch, error)) (source, error) {
	a := &batchSource{in: in, read: read, record: first, types: first.Slice(0, 0).Columns(), badRowLog: o.badRowLog}
	if !in.regular {
		a.reads = readAhead(in, 0, read)
	}
	return a, a.infer(o)
}

// typesSuffice reports whether a file's columns can be judged without a row. A run opens its samples as queries too, and may never read those.
func (a *batchSource) typesSuffice(o Options) bool {
	return a.in.regular && o.Dates == "" && len(o.Columns) == 0 &&
		!slices.ContainsFunc(a.types, func(c codec.Column) bool { return c.Kind() != codec.KindFloat })
}

func (a *batchSource) infer(o Options) error {
	if !a.typesSuffice(o) {
		if err := a.advance(context.Background()); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	all := a.record.Columns()
	stats, rules, ruleOf := make([]columnStats, len(all)), o.Rules(), o.columnRules()
	a.schema, o.typed = make([]Column, len(all)), true
	for i, c := range all {
		a.schema[i].Name = c.Name()
		mayBeDates := c.Kind() == codec.KindInt && o.Dates == scalar.YearFirst || (c.Kind() == codec.KindInt || c.Kind() == codec.KindFloat) && ruleOf(c.Name()).Dates != ""
		for row := 0; (c.Kind() == codec.KindText || mayBeDates) && row < min(c.Len(), inferenceRows); row++ {
			stats[i].add(rules.Rewrite(c.AppendText(nil, row)))
		}
	}
	a.cells = newCellReader(a.schema, stats, o, nil)
	a.cells.decimals = decimals{mark: o.Decimal, assumePoint: true}
	for i, c := range all {
		t := &stats[i]
		// Whole numbers that a typed file stores as text are mostly ids.
		numeric := c.Kind() == codec.KindFloat || c.Kind() == codec.KindInt || t.cells > 0 && t.numeric() && (t.whole < t.numbers || t.units.cells > 0)
		var typed columnStats
		for row := 0; (c.Kind() == codec.KindTime || strings.HasPrefix(c.Type(), "time")) && row < min(c.Len(), inferenceRows); row++ {
			typed.add(c.AppendText(nil, row))
		}
		numeric = numeric && t.valueType() != timeType
		a.schema[i] = Column{
			Name: c.Name(), Numeric: numeric && !indexName.MatchString(c.Name()), Time: c.Kind() == codec.KindTime || t.valueType() == timeType,
			Day: t.areDays() || typed.areDays(), Clock: t.areClocks() || typed.areClocks(),
			Text: t.text() && !indexName.MatchString(c.Name()), Flag: c.Kind() == codec.KindBool || t.valueType() == boolType,
			Quoted: !numeric && t.numbers > 0 && t.numeric() && !indexName.MatchString(c.Name()),
		}
	}
	return nil
}

func (a *batchSource) columns() []Column { return a.schema }

func (a *batchSource) empty(column int) codec.Column { return a.types[column] }

// advance reads until there are rows to deliver.
func (a *batchSource) advance(ctx context.Context) error {
	for a.err == nil && a.record.Rows() == 0 {
		var got readResult[*codec.Batch]
		if a.reads == nil {
			got.value, got.err = a.read()
		} else {
			select {
			case got = <-a.reads:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		a.err = got.err
		if a.err == nil {
			a.record = got.value
		}
	}
	return a.err
}

func (a *batchSource) next(ctx context.Context, fields []Field, maxRows int) (*codec.Batch, error) {
	if err := a.advance(ctx); err != nil {
		return nil, err
	}
	rows := min(maxRows, a.record.Rows(), 1+batchBytes/(1+8*countNumbers(fields)))
	// The schema and dictionaries do not shrink with the rows, so they do not count.
	limit := a.record.Slice(0, 1).Size() + batchBytes
	part := a.record.Slice(0, rows)
	for rows > 1 && part.Size() > limit {
		rows /= 2
		part = a.record.Slice(0, rows)
	}
	all, columns := part.Columns(), make([]codec.Column, len(fields))
	causes := map[int]error{}
	a.cells.expectNumbers(fields)
	for i, f := range fields {
		if !f.Number {
			columns[i] = all[f.Column].Renamed(f.Name)
			continue
		}
		values, err := a.numbers(all, f, causes)
		if err != nil {
			return nil, err
		}
		columns[i] = codec.Floats(f.Name, values)
	}
	a.badRowLog.markRows(columns, fields, causes)
	a.record = a.record.Slice(rows, a.record.Rows())
	a.rows += rows
	return codec.NewBatch(columns...)
}

// numbers converts a column, parsing text as in a text file. It adds bad rows to causes.
func (a *batchSource) numbers(all []codec.Column, f Field, causes map[int]error) ([]float64, error) {
	c := all[f.Column]
	if c.Kind() != codec.KindText && a.cells.valueTypes[f.Column] != timeType && f.Part == 0 {
		values, err := c.Floats()
		if err == nil {
			return values, nil
		}
		if !f.Lenient {
			return nil, fmt.Errorf("%s: %w", a.in.name, err)
		}
	}
	values := make([]float64, c.Len())
	var cell []byte
	for i := range values {
		var kind scalar.Kind
		cell = c.AppendText(cell[:0], i)
		values[i], kind = a.cells.field(&f, cell)
		if kind >= scalar.Word && !f.Lenient && causes[i] == nil && (f.Only == nil || f.Only.has(all[f.Only.Column].AppendText(nil, i))) {
			causes[i] = a.cells.parseError(fmt.Sprintf("%s, row %d", a.in.name, a.rows+i+1), &f, c.Name(), cell)
			if a.badRowLog == nil {
				return nil, badRow{causes[i]}
			} else if f.Alone {
				a.badRowLog.add(causes[i])
				delete(causes, i)
			}
		}
	}
	return values, nil
}
