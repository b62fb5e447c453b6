package series

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
)

// lines is a batch of readings or labels, as numbers. A category's value is the number of its level.
type lines struct {
	count int
	// times is nil without a time column, and groups without a column of groups.
	times []int64
	// notations is nil if all times are numbers. repeated has the start of each hour that the lines pass through twice.
	notations []Notation
	repeated  []int64
	groups    *codes
	// tags is nil in a wide table. In a long one, inputOf has the input that each tag is, or otherTag or targetTag.
	tags    *codes
	inputOf []int
	// values has one column in a long table. In a wide one it has each input's, or nil where that is absent.
	values          [][]float64
	labels, weights []float64
	// outages has, like values, a column for each input of a wide table. It is nil where none was reported.
	outages [][]bool
}

const otherTag, targetTag = -1, -2

// codes numbers the distinct values of a column.
type codes struct {
	of    []int32
	names []string
}

func readCodes(c codec.Column, name func(codec.Column, int) string) *codes {
	of, names := column.Number(c, name)
	return &codes{of, names}
}

// readGroups spells each group as the model does, and any other as the batch first does.
func (c Config) readGroups(cells codec.Column) *codes {
	spellings := sync.OnceValue(func() *column.Spellings { return new(c.spellings()) })
	return readCodes(cells, func(cells codec.Column, i int) string {
		name := c.Level(cells, i)
		if c.lists(name) {
			return name
		}
		return spellings().Add(name)
	})
}

func (c Config) spellings() column.Spellings {
	return column.Stored(slices.Collect(maps.Keys(c.Groups)))
}

func (c Config) lists(group string) bool {
	_, ok := c.Groups[group]
	return ok
}

// TagAt returns a tag without the spaces around it.
func TagAt(c codec.Column, i int) string { return string(bytes.TrimSpace(c.AppendText(nil, i))) }

func (c *codes) at(i int) int32 {
	if c == nil {
		return 0
	}
	return c.of[i]
}

func (c *codes) all() []string {
	if c == nil {
		return []string{""}
	}
	return c.names
}

// find returns the first of the named columns that a batch has.
func find(b *codec.Batch, names ...string) (codec.Column, bool) {
	for _, name := range names {
		if c, ok := b.Column(name); ok && name != "" {
			return c, true
		}
	}
	return codec.Column{}, false
}

// readKeys reads what places each line: its time, group and tag.
func (c Config) readKeys(b *codec.Batch) (l *lines, err error) {
	l = &lines{count: b.Rows()}
	if c.Time != "" {
		if err := c.placeInTime(b, l); err != nil {
			return nil, err
		}
	}
	if groups, ok := find(b, c.By); ok {
		l.groups = c.readGroups(groups)
	} else if c.By != "" {
		return nil, fmt.Errorf("the batch has no column %q, which the model needs for the group", c.By)
	}
	if c.Tags != nil {
		tags, hasTags := find(b, c.Tags[0])
		if _, hasValues := find(b, c.Tags[1]); hasTags && hasValues {
			l.tags = readCodes(tags, TagAt)
		}
	}
	return l, nil
}

// read takes a batch of readings, and their labels too if withLabels is set. It changes nothing but the lists of levels, and the habits.
func (j *Joiner) read(b *codec.Batch, withLabels bool) (*lines, error) {
	return j.readLines(b, withLabels, false)
}

// readLabels is read for a batch of labels.
func (j *Joiner) readLabels(b *codec.Batch) (*lines, error) { return j.readLines(b, true, true) }

func (j *Joiner) readLines(b *codec.Batch, withLabels, areLabels bool) (*lines, error) {
	l, err := j.readCells(b, withLabels, areLabels)
	if err != nil || l.times == nil {
		return l, err
	}
	marked := j.applyQuality(b, l)
	l.takeOutages()
	if err := j.unfold(l, areLabels); err != nil {
		return l, err
	}
	for _, bad := range marked {
		j.Habits.countBad(l, bad)
	}
	return l, nil
}

func (j *Joiner) readCells(b *codec.Batch, withLabels, areLabels bool) (*lines, error) {
	l, err := j.config.readKeys(b)
	if err == nil {
		err = j.takeNotation(l, areLabels)
	}
	if err != nil {
		return nil, err
	} else if l.tags != nil {
		return l, j.readLong(b, l, withLabels)
	}
	l.values = make([][]float64, len(j.inputs))
	for i, name := range j.inputs {
		if c, ok := find(b, name); ok && i != j.timeInput {
			if l.values[i], err = j.readValues(i, c); err != nil {
				return nil, err
			}
		}
	}
	if c, ok := find(b, LabelColumn, j.config.Target); ok && withLabels {
		if l.labels, err = j.readNumbers(c.Renamed(j.config.Target), nil); err != nil {
			return nil, err
		}
		return l, j.readWeights(b, l)
	}
	return l, nil
}

func (j *Joiner) readValues(input int, c codec.Column) ([]float64, error) {
	if !j.isCategory[input] {
		return j.readNumbers(c, nil)
	}
	levels, values := readCodes(c, j.config.Level), make([]float64, c.Len())
	for i, code := range levels.of {
		values[i] = j.levelNumber(levels.names[code])
	}
	return values, nil
}

func (j *Joiner) readWeights(b *codec.Batch, l *lines) (err error) {
	if j.config.Weight == "" {
		return nil
	}
	c, ok := find(b, WeightColumn, j.config.Weight)
	if !ok {
		return fmt.Errorf("the labels have no column %q, which the model needs for their weights", j.config.Weight)
	}
	l.weights, err = j.readNumbers(c, nil)
	if i := slices.IndexFunc(l.weights, func(w float64) bool { return w < 0 }); i >= 0 {
		return fmt.Errorf("row %d has the weight %v in column %q; a weight cannot be negative", i+1, l.weights[i], j.config.Weight)
	}
	return err
}

func (j *Joiner) readLong(b *codec.Batch, l *lines, withLabels bool) error {
	for _, tag := range l.tags.names {
		input := slices.Index(j.inputs, tag)
		if tag == j.config.Target && tag != "" {
			input = targetTag
		} else if input == j.timeInput {
			input = otherTag
		}
		l.inputOf = append(l.inputOf, input)
	}
	isLevel := func(i int) bool { return l.input(i) >= 0 && j.isCategory[l.input(i)] }
	cells, _ := find(b, j.config.Tags[1])
	values, err := j.readNumbers(cells, func(i int) bool {
		return l.input(i) == otherTag || l.input(i) == targetTag && !withLabels || isLevel(i)
	})
	if err != nil {
		return err
	}
	isCopy := false
	for i, value := range values {
		if value <= column.LowCodes[0] && j.config.IsLowCode(l.tags.names[l.tags.of[i]], value) {
			if !isCopy {
				values, isCopy = slices.Clone(values), true
			}
			values[i] = math.NaN()
		}
	}
	for number, tag := range l.tags.names {
		if len(j.config.Columns[tag].Missing) == 0 {
			continue
		} else if cleaned, found := j.config.WithoutCodes(cells.Renamed(tag), values); found {
			for i, of := range l.tags.of {
				if int(of) != number {
					cleaned[i] = values[i]
				}
			}
			values = cleaned
		}
	}
	if slices.Contains(j.isCategory, true) {
		text, _ := find(b, TextColumn, j.config.Tags[1])
		values = slices.Clone(values)
		for i := range values {
			if isLevel(i) {
				values[i] = j.levelNumber(j.config.Level(text, i))
			}
		}
	}
	l.values = [][]float64{values}
	if withLabels && slices.Contains(l.inputOf, targetTag) {
		l.labels = values
		return j.readWeights(b, l)
	}
	return nil
}

func (l *lines) input(i int) int { return l.inputOf[l.tags.of[i]] }

// isOutage reports whether a line says that an input has no good value, which is more than not to mention it.
func (l *lines) isOutage(input, line int) bool {
	if l.tags != nil {
		return input >= 0 && l.input(line) == input && math.IsNaN(l.values[0][line])
	}
	return l.outages != nil && l.outages[input] != nil && l.outages[input][line]
}

// label returns line i's label, and whether it is a line of labels at all.
func (l *lines) label(i int) (label, bool) {
	if l.labels == nil || l.tags != nil && l.input(i) != targetTag {
		return label{}, false
	}
	found := label{Value: l.labels[i], Weight: 1}
	if math.IsInf(found.Value, 0) {
		found.Value = math.NaN()
	}
	if l.times != nil {
		found.Time = l.times[i]
	}
	if l.weights != nil {
		found.Weight = l.weights[i]
	}
	return found, true
}

// readNumbers also takes numbers as text, as one column of a long table holds every tag's values. skip may be nil.
func (j *Joiner) readNumbers(c codec.Column, skip func(row int) bool) (values []float64, err error) {
	if c.Kind() == codec.KindText && j.config.Columns[c.Name()].Words != nil {
		if values = j.config.Outcomes(c); slices.Contains(values, math.Inf(1)) {
			err = fmt.Errorf("column %q has a word that is not one of %s", c.Name(), words.SomeOf(j.config.Columns[c.Name()].Words))
		}
	} else if c.Kind() == codec.KindText {
		values, err = j.parseNumbers(c, skip)
	} else {
		values, err = c.Floats()
	}
	values, _ = j.config.WithoutCodes(c, values)
	return values, err
}

func (j *Joiner) parseNumbers(c codec.Column, skip func(row int) bool) ([]float64, error) {
	values := make([]float64, c.Len())
	for i := range values {
		values[i] = math.NaN()
		if text := column.LabelAt(c, i); text != "" && !words.IsMissing(text) && !slices.Contains(j.config.Missing, text) && (skip == nil || !skip(i)) {
			var err error
			if values[i], err = strconv.ParseFloat(text, 64); err != nil && j.config.Time != "" && IsOutage(text) {
				values[i] = Outage
			} else if err != nil {
				return nil, fmt.Errorf("row %d, column %q: %.60q is not a number", i+1, c.Name(), text)
			}
		}
	}
	return values, nil
}
