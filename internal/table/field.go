package table

import "bytes"

// Field asks for one column of the file in each batch.
type Field struct {
	Column  int    // index into Columns
	Name    string // its name in the batch
	Number  bool   // as float64, with missing cells null; otherwise unchanged
	Lenient bool   // with Number: a word is null instead of an error
	Alone   bool   // with Number: when bad rows are marked, a word makes only this cell null
	Weight  bool   // with Number: when bad rows are marked, a negative value is a bad row
	Level   bool   // without Number: a category or a label, which is null if missing and in a marked row
	AsTime  bool   // with Number: as a timestamp instead of its seconds
	Reading bool   // with Number: a word such as Bad is [series.Outage] instead of an error
	Part    Part   // with Number: read this about a time, instead of its seconds
	// Only, with Number, is like Lenient in all rows but those of some tags.
	Only *Tags
}

// Part is something to be read from a time.
type Part int8

// The parts.
const (
	// TimeOfDay is the seconds since midnight in a cell that has no date.
	TimeOfDay Part = iota + 1
	// Notation is the time's [series.Notation].
	Notation
)

// Tags picks the rows of a long table by the text in one column.
type Tags struct {
	Column int
	Names  map[string]bool
}

func (t *Tags) has(cell []byte) bool { return t.Names[string(bytes.TrimSpace(cell))] }

// strict reports whether any cell that is not a number makes a bad row.
func (f *Field) strict() bool { return f.Number && !f.Lenient && f.Only == nil && f.Part == 0 }
