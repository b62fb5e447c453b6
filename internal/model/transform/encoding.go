package transform

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// Encoding turns a model's input columns into numbers without gaps. It never changes.
type Encoding struct {
	Inputs []Input `json:"inputs"`
	// Impute answers a row with gaps. Without it, a gap stays NaN.
	Impute bool `json:"impute,omitempty"`
	// standsIn says that what fills a gap passes for a reading.
	standsIn bool
}

// Input says what one column becomes.
type Input struct {
	Name string `json:"name"`
	// Levels are those of a category, in order. They are bytes, as JSON would change text that is not UTF-8.
	Levels [][]byte `json:"levels,omitempty"`
	// Effects, if set, is the number for each level. Otherwise each level from First on has a column of 0 and 1.
	Effects []float64 `json:"effects,omitempty"`
	First   int       `json:"first,omitempty"`
	// Usual stands in for a gap or an unseen level. It has a number for each resulting column.
	Usual []float64 `json:"usual"`
	// Spread, if set, has values that a gap is equally likely to have held. Those of a category are places of levels.
	Spread []float64 `json:"spread,omitempty"`
	// Flagged adds a last column, which is 1 for a gap and otherwise 0.
	Flagged bool `json:"flagged,omitempty"`
	// freedom is the degrees of freedom of the fitted effects.
	freedom float64
	// spellings finds Levels by their other spellings.
	spellings column.Spellings
}

func (in *Input) indexSpellings() {
	levels := make([]string, len(in.Levels))
	for i, level := range in.Levels {
		levels[i] = string(level)
	}
	in.spellings = column.Stored(levels)
}

// Outputs names the columns that result. An indicator's is like "shift=night".
func (e *Encoding) Outputs() (names []string) {
	for _, in := range e.Inputs {
		if in.Levels == nil || in.Effects != nil {
			names = append(names, in.Name)
		} else {
			for _, level := range in.Levels[in.First:] {
				names = append(names, in.Name+"="+string(level))
			}
		}
		if in.Flagged {
			names = append(names, in.flag())
		}
	}
	return names
}

// onlyFills reports whether rows without gaps stay as they are.
func (e *Encoding) onlyFills() bool {
	return !slices.ContainsFunc(e.Inputs, func(in Input) bool { return in.Levels != nil || in.Flagged })
}

func hasGaps(values []float64) bool { return math.IsNaN(vec.Dot(values, values)) }

// Encode takes rows of the inputs, with each category as the number of its level. The status of a row is OK, Imputed or UnseenLevel.
func (e *Encoding) Encode(x numerics.Matrix, levels Levels) (numerics.Matrix, []numerics.Status) {
	if e.onlyFills() && !hasGaps(x.Data) {
		return x, make([]numerics.Status, x.Rows)
	}
	out, statuses := numerics.Matrix{Rows: x.Rows, Cols: len(e.Outputs())}, make([]numerics.Status, x.Rows)
	out.Data = make([]float64, out.Rows*out.Cols)
	// places has where each level of the rows is among the stored ones, or -1.
	places := make([][]int, len(e.Inputs))
	for j, in := range e.Inputs {
		for i := 0; in.Levels != nil && i < len(levels.Of(in.Name)); i++ {
			place, found := slices.BinarySearchFunc(in.Levels, []byte(in.spellings.Find(levels.Of(in.Name)[i])), bytes.Compare)
			if !found {
				place = -1
			}
			places[j] = append(places[j], place)
		}
	}
	for i := range x.Rows {
		// A row with nothing in it, like one that could not be read, has nothing to answer from.
		dst, fills := out.Row(i), e.Impute && slices.ContainsFunc(x.Row(i), func(v float64) bool { return !math.IsNaN(v) })
		for j, v := range x.Row(i) {
			in := &e.Inputs[j]
			switch {
			case math.IsNaN(v) && !fills:
				out.Row(i)[0] = v
				copy(dst, slices.Repeat([]float64{v}, len(in.Usual)))
			case math.IsNaN(v):
				statuses[i] = max(statuses[i], numerics.Imputed)
				copy(dst, in.Usual)
			case in.Levels == nil:
				dst[0] = v
			case places[j][int(v)] < 0:
				statuses[i] = numerics.UnseenLevel
				copy(dst, in.Usual)
			case in.Effects != nil:
				dst[0] = in.Effects[places[j][int(v)]]
			case places[j][int(v)] >= in.First:
				dst[places[j][int(v)]-in.First] = 1
			}
			if dst = dst[len(in.Usual):]; in.Flagged {
				if math.IsNaN(v) && !e.standsIn {
					dst[0] = 1
				}
				dst = dst[1:]
			}
		}
	}
	return out, statuses
}

// Apply is Encode for a batch of queries. It returns the Outputs, and no statuses if it changed nothing.
func (e *Encoding) Apply(queries *codec.Batch) (*codec.Batch, []numerics.Status, error) {
	names, categories := make([]string, 0, len(e.Inputs)), []string(nil)
	for _, in := range e.Inputs {
		names = append(names, in.Name)
		if in.Levels != nil {
			categories = append(categories, in.Name)
		}
	}
	if x, ok := column.AsMatrix(queries, names); ok && e.onlyFills() && !hasGaps(x.Data) {
		return queries, nil, nil
	}
	levels := NewLevels(categories)
	columns, err := levels.Numbers(queries, names)
	if err != nil {
		return nil, nil, err
	}
	if e.onlyFills() && !slices.ContainsFunc(columns, hasGaps) {
		same, err := column.Select(queries, names)
		return same, nil, err
	}
	x, statuses := e.Encode(column.ToRows(columns, queries.Rows()), levels)
	encoded, err := codec.NewBatch(column.Split(x, e.Outputs())...)
	return encoded, statuses, err
}

// Unmarshal reads an encoding's JSON, and checks that it is for these inputs, of which some are categories.
func Unmarshal(stored []byte, inputs, categories []string) (*Encoding, error) {
	e, decoder := &Encoding{}, json.NewDecoder(bytes.NewReader(stored))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(e); err != nil {
		return nil, err
	}
	isCategory := column.NameSet(categories)
	if !slices.EqualFunc(e.Inputs, inputs, func(in Input, name string) bool {
		return in.Name == name && (in.Levels != nil) == isCategory[name] && in.sound()
	}) {
		return nil, errors.New("the stored categories or fills are damaged")
	}
	for j := range e.Inputs {
		e.Inputs[j].indexSpellings()
	}
	return e, nil
}

func (in Input) sound() bool {
	switch {
	case !slices.IsSortedFunc(in.Levels, bytes.Compare), !in.hasSoundSpread():
		return false
	case in.Levels == nil || in.Effects != nil:
		return len(in.Usual) == 1 && len(in.Effects) == len(in.Levels)
	}
	return in.First >= 0 && len(in.Usual) == len(in.Levels)-in.First
}

// Width counts the outputs of one input. It is 0 if the encoding is nil.
func (e *Encoding) Width(input string) int {
	for j := 0; e != nil && j < len(e.Inputs); j++ {
		if e.Inputs[j].Name == input {
			return len((&Encoding{Inputs: e.Inputs[j:][:1]}).Outputs())
		}
	}
	return 0
}
