// Package transform turns categories and gaps into numbers, in a way that is learned once and stored with a model.
package transform

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
)

// Levels numbers the levels of some categorical columns, in the order in which it meets them.
// Spellings keep their own numbers, as only an [Encoding] knows which of them are one level.
type Levels map[string]*levelList

type levelList struct {
	names   []string
	numbers map[string]int
}

// NewLevels takes the names of the categorical columns.
func NewLevels(categories []string) Levels {
	levels := Levels{}
	for _, name := range categories {
		levels[name] = &levelList{numbers: map[string]int{}}
	}
	return levels
}

// Of returns a column's levels by their numbers.
func (l Levels) Of(name string) []string { return l[name].names }

// Numbers is like [column.Numbers], but gives a category's cells the numbers of their levels.
func (l Levels) Numbers(b *codec.Batch, names []string) ([][]float64, error) {
	columns, err := column.Numbers(b, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return l[name] != nil }))
	for j := 0; j < len(names) && err == nil; j++ {
		list := l[names[j]]
		if list == nil {
			continue
		}
		cells, ok := b.Column(names[j])
		if !ok {
			return nil, column.Missing(names[j])
		}
		codes, levels := column.Number(cells, column.LevelAt)
		numberOf, numbers := make([]float64, len(levels)), make([]float64, len(codes))
		for code, level := range levels {
			numberOf[code] = list.number(level)
		}
		for i, code := range codes {
			numbers[i] = numberOf[code]
		}
		columns = slices.Insert(columns, j, numbers)
	}
	return columns, err
}

func (l *levelList) number(level string) float64 {
	if level == "" {
		return math.NaN()
	}
	number, known := l.numbers[level]
	if !known {
		number = len(l.names)
		l.names, l.numbers[level] = append(l.names, level), number
	}
	return float64(number)
}

// AsText returns a batch in which the named columns hold their levels as text.
func AsText(b *codec.Batch, categories []string) (*codec.Batch, error) {
	columns := b.Columns()
	for j, c := range columns {
		if slices.Contains(categories, c.Name()) {
			levels := make([]string, c.Len())
			for i := range levels {
				levels[i] = column.LevelAt(c, i)
			}
			columns[j] = codec.Strings(c.Name(), levels, nil)
		}
	}
	return codec.NewBatch(columns...)
}
