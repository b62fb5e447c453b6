package series

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/condition"
	"github.com/kernflow/kernflow/numerics"
)

// pending is the output that has yet to be taken.
type pending struct {
	// first is the number of the first row.
	first         int64
	rows, samples cells
	// lines has those that were rows.
	lines []someLines
	// labels has each sample's label, weight, row, first row of use, and whether it replaces another.
	labels []float64
	// verdicts has one for each row, if there is a condition.
	verdicts []float64
}

// cells holds features row by row.
type cells struct {
	features []float64
	times    []int64
	groups   []string
}

func (j *Joiner) place(c *cells, group string, t int64) {
	c.times = append(c.times, t)
	if j.config.By != "" {
		c.groups = append(c.groups, group)
	}
}

// emitRow gives a group's newest row.
func (j *Joiner) emitRow(g *group, inputs []float64) {
	if j.NextRow++; j.rule != nil {
		if verdict := j.judgeRow(g, g.Past.timeBack(0), inputs); !j.SamplesOnly {
			j.out.verdicts = append(j.out.verdicts, verdict)
		}
	}
	if !j.SamplesOnly {
		j.out.rows.features = j.appendNewest(j.out.rows.features, g)
		j.place(&j.out.rows, g.Name, g.Past.timeBack(0))
	}
}

// emitAlone gives the row of a line that has no place in a series, and so no past.
func (j *Joiner) emitAlone(g *group, r *reading) {
	j.emitLine(r.Wide)
	j.NextRow++
	if rows := &j.out.rows; !j.SamplesOnly {
		rows.features = append(rows.features, r.Wide.Values...)
		if j.timeInput >= 0 {
			rows.features[len(rows.features)-len(j.inputs)+j.timeInput] = secondsOf(r.Time)
		}
		for range len(j.lagged)*len(j.config.Lags) + j.config.Recent {
			rows.features = append(rows.features, math.NaN())
		}
		j.place(rows, "", r.Time)
		if g = cmp.Or(g, &group{}); j.rule != nil && j.isSettling(g, r.Time) {
			j.out.verdicts = append(j.out.verdicts, condition.Fails)
		} else if j.rule != nil {
			j.out.verdicts = append(j.out.verdicts, j.rule.OfRow(j.cellsOf(g.Name, r.Time, r.Wide.Values)))
		}
	}
}

func (j *Joiner) emitSample(g *group, s sample, replaces bool) {
	row, flag := float64(s.Row), 0.0
	if s.Row == noRow {
		row = math.NaN()
	}
	if replaces {
		flag = 1
	}
	j.out.samples.features = append(j.out.samples.features, s.Features...)
	j.out.labels = append(j.out.labels, s.Label, s.Weight, row, float64(j.NextRow), flag)
	j.place(&j.out.samples, g.Name, s.Time)
}

// Output is what a Joiner has made. Either batch may have no rows.
type Output struct {
	// Rows are to be answered. The first has the number First.
	Rows  *codec.Batch
	First int64
	// Samples are to be learned, each before the row in its UsableColumn.
	Samples *codec.Batch
}

// IsEmpty reports whether there is nothing to take.
func (j *Joiner) IsEmpty() bool {
	return len(j.out.rows.times)+len(j.out.samples.times)+len(j.out.lines) == 0 && j.failed == nil
}

// Take returns what was made since the last call. Without Spill, lines that are rows must have had the same columns.
func (j *Joiner) Take() (Output, error) {
	p := j.out
	j.out = pending{first: j.NextRow}
	if j.failed != nil {
		return Output{}, j.failed
	}
	rows, err := j.rowBatch(p)
	if err != nil {
		return Output{}, err
	}
	columns := j.featureColumns(p.samples)
	if j.config.By != "" {
		columns = append(columns, codec.Strings(j.config.By, p.samples.groups, nil))
	}
	if j.config.Time != "" {
		columns = append(columns, j.config.timeColumn(p.samples.times).Renamed(TimeColumn))
	}
	names := []string{j.config.Target, j.config.Weight, RowColumn, UsableColumn, ReplacesColumn}
	for _, c := range column.Split(numerics.Matrix{Rows: len(p.samples.times), Cols: len(names), Data: p.labels}, names) {
		if c.Name() != "" {
			columns = append(columns, c)
		}
	}
	samples, err := codec.NewBatch(columns...)
	return Output{rows, p.first, samples}, err
}

func (j *Joiner) featureColumns(c cells) []codec.Column {
	names, isCategory := slices.Concat(j.inputs, j.config.Derived()), column.NameSet(slices.Concat(j.config.AllCategories(), j.config.LevelInputs()))
	columns := column.Split(numerics.Matrix{Rows: len(c.times), Cols: len(names), Data: c.features}, names)
	for i, name := range names {
		if !isCategory[name] {
			continue
		}
		numbers, _ := columns[i].Floats()
		levels, valid := make([]string, len(numbers)), make([]bool, len(numbers))
		for row, number := range numbers {
			if !math.IsNaN(number) {
				levels[row], valid[row] = j.Levels[int(number)], true
			}
		}
		columns[i] = codec.Strings(name, levels, valid)
	}
	return columns
}

// rowBatch keeps the columns of lines that are rows, in their order. Other rows have their time and group.
func (j *Joiner) rowBatch(p pending) (*codec.Batch, error) {
	var columns []codec.Column
	features := j.featureColumns(p.rows)
	if j.timeInput >= 0 {
		features[j.timeInput] = j.config.timeColumn(p.rows.times)
	}
	if p.lines != nil {
		lines, err := concatLines(p.lines)
		if err != nil {
			return nil, err
		}
		columns = j.config.passed(lines, p.rows.times)
	} else {
		if j.config.Time != "" {
			columns = append(columns, j.config.timeColumn(p.rows.times))
		}
		if j.config.By != "" {
			columns = append(columns, codec.Strings(j.config.By, p.rows.groups, nil))
		}
	}
	if j.rule != nil {
		features = append(features, codec.Floats(VerdictColumn, p.verdicts))
	}
	places := map[string]int{}
	for at, c := range columns {
		places[c.Name()] = at
	}
	for _, c := range features {
		if at, taken := places[c.Name()]; taken {
			columns[at] = c
		} else {
			columns = append(columns, c)
		}
	}
	return codec.NewBatch(columns...)
}

// Step is some rows to answer, or if Learn is set, samples to learn.
type Step struct {
	Rows  *codec.Batch
	Learn bool
}

// Steps gives the rows and samples in the order in which they were made. A step has at most mostRows to answer.
func (o Output) Steps(mostRows int) iter.Seq[Step] {
	return func(yield func(Step) bool) {
		usable, answered := column.Floats(o.Samples, UsableColumn), 0
		for from, to := 0, 0; ; from = to {
			until := o.Rows.Rows()
			if from < len(usable) {
				until = min(until, int(int64(usable[from])-o.First))
			}
			for ; answered < until; answered += mostRows {
				if !yield(Step{Rows: o.Rows.Slice(answered, min(answered+mostRows, until))}) {
					return
				}
			}
			if from == len(usable) {
				return
			}
			answered = until
			for to < len(usable) && usable[to] == usable[from] {
				to++
			}
			if !yield(Step{o.Samples.Slice(from, to), true}) {
				return
			}
		}
	}
}

// Labels returns the label with which each row ended up, or NaN.
func (o Output) Labels(target string) []float64 {
	o.Samples, _ = SamplesOf(o.Samples, target) // a Joiner's columns can be taken
	labels, values := slices.Repeat([]float64{math.NaN()}, o.Rows.Rows()), column.Floats(o.Samples, target)
	for i, row := range column.Floats(o.Samples, RowColumn) {
		if at := row - float64(o.First); at >= 0 {
			labels[int(at)] = values[i]
		}
	}
	return labels
}

// FinalSamples returns the samples without those that were replaced or withdrawn.
func (o Output) FinalSamples(target string) (*codec.Batch, error) {
	replaces := column.Floats(o.Samples, ReplacesColumn)
	if !slices.Contains(replaces, 1) {
		return o.Samples, nil
	}
	rows, labels, replaced := column.Floats(o.Samples, RowColumn), column.Floats(o.Samples, target), map[float64]bool{}
	var kept []int
	for i, row := range slices.Backward(rows) {
		if !replaced[row] && !math.IsNaN(labels[i]) {
			kept = append(kept, i)
		}
		replaced[row] = replaced[row] || replaces[i] == 1
	}
	slices.Reverse(kept)
	samples, err := codec.NewBatch(column.Without(o.Samples, []string{ReplacesColumn})...)
	if err != nil {
		return nil, err
	}
	return samples.Take(kept)
}
