package column

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
)

// Select returns a batch of the named columns.
func Select(b *codec.Batch, names []string) (*codec.Batch, error) {
	byName, columns := map[string]codec.Column{}, make([]codec.Column, len(names))
	for _, c := range b.Columns() {
		byName[c.Name()] = c
	}
	for j, name := range names {
		var ok bool
		if columns[j], ok = byName[name]; !ok {
			return nil, Missing(name)
		}
	}
	return codec.NewBatch(columns...)
}

// Missing is the error for a column that a batch lacks.
func Missing(name string) error {
	return fmt.Errorf("the batch has no column %q, which the model needs", name)
}

// Group is the rows of a batch that have one value in a column. From has their places in it.
type Group struct {
	Name string
	Rows *codec.Batch
	From []int
}

// GroupBy returns the groups in the order of their first rows. spell names the group of each level, as [Spellings] do.
func GroupBy(b *codec.Batch, by string, spell func(string) string) (groups []Group, err error) {
	c, ok := b.Column(by)
	if !ok {
		return nil, Missing(by)
	}
	numbers, names := Number(c, func(c codec.Column, i int) string { return spell(LevelAt(c, i)) })
	for _, name := range names {
		groups = append(groups, Group{Name: name})
	}
	for row, number := range numbers {
		groups[number].From = append(groups[number].From, row)
	}
	for i := 0; i < len(groups) && err == nil; i++ {
		groups[i].Rows, err = b.Take(groups[i].From)
	}
	return groups, err
}

// Number numbers the distinct names of a column's cells, as it meets them.
func Number(c codec.Column, nameAt func(codec.Column, int) string) (numbers []int32, names []string) {
	numbers = make([]int32, c.Len())
	byText, byName := map[string]int32{}, map[string]int32{}
	var text []byte
	for i := range numbers {
		text = c.AppendText(text[:0], i)
		number, known := byText[string(text)]
		if !known {
			name := nameAt(c, i)
			if number, known = byName[name]; !known {
				number, names = int32(len(names)), append(names, name)
			}
			byText[string(text)], byName[name] = number, number
		}
		numbers[i] = number
	}
	return numbers, names
}

// Stack joins the named columns of some batches. Where a batch lacks one, it is null: of the type that another has, or else numbers.
func Stack(names []string, batches ...*codec.Batch) (_ *codec.Batch, err error) {
	types, filled := map[string]string{}, make([]*codec.Batch, len(batches))
	for _, b := range batches {
		for _, c := range b.Columns() {
			types[c.Name()] = c.Type()
		}
	}
	for i, b := range batches {
		columns, has, n := b.Columns(), NameSet(Names(b.Columns())), b.Rows()
		for _, name := range names {
			if !has[name] {
				nulls, err := codec.Raw(name, cmp.Or(types[name], "float64"), make([][]byte, n))
				if err != nil {
					return nil, err
				}
				columns = append(columns, nulls)
			}
		}
		if b, err = codec.NewBatch(columns...); err == nil {
			filled[i], err = Select(b, names)
		}
		if err != nil {
			return nil, err
		}
	}
	return codec.Concat(filled...)
}

// Floats returns a column's numbers, or all NaN if the batch has none of that name.
func Floats(b *codec.Batch, name string) []float64 {
	if c, ok := b.Column(name); ok {
		if values, err := c.Floats(); err == nil {
			return values
		}
	}
	return slices.Repeat([]float64{math.NaN()}, b.Rows())
}
