package column

import (
	"slices"

	"github.com/kernflow/kernflow/codec"
)

// Names returns the names of some columns.
func Names(columns []codec.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name()
	}
	return names
}

// NameSet is for looking names up, as a table can have tens of thousands.
func NameSet(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// Without returns the columns of a batch, less the named ones.
func Without(b *codec.Batch, names []string) []codec.Column {
	dropped := NameSet(names)
	return slices.DeleteFunc(b.Columns(), func(c codec.Column) bool { return dropped[c.Name()] })
}

// PassedNames returns the names under which columns pass through: one that is
// named like a result gets the prefix input_, as often as it takes.
func PassedNames(columns, results []string) []string {
	isResult, taken := NameSet(results), NameSet(slices.Concat(columns, results))
	passed := slices.Clone(columns)
	for i, name := range columns {
		if isResult[name] {
			for taken[name] {
				name = "input_" + name
			}
			passed[i], taken[name] = name, true
		}
	}
	return passed
}

// Join returns a batch of the columns that pass through, renamed as by [PassedNames], and then the results.
func Join(passed, results []codec.Column) (*codec.Batch, error) {
	joined := slices.Concat(passed, results)
	for i, name := range PassedNames(Names(passed), Names(results)) {
		joined[i] = joined[i].Renamed(name)
	}
	return codec.NewBatch(joined...)
}
