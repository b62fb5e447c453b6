// Package transform turns categories and gaps into numbers, in a way that is learned once and stored with a model.
package transform

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/column"
)

// Levels numbers the levels of some categorical columns, in the order in which it meets them.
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
			return nil, fmt.Errorf("the batch has no column %q, which the model needs", names[j])
		}
		numbers := make([]float64, cells.Len())
		for i := range numbers {
			numbers[i] = list.number(levelAt(cells, i))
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

// levelAt spells a code or a flag in one way, as one file has 1 and true where another has 1.0 and True.
func levelAt(cells codec.Column, i int) string {
	const exactDigits = 15
	level := column.LabelAt(cells, i)
	if level == "" || len(level) > exactDigits {
		return level
	}
	switch first := level[0]; {
	case level == "True", level == "TRUE", level == "False", level == "FALSE":
		return strconv.FormatBool(first == 'T')
	case first == '-', first >= '0' && first <= '9':
		// Only plain decimals count: 1E5 and 0x1F are more likely part numbers.
		if x, err := strconv.ParseFloat(level, 64); err == nil && !slices.ContainsFunc([]byte(level), func(c byte) bool { return c > '9' }) {
			return strconv.FormatFloat(x+0, 'f', -1, 64)
		}
	}
	return level
}

// AsText returns a batch in which the named columns hold their levels as text.
func AsText(b *codec.Batch, categories []string) (*codec.Batch, error) {
	columns := b.Columns()
	for j, c := range columns {
		if slices.Contains(categories, c.Name()) {
			levels := make([]string, c.Len())
			for i := range levels {
				levels[i] = levelAt(c, i)
			}
			columns[j] = codec.Strings(c.Name(), levels, nil)
		}
	}
	return codec.NewBatch(columns...)
}
