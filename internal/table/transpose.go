package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/kernflow/kernflow/codec"
)

// variableNames matches what a first column is called when each row is a variable.
var variableNames = regexp.MustCompile(`(?i)^((gene|probe|probeset|transcript|protein|feature|variable)s?([ ._-]?(id|name|symbol))?|symbol|id_ref)$`)

func noticeTransposed(columns []Column, o Options) {
	if len(columns) > 2 && variableNames.MatchString(columns[0].Name) {
		o.Notice(fmt.Sprintf("the first column is %s, and each row is read as a sample; give --transpose if the samples are the columns", excerpt(columns[0].Name)))
	}
}

// transpose reads a whole table. Its first column names the new columns, and each numeric one becomes a row.
func transpose(in *input, from source, o Options) (source, error) {
	fields := []Field{{Name: from.columns()[0].Name}}
	var ids, skipped []string
	for i, c := range from.columns()[1:] {
		if c.Numeric {
			fields = append(fields, Field{Column: i + 1, Name: c.Name, Number: true})
			ids = append(ids, c.Name)
		} else {
			skipped = append(skipped, c.Name)
		}
	}
	if ids == nil {
		return nil, fmt.Errorf("%s has no numeric column after its first, so --transpose leaves no rows", in.name)
	}
	noticeNames(o.Notice, "--transpose leaves out the columns of text", skipped)
	columns := []codec.Column{codec.Strings("id", ids, nil)}
	if o.Classes != "" {
		labels, err := readClasses(in.name, len(ids), o)
		if err != nil {
			return nil, err
		}
		columns = append(columns, codec.Strings("label", labels, nil))
	}
	columns, err := appendRows(columns, in, from, fields)
	if err != nil {
		return nil, err
	}
	whole, err := codec.NewBatch(columns...)
	if err != nil {
		return nil, fmt.Errorf("%s, transposed: %w", in.name, err)
	}
	return newBatchSource(in, whole, o, func() (*codec.Batch, error) { return nil, io.EOF })
}

// appendRows adds a column for each row of the fields, named by the first of them.
func appendRows(columns []codec.Column, in *input, from source, fields []Field) ([]codec.Column, error) {
	rows := map[string]int{}
	for {
		b, err := from.next(context.Background(), fields, 1<<16)
		if errors.Is(err, io.EOF) {
			return columns, nil
		} else if err != nil {
			return nil, err
		} else if len(rows)+b.Rows() > maxColumns {
			return nil, fmt.Errorf("%s has more than the %d rows that --transpose can turn into columns", in.name, maxColumns)
		}
		read, transposed := b.Columns(), make([]float64, b.Rows()*(len(fields)-1))
		for j, c := range read[1:] {
			values, _ := c.Floats() // they were read as numbers
			for i, value := range values {
				transposed[i*(len(fields)-1)+j] = value
			}
		}
		for i, values := range slices.Collect(slices.Chunk(transposed, len(fields)-1)) {
			name, row := string(read[0].AppendText(nil, i)), len(rows)+1
			if name == "" {
				return nil, fmt.Errorf("%s, row %d: the first cell is empty, and --transpose needs a name there", in.name, row)
			} else if rows[name] != 0 {
				return nil, fmt.Errorf("%s: rows %d and %d are both named %s; rename one", in.name, rows[name], row, excerpt(name))
			}
			rows[name] = row
			columns = append(columns, codec.Floats(name, values))
		}
	}
}
