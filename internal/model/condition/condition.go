// Package condition says which rows count for a model, by an expression such as feed > 50 && mode == "run".
package condition

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/table/timestamp"
)

// A verdict is Holds, Fails, or NaN if it hangs on a value that is missing.
const (
	Holds = 1.0
	Fails = 0.0
)

// Source is an expression, with what its names mean to a model.
type Source struct {
	Text string
	// Time is the column that the name time stands for, if the model has one. Timezone is that of dates without an offset.
	Time, Timezone string
	Target         string
}

// Rule is a parsed expression. It never changes. A nil Rule names no column.
type Rule struct {
	source Source
	// names has the columns, without the target. isText says which are compared with text.
	names  []string
	isText []bool
	// row and label are the parts, joined by &&, without and with the target. A query has none, so it is judged by the first alone.
	row, label term
}

// Cells are one row's values, in the order of a rule's Columns.
type Cells struct {
	numbers []float64
	texts   []string
	label   float64
}

type term func(*Cells) float64

var parsed sync.Map

// Of returns the rule of a source that has passed [Source.Check], or nil if that has no text.
func Of(s Source) *Rule {
	if s.Text == "" {
		return nil
	} else if r, found := parsed.Load(s); found {
		return r.(*Rule)
	}
	r, _ := parse(s)
	parsed.Store(s, r)
	return r
}

// Check finds what is wrong with an expression whatever the rows.
func (s Source) Check() error {
	if s.Text == "" {
		return nil
	}
	_, err := parse(s)
	return err
}

// Columns names those that the rule reads, but for the target.
func (r *Rule) Columns() []string {
	if r == nil {
		return nil
	}
	return r.names[:len(r.names):len(r.names)]
}

// Beyond names the columns that are not among some others, and those of them that are states: text, or true and false.
func (r *Rule) Beyond(others ...[]string) (names, states []string) {
	if r == nil {
		return nil, nil
	}
	known := map[string]bool{r.source.Time: true}
	for _, list := range others {
		for _, name := range list {
			known[name] = true
		}
	}
	for i, name := range r.names {
		if known[name] {
			continue
		} else if names = append(names, name); r.isText[i] {
			states = append(states, name)
		}
	}
	return names, states
}

// NewCells makes room for a row.
func (r *Rule) NewCells() *Cells {
	return &Cells{numbers: make([]float64, len(r.names)), texts: make([]string, len(r.names))}
}

// SetNumber sets the value of column i. NaN is a gap.
func (r *Rule) SetNumber(c *Cells, i int, value float64) {
	if c.numbers[i], c.texts[i] = value, ""; r.isText[i] && !math.IsNaN(value) {
		c.texts[i] = strconv.FormatFloat(value, 'f', -1, 64)
	}
}

// SetText sets the value of column i. "" is a gap.
func (r *Rule) SetText(c *Cells, i int, text string) {
	c.texts[i] = text
	switch strings.ToLower(text) {
	case "true", "on", "yes":
		c.numbers[i] = 1
	case "false", "off", "no":
		c.numbers[i] = 0
	default:
		var err error
		if c.numbers[i], err = strconv.ParseFloat(text, 64); err != nil {
			c.numbers[i] = r.seconds(text, r.names[i])
		}
	}
}

// seconds reads a date of some column, or gives NaN.
func (r *Rule) seconds(text, name string) float64 {
	seconds, ok := timestamp.Parse([]byte(text))
	if !ok {
		return math.NaN()
	} else if zone, _ := timestamp.Zone(r.source.Timezone); zone != nil && name == r.source.Time && !timestamp.HasOffset([]byte(text)) {
		offset, _ := timestamp.Offsets(zone, int64(seconds))
		return seconds - float64(offset)
	}
	return seconds
}

// OfRow returns a row's verdict.
func (r *Rule) OfRow(c *Cells) float64 { return r.row(c) }

// OfSample returns the verdict of a row with its label.
func (r *Rule) OfSample(c *Cells, label float64) float64 {
	c.label = label
	return and(r.row(c), r.label(c))
}

// Judge returns the verdict of each query, or of each sample.
func (r *Rule) Judge(b *codec.Batch, gaps column.Rules, areSamples bool) ([]float64, error) {
	columns, numbers := make([]codec.Column, len(r.names)), make([][]float64, len(r.names))
	for i, name := range r.names {
		var found bool
		if columns[i], found = b.Column(name); !found {
			return nil, fmt.Errorf("the batch has no column %q, which the model needs to tell whether a row counts", name)
		} else if values, err := columns[i].Floats(); err == nil && columns[i].Kind() != codec.KindBool {
			numbers[i], _ = gaps.WithoutCodes(columns[i], values)
		}
	}
	verdicts, cells, labels := make([]float64, b.Rows()), r.NewCells(), column.Floats(b, r.source.Target)
	for row := range verdicts {
		for i, c := range columns {
			if numbers[i] != nil {
				r.SetNumber(cells, i, numbers[i][row])
			} else {
				r.SetText(cells, i, gaps.Level(c, row))
			}
		}
		if verdicts[row] = r.OfRow(cells); areSamples && !math.IsNaN(labels[row]) {
			verdicts[row] = r.OfSample(cells, labels[row])
		}
	}
	return verdicts, nil
}

// Holding lists the rows that count.
func Holding(verdicts []float64) []int {
	rows := make([]int, 0, len(verdicts))
	for row, verdict := range verdicts {
		if verdict == Holds {
			rows = append(rows, row)
		}
	}
	return rows
}
