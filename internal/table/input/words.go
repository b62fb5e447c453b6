package input

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/table"
)

// Words returns the first few distinct ones in a column of text, or nil for any other column. The source must be rereadable.
// Whatever is wrong with the table is left for its next reader to say.
func (s Source) Words(ctx context.Context, name string) (found []string) {
	const enough = 10
	r, err := s.Open(ctx, feedback.Discard)
	if err != nil {
		return nil
	}
	defer r.Close()
	i, err := r.Find(name)
	if err != nil {
		return nil
	} else if c := r.Columns()[i]; !c.Text || c.Flag || c.Numeric || c.Time || c.Quoted {
		return nil
	}
	r.Select([]table.Field{{Column: i, Name: name, Level: true}})
	var spellings column.Spellings
	for len(found) < enough {
		rows, err := r.Next(ctx, 1<<16)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil
		}
		_, texts := column.Number(rows.Columns()[0], column.LabelAt)
		for _, text := range texts {
			if word := spellings.Add(text); word != "" && len(found) < enough && !slices.Contains(found, word) {
				found = append(found, word)
			}
		}
	}
	return found
}

// Has reports whether a rereadable source has a column.
func (s Source) Has(ctx context.Context, name string) bool {
	r, err := s.Open(ctx, feedback.Discard)
	if err != nil {
		return false
	}
	defer r.Close()
	return has(r, name)
}

// HasTag reports whether a rereadable source is a long table with the given columns, and has a tag.
func (s Source) HasTag(ctx context.Context, columns []string, tag string) bool {
	if columns == nil || !s.Has(ctx, columns[0]) || !s.Has(ctx, columns[1]) {
		return false
	}
	tags, _ := s.surveyTags(ctx, columns)
	_, has := tags[tag]
	return has
}
