// Package column says what the columns of a batch mean, and turns them into numbers and labels.
package column

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/numerics"
)

// Role is what a column means to the stages after the workers.
type Role string

// The roles of results. Each is also its column's name, except that there can be several slopes, quantiles, effects, scores, sizes and expected values.
const (
	Prediction Role = "prediction"
	Status     Role = "status"
	Slope      Role = "slope"
	StdError   Role = "std_error"
	Lower      Role = "lower"
	Upper      Role = "upper"
	BandLower  Role = "band_lower"
	BandUpper  Role = "band_upper"
	Quantile   Role = "quantile"
	Distance   Role = "distance"
	EffectiveN Role = "effective_n"
	Score      Role = "score"
	T2         Role = "t2"
	SPE        Role = "spe"
	Alarm      Role = "alarm"
	Suspects   Role = "suspects"
	Class      Role = "class"
	Episode    Role = "episode"
	Size       Role = "size"
	Expected   Role = "expected"
	Frozen     Role = "frozen"
	Absent     Role = "missing"
	Baseline   Role = "baseline"
	Effect     Role = "effect"
	Similar    Role = "similar"
	// Evidence goes from a monitor's workers to the stage that follows its rows over time, and is never written.
	Evidence Role = "kernflow_evidence"
)

// The roles of query columns that pass through the workers, to be scored or plotted.
const (
	Feature Role = "feature"
	Target  Role = "target"
	Label   Role = "label"
	GroupOf Role = "group"
	Time    Role = "time"
	// Mode is a further role of the column of groups, if those are one plant's modes.
	Mode Role = "mode"
)

// Field is a column's name and role.
type Field struct {
	Name string
	Role Role
	// Of is the target that it belongs to, if a model has several.
	Of string
}

// Fields lists columns in order.
type Fields []Field

// Named returns a field for each role, with that role's name.
func Named(roles ...Role) (fields Fields) {
	for _, role := range roles {
		fields = append(fields, Field{Name: string(role), Role: role})
	}
	return fields
}

// Standard is for stages that get results without their model.
var Standard = Named(Prediction, Status, StdError, Lower, Upper, Distance, EffectiveN, T2, SPE, Alarm, Suspects, Class, Episode, Absent)

// Names returns the names of the fields that have one of the roles, or without roles, of all.
func (f Fields) Names(roles ...Role) (names []string) {
	for _, field := range f {
		if len(roles) == 0 || slices.Contains(roles, field.Role) {
			names = append(names, field.Name)
		}
	}
	return names
}

// For returns the fields of one target, and then those that belong to none.
func (f Fields) For(target string) Fields {
	of := func(name string) Fields {
		return slices.DeleteFunc(slices.Clone(f), func(field Field) bool { return field.Of != name })
	}
	return append(of(target), of("")...)
}

// Index returns the place of the first field with a role, or -1.
func (f Fields) Index(role Role) int {
	return slices.IndexFunc(f, func(field Field) bool { return field.Role == role })
}

// Rows is a batch whose columns can be found by role.
type Rows struct {
	*codec.Batch
	Fields Fields
}

// Find returns the first column with a role.
func (r Rows) Find(role Role) (codec.Column, bool) {
	if names := r.Fields.Names(role); len(names) > 0 {
		return r.Column(names[0])
	}
	return codec.Column{}, false
}

// Floats returns the numbers of the first column with a role, or all NaN if there is none.
func (r Rows) Floats(role Role) []float64 {
	if names := r.Fields.Names(role); len(names) > 0 {
		return Floats(r.Batch, names[0])
	}
	return slices.Repeat([]float64{math.NaN()}, r.Rows())
}

// Labels returns the first column with a role as by [LabelAt], or all "" if there is none.
func (r Rows) Labels(role Role) []string {
	labels := make([]string, r.Rows())
	if c, ok := r.Find(role); ok {
		for i := range labels {
			labels[i] = LabelAt(c, i)
		}
	}
	return labels
}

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

// Numbers returns the named columns of a batch. Nulls are NaN.
func Numbers(b *codec.Batch, names []string) ([][]float64, error) {
	_, _, all := b.Matrix()
	if slices.ContainsFunc(names, func(name string) bool {
		return !slices.ContainsFunc(all, func(c codec.Column) bool { return c.Name() == name })
	}) {
		all = b.Columns() // only now does a matrix have to become columns
	}
	byName := make(map[string]int, len(all))
	for i, c := range all {
		byName[c.Name()] = i
	}
	columns := make([][]float64, len(names))
	for j, name := range names {
		i, ok := byName[name]
		if !ok {
			return nil, Missing(name)
		}
		var err error
		if columns[j], err = all[i].Floats(); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// AsMatrix returns the named columns if the batch stores just those as a matrix, which the caller must not change.
func AsMatrix(b *codec.Batch, names []string) (numerics.Matrix, bool) {
	if own, values, _ := b.Matrix(); own != nil && slices.Equal(own, names) {
		return numerics.Matrix{Rows: b.Rows(), Cols: len(names), Data: values}, true
	}
	return numerics.Matrix{}, false
}

// Gather returns the named columns of a batch as rows, which the caller must not change. Nulls are NaN.
func Gather(b *codec.Batch, names []string) (numerics.Matrix, error) {
	if x, ok := AsMatrix(b, names); ok {
		return x, nil
	}
	columns, err := Numbers(b, names)
	if err != nil {
		return numerics.Matrix{}, err
	}
	if len(columns) == 1 {
		return numerics.Matrix{Rows: b.Rows(), Cols: 1, Data: columns[0]}, nil
	}
	return ToRows(columns, b.Rows()), nil
}

// ToRows copies columns into a matrix.
func ToRows(columns [][]float64, rows int) numerics.Matrix {
	return numerics.Matrix{Rows: rows, Cols: len(columns), Data: AppendRows(make([]float64, 0, rows*len(columns)), columns, rows)}
}

// AppendRows appends the columns' values to dst, row by row.
func AppendRows(dst []float64, columns [][]float64, rows int) []float64 {
	start, n := len(dst), len(columns)
	if n == 1 {
		return append(dst, columns[0][:rows]...)
	}
	dst = slices.Grow(dst, rows*n)[:start+rows*n]
	// Four rows at a time are written in order, which memory serves much faster than scattered writes.
	i := 0
	for ; i+4 <= rows; i += 4 {
		out := dst[start+i*n:]
		a, b, c, d := out[:n], out[n:][:n], out[2*n:][:n], out[3*n:][:n]
		for j, column := range columns {
			v := column[i : i+4]
			a[j], b[j], c[j], d[j] = v[0], v[1], v[2], v[3]
		}
	}
	for ; i < rows; i++ {
		for j, column := range columns {
			dst[start+i*n+j] = column[i]
		}
	}
	return dst
}

// Split is the reverse of Gather.
func Split(m numerics.Matrix, names []string) []codec.Column {
	columns := make([]codec.Column, m.Cols)
	for j, values := range ToColumns(m.Data, m.Rows, m.Cols) {
		columns[j] = codec.Floats(names[j], values)
	}
	return columns
}

// ToColumns copies rows of n values each into columns.
func ToColumns(data []float64, rows, n int) [][]float64 {
	columns, all := make([][]float64, n), make([]float64, rows*n)
	for j := range columns {
		columns[j] = all[j*rows:][:rows:rows]
	}
	i := 0
	for ; i+4 <= rows; i += 4 { // so that the matrix is read once, in order
		in := data[i*n:]
		a, b, c, d := in[:n], in[n:][:n], in[2*n:][:n], in[3*n:][:n]
		for j, column := range columns {
			v := column[i : i+4]
			v[0], v[1], v[2], v[3] = a[j], b[j], c[j], d[j]
		}
	}
	for ; i < rows; i++ {
		for j, column := range columns {
			column[i] = data[i*n+j]
		}
	}
	return columns
}

// LabelAt returns a cell without the spaces around it. Readers of tables make a missing label null, which gives "".
func LabelAt(labels codec.Column, i int) string {
	return strings.TrimSpace(string(labels.AppendText(nil, i)))
}

// LevelAt is LabelAt for a category or group. It spells a code or a flag in one way, as one file has 1 and true where another has 1.0 and True.
func LevelAt(cells codec.Column, i int) string { return spellLevel(LabelAt(cells, i)) }

func spellLevel(level string) string {
	const exactDigits = 15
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
