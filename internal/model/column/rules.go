package column

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/compute/vec"
)

// Rules say which cells are gaps, beyond those that always are. A model stores them, so they hold wherever its rows come from.
type Rules struct {
	// Missing lists further words and numbers that mean a missing value.
	Missing []string `json:"missing,omitempty"`
	// NotMissing lists words, such as NA, that are a level or a label like any other.
	NotMissing []string `json:"not_missing,omitempty"`
	// Columns has what a fit decided for single columns, from all their cells.
	Columns map[string]Rule `json:"columns,omitempty"`
	// Floors has, for each column whose samples lay far above it, the value from which on down a usual code is a gap.
	// So a sensor may fail for the first time after the fit.
	Floors map[string]float64 `json:"floors,omitempty"`
}

// LowCodes are the usual codes that lie far below most measurements, highest first.
var LowCodes = []float64{-999, -999.25, -999.9, -999.99, -9999, -9999.9, -9999.99, -32767, -32768, -99999, -999999}

// IsLowCode reports whether a value is a usual code at or below its column's floor.
func (r Rules) IsLowCode(name string, value float64) bool {
	if !(value <= LowCodes[0]) {
		return false
	}
	floor, has := r.Floors[name]
	return has && value <= floor && slices.ContainsFunc(LowCodes, func(code float64) bool { return value == code || value == float64(float32(code)) })
}

// Rule says how the cells of one column are read.
type Rule struct {
	// Missing and NotMissing are as in Rules.
	Missing    []string `json:"missing,omitempty"`
	NotMissing []string `json:"not_missing,omitempty"`
	// Unit is the unit or sign that the numbers carry. Decimal is "point" or "comma". Dates is an order such as "dmy".
	Unit    string `json:"unit,omitempty"`
	Decimal string `json:"decimal,omitempty"`
	Dates   string `json:"dates,omitempty"`
	// Words stand for 0 and 1 in a yes/no target.
	Words []string `json:"words,omitempty"`
}

// With returns the rules of both. Where they differ on a column's notation, r holds.
func (r Rules) With(other Rules) Rules {
	both := Rules{Union(r.Missing, other.Missing), Union(r.NotMissing, other.NotMissing), r.Columns, r.Floors}
	if r.Floors == nil {
		both.Floors = other.Floors
	}
	if len(other.Columns) > 0 {
		both.Columns = maps.Clone(other.Columns)
		for name, own := range r.Columns {
			more := both.Columns[name]
			both.Columns[name] = Rule{
				Union(own.Missing, more.Missing), Union(own.NotMissing, more.NotMissing),
				cmp.Or(own.Unit, more.Unit), cmp.Or(own.Decimal, more.Decimal), cmp.Or(own.Dates, more.Dates), Union(own.Words, more.Words),
			}
		}
	}
	return both
}

// Union returns a list with those of some more names that it lacks.
func Union(list, more []string) []string {
	for _, word := range more {
		if !slices.Contains(list, word) {
			list = append(slices.Clip(list), word)
		}
	}
	return list
}

// Of returns the rules that hold in one column, all in Missing and NotMissing.
func (r Rules) Of(name string) Rules {
	own := r.Columns[name]
	return Rules{Missing: Union(r.Missing, own.Missing), NotMissing: Union(r.NotMissing, own.NotMissing)}
}

// codes returns the numbers in Missing. They match by value, so -999 also matches -999.0.
func (r Rules) codes() (codes []float64) {
	for _, word := range r.Missing {
		if code, err := strconv.ParseFloat(word, 64); err == nil {
			codes = append(codes, code)
		}
	}
	return codes
}

// Level is [LevelAt], but gives "" for a gap.
func (r Rules) Level(cells codec.Column, i int) string {
	text := LabelAt(cells, i)
	if _, has := r.Columns[cells.Name()]; has {
		r = r.Of(cells.Name())
	}
	if slices.Contains(r.Missing, text) || words.IsMissing(text) && !slices.Contains(r.NotMissing, text) {
		return ""
	} else if len(r.Missing) > 0 {
		if value, err := strconv.ParseFloat(text, 64); err == nil && slices.Contains(r.codes(), value) {
			return ""
		}
	}
	return spellLevel(text)
}

// WithoutCodes returns the numbers that were read from a column, with NaN for each code in Missing, and each of its own.
// If it found any, the result is a copy.
func (r Rules) WithoutCodes(c codec.Column, values []float64) (_ []float64, found bool) {
	for _, code := range r.Of(c.Name()).codes() {
		short := code
		if code != math.Trunc(code) || strings.Contains(c.Type(), "float32") { // in 32 bits, -999.9 is -999.9000244
			short = float64(float32(code))
		}
		for i, value := range values {
			if value != code && value != short {
				continue
			} else if !found {
				values, found = slices.Clone(values), true
			}
			values[i] = math.NaN()
		}
	}
	if floor, has := r.Floors[c.Name()]; has && !(vec.Dot(values, values) >= 0 && vec.Min(values) > floor) { // Min cannot take a NaN
		for i, value := range values {
			if !(value <= floor) || !r.IsLowCode(c.Name(), value) {
				continue
			} else if !found {
				values, found = slices.Clone(values), true
			}
			values[i] = math.NaN()
		}
	}
	return values, found
}

// Apply returns a batch whose gaps are NaN in the columns of numbers, and null in those of levels. A name in both lists has levels.
// A column that is absent or of the wrong type is left for its reader to refuse.
func (r Rules) Apply(b *codec.Batch, numbers, levels []string) (*codec.Batch, error) {
	if len(r.Missing)+len(r.Columns)+len(levels) == 0 && (len(r.Floors) == 0 || isAboveLowCodes(b)) {
		return b, nil
	}
	columns, isNumber, isLevel, changed := b.Columns(), NameSet(numbers), NameSet(levels), false
	for j, c := range columns {
		switch {
		case isLevel[c.Name()]:
			if cleaned, found := r.withoutMissingLevels(c); found {
				columns[j], changed = cleaned, true
			}
		case isNumber[c.Name()] && r.Columns[c.Name()].Words != nil && c.Kind() == codec.KindText:
			columns[j], changed = codec.Floats(c.Name(), r.Outcomes(c)), true
		case isNumber[c.Name()] && (len(r.Missing)+len(r.Columns[c.Name()].Missing) > 0 || r.Floors[c.Name()] < 0):
			values, _ := c.Floats()
			if values, found := r.WithoutCodes(c, values); found {
				columns[j], changed = codec.Floats(c.Name(), values), true
			}
		}
	}
	if !changed {
		return b, nil
	}
	return codec.NewBatch(columns...)
}

// isAboveLowCodes reports whether a batch is a matrix in which no floor can matter.
func isAboveLowCodes(b *codec.Batch) bool {
	isLow := func(v float64) bool { return v <= LowCodes[0] }
	names, values, more := b.Matrix()
	for part := range slices.Chunk(values, 1<<11) {
		if math.IsNaN(vec.Dot(part, part)) && slices.ContainsFunc(part, isLow) || isLow(vec.Min(part)) {
			return false
		}
	}
	return names != nil && !slices.ContainsFunc(more, func(c codec.Column) bool {
		values, _ := c.Floats()
		return slices.ContainsFunc(values, isLow)
	})
}

func (r Rules) withoutMissingLevels(c codec.Column) (_ codec.Column, found bool) {
	numbers, names := Number(c, func(c codec.Column, i int) string {
		name := r.Level(c, i)
		found = found || name == "" && LabelAt(c, i) != ""
		return name
	})
	if !found {
		return c, false
	}
	text, valid := make([]string, len(numbers)), make([]bool, len(numbers))
	for i, number := range numbers {
		text[i], valid[i] = names[number], names[number] != ""
	}
	return codec.Strings(c.Name(), text, valid), true
}
