package transform

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/compute/alike"
	"github.com/kernflow/kernflow/internal/compute/kdtree"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

const (
	// A median is that of at most medianRows values, drawn at random.
	medianRows = 1 << 16
	// maxIndicators is the most levels of a category that get a column each.
	maxIndicators = 1000
)

// Census gathers what an encoding needs to know of the samples, in memory that does not grow with them.
type Census struct {
	// Spreads makes its encodings have [Encoding.StandIns], which only bounds need.
	Spreads bool

	inputs []string
	impute bool
	random *rand.Rand
	// For each input, counts has the rows of each level, or values has some of its numbers, out of seen.
	counts    []map[string]float64
	values    [][]float64
	seen      []int
	spellings []column.Spellings
	// Periods, if not nil, has each input's, or 0.
	Periods []float64
}

// NewCensus takes the names of all input columns.
func NewCensus(inputs []string, impute bool) *Census {
	n := len(inputs)
	return &Census{false, inputs, impute, rand.New(rand.NewPCG(1, 1)), make([]map[string]float64, n), make([][]float64, n), make([]int, n), make([]column.Spellings, n), nil}
}

// Add takes rows as [Encoding.Encode] does.
func (c *Census) Add(x numerics.Matrix, levels Levels) {
	var numbers []int
	for j, name := range c.inputs {
		if levels[name] == nil {
			if numbers = append(numbers, j); c.impute && c.values[j] == nil {
				c.values[j] = make([]float64, 0, min(x.Rows, medianRows))
			}
			continue
		} else if c.counts[j] == nil {
			c.counts[j] = map[string]float64{}
		}
		for i := range x.Rows {
			if v := x.Row(i)[j]; !math.IsNaN(v) {
				c.seen[j]++
				c.counts[j][c.spellings[j].Add(levels.Of(name)[int(v)])]++
			}
		}
	}
	for i := 0; i < x.Rows && c.impute; i++ {
		for _, j := range numbers {
			c.draw(j, x.Row(i)[j])
		}
		if step := 4 * x.Rows / medianRows; step >= 8 { // most rows of so large a set would only be drawn and replaced
			i += c.random.IntN(2*step - 1)
		}
	}
}

// draw keeps a fair sample of an input's numbers.
func (c *Census) draw(j int, v float64) {
	if math.IsNaN(v) {
		return
	} else if c.seen[j]++; c.seen[j] <= medianRows {
		c.values[j] = append(c.values[j], v)
	} else if at := c.random.IntN(c.seen[j]); at < medianRows {
		c.values[j][at] = v
	}
}

// Indicators gives each level a column of 0 and 1. With a baseline, the first level has none, as an intercept stands for it.
func (c *Census) Indicators(baseline bool) (*Encoding, error) {
	e, err := c.encoding()
	for j := 0; err == nil && j < len(e.Inputs); j++ {
		in := &e.Inputs[j]
		if len(in.Levels) > maxIndicators {
			return nil, setting.Invalidf("column %q has %d levels, and this method takes at most %d; leave it out of {features} and {categories}", in.Name, len(in.Levels), maxIndicators)
		} else if baseline && len(in.Levels) > 1 {
			in.First, in.Usual = 1, in.Usual[1:]
		}
	}
	return e, err
}

// encoding fills Usual with the share of each level of a category, and with the median of a number.
func (c *Census) encoding() (*Encoding, error) {
	e := &Encoding{Impute: c.impute}
	for j, name := range c.inputs {
		in := Input{Name: name}
		if c.counts[j] == nil && c.Spreads {
			in.Spread = spreadOfNumbers(c.values[j])
		}
		if c.Periods != nil && c.Periods[j] > 0 {
			in.Usual = []float64{meanAround(c.values[j], c.Periods[j])}
		} else if c.counts[j] == nil {
			in.Usual = []float64{median(c.values[j])}
		} else if c.seen[j] == 0 {
			return nil, fmt.Errorf("the category %q has no value in any sample that can be used", name)
		}
		for level := range c.counts[j] {
			in.Levels = append(in.Levels, []byte(level))
		}
		slices.SortFunc(in.Levels, bytes.Compare)
		in.indexSpellings()
		for _, level := range in.Levels {
			in.Usual = append(in.Usual, c.counts[j][string(level)]/float64(c.seen[j]))
		}
		if c.Spreads && in.Levels != nil {
			in.Spread = spreadOfLevels(in.Usual)
		}
		shuffle(in.Spread, j)
		e.Inputs = append(e.Inputs, in)
	}
	return e, nil
}

// meanAround is the mean direction, as the median of a wind from the north could be south.
func meanAround(values []float64, period float64) float64 {
	angles := floats.ScaleTo(make([]float64, len(values)), 2*math.Pi/period, values)
	return stat.CircularMean(angles, nil) * period / (2 * math.Pi)
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	middle := len(values) / 2
	kdtree.Partition(values, middle)
	return slices.Max(values[:(len(values)+1)/2])/2 + values[middle]/2
}

// Effects makes each category one number: its level's effect in a ridge regression of the target on all inputs,
// scaled to deviation 1. That keeps the dimension low, and puts levels that act alike near each other.
func (c *Census) Effects(samples numerics.Samples, levels Levels) (*Encoding, error) {
	e, err := c.encoding()
	if err != nil || len(levels) == 0 {
		return e, err
	}
	// With each level's place as its effect, encoding gives the places, and -1 for a gap.
	for j := range e.Inputs {
		if in := &e.Inputs[j]; in.Levels != nil {
			in.Effects, in.Usual = make([]float64, len(in.Levels)), []float64{-1}
			for place := range in.Effects {
				in.Effects[place] = float64(place)
			}
		}
	}
	samples.X, _ = e.Encode(samples.X, levels)
	backfit(e.Inputs, samples)
	return e, nil
}

// Optimism is the factor by which errors on the samples understate errors on new rows, as the effects were fitted to their targets.
func (e *Encoding) Optimism(samples int) float64 {
	freedom := 0.0
	for _, in := range e.Inputs {
		// The mean is no effect, and the estimator's own error counts one slope.
		freedom += max(in.freedom-2, 0)
	}
	n := float64(samples)
	freedom = min(freedom, n/2)
	return math.Sqrt((n + freedom) / (n - freedom))
}

// backfit solves the ridge regression one input at a time, so a level costs no column. It sets the categories' Effects and Usual.
func backfit(inputs []Input, s numerics.Samples) {
	// The ridge is worth priorRows rows with no effect, so a rare level gets little.
	const sweeps, priorRows = 30, 5
	n := s.X.Rows
	weights := slices.Repeat([]float64{1}, n)
	if s.Weights != nil {
		floats.ScaleTo(weights, float64(n)/cmp.Or(floats.Sum(s.Weights), 1), s.Weights)
	}
	residuals, columns := slices.Clone(s.Y), make([][]float64, len(inputs))
	for j := range inputs {
		columns[j] = make([]float64, n)
		for i := range n {
			columns[j][i] = s.X.Row(i)[j]
		}
		if inputs[j].Levels == nil && alike.Constant(columns[j]) {
			clear(columns[j])
		} else if inputs[j].Levels == nil {
			floats.AddConst(-columns[j][0], columns[j]) // so that a large offset costs no precision
			floats.AddConst(-stat.Mean(columns[j], weights), columns[j])
			floats.Scale(1/cmp.Or(stat.PopStdDev(columns[j], weights), 1), columns[j])
		}
		clear(inputs[j].Effects)
	}
	slopes, weighted := make([]float64, len(inputs)), make([]float64, n)
	for range sweeps {
		floats.AddConst(-stat.Mean(residuals, weights), residuals)
		for j, in := range inputs {
			if in.Levels == nil {
				step := (floats.Dot(floats.MulTo(weighted, weights, columns[j]), residuals) - priorRows*slopes[j]) / float64(n+priorRows)
				slopes[j] += step
				floats.AddScaled(residuals, -step, columns[j])
				continue
			}
			steps, totals, counts := make([]float64, len(in.Levels)), make([]float64, len(in.Levels)), make([]int, len(in.Levels))
			eachLevel(columns[j], func(i, level int) {
				steps[level] += weights[i] * residuals[i]
				totals[level] += weights[i]
				counts[level]++
			})
			var shares, squares float64
			for level := range steps {
				if counts[level] < 2 { // its effect would be its own target
					steps[level] = 0
					continue
				}
				share := totals[level] / (totals[level] + priorRows)
				shares, squares = shares+share, squares+share*share
				steps[level] = (steps[level] - priorRows*in.Effects[level]) / (totals[level] + priorRows)
			}
			// An estimator can scale the effects up again, so the ridge counts only where it holds some levels back more than others.
			inputs[j].freedom = shares * shares / cmp.Or(squares, 1)
			floats.Add(in.Effects, steps)
			eachLevel(columns[j], func(i, level int) { residuals[i] -= steps[level] })
		}
	}
	for j, in := range inputs {
		if in.Levels != nil {
			var effects []float64
			eachLevel(columns[j], func(_, level int) { effects = append(effects, in.Effects[level]) })
			mean, deviation := stat.PopMeanStdDev(effects, nil)
			floats.AddConst(-mean, in.Effects)
			floats.Scale(1/cmp.Or(deviation, 1), in.Effects)
			in.Usual[0] = 0
		}
	}
}

func eachLevel(places []float64, visit func(row, level int)) {
	for i, place := range places {
		if place >= 0 {
			visit(i, int(place))
		}
	}
}
