package estimator

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/transform"
	"github.com/kernflow/kernflow/numerics"
)

// Panel says how a monitor's features become its columns. A number is one column. A state has an indicator for each level but
// its commonest, and one for any other text, which is watched as a constant sensor of its own.
//
// The features' own columns come first, then those for other text, and then the lags and further indicators.
type Panel struct {
	features []string
	// sensors has the sensor of each feature, which is another's for a lag. The first own features are no lags.
	sensors []int
	own     int
	// levels has those of each state, commonest first. They are bytes, as JSON would change text that is not UTF-8.
	levels    [][][]byte
	spellings []column.Spellings
	columns   []panelColumn
}

// panelColumn is a feature's number, or the indicator of its level. It belongs to a sensor of the numerics.Monitor.
type panelColumn struct{ feature, level, sensor int }

const (
	// otherText is the level of text that the normal data did not have.
	otherText  = -1
	mostLevels = 30
)

// NewPanel learns the levels from some rows of the features, in which a state is the number of its level.
func NewPanel(features []string, sensors []int, x numerics.Matrix, numbered transform.Levels) (*Panel, error) {
	levels := make([][][]byte, len(features))
	for j, name := range features {
		if numbered[name] == nil {
			continue
		}
		var spellings column.Spellings
		var names []string
		counts, spelled := map[string]int{}, slices.Clone(numbered.Of(name))
		for number, level := range spelled {
			if spelled[number] = spellings.Add(level); spelled[number] == level {
				names = append(names, level)
			}
		}
		for i := range x.Rows {
			if v := x.Row(i)[j]; !math.IsNaN(v) {
				counts[spelled[int(v)]]++
			}
		}
		if len(names) > mostLevels {
			return nil, setting.Invalidf("%q holds %d different texts, and a state has at most %d; leave it out of {features}, or if it names units, give it as {by}", name, len(names), mostLevels)
		}
		slices.SortStableFunc(names, func(a, b string) int { return counts[b] - counts[a] })
		levels[j] = [][]byte{}
		for _, level := range names {
			levels[j] = append(levels[j], []byte(level))
		}
	}
	return newPanel(features, sensors, levels), nil
}

func newPanel(features []string, sensors []int, levels [][][]byte) *Panel {
	p := &Panel{features: features, sensors: sensors, own: slices.Max(sensors) + 1, levels: levels, spellings: make([]column.Spellings, len(features))}
	var others, further []panelColumn
	for j, s := range sensors {
		if j < p.own {
			p.columns = append(p.columns, panelColumn{j, 1, s})
		} else {
			further = append(further, panelColumn{j, 1, s})
		}
		if j < p.own && levels[j] != nil {
			others = append(others, panelColumn{j, otherText, p.own + len(others)})
		}
		var names []string
		for level, name := range levels[j] {
			if names = append(names, string(name)); level > 1 {
				further = append(further, panelColumn{j, level, s})
			}
		}
		p.spellings[j] = column.Stored(names)
	}
	p.columns = slices.Concat(p.columns, others, further)
	return p
}

// Sensors returns the sensor of each column, as a numerics.MonitorConfig takes them.
func (p *Panel) Sensors() (sensors []int) {
	for _, c := range p.columns {
		sensors = append(sensors, c.sensor)
	}
	return sensors
}

// Name returns the feature of one of those sensors, and whether the sensor is that feature's own.
func (p *Panel) Name(sensor int) (name string, own bool) {
	return p.features[p.columns[sensor].feature], sensor < p.own
}

func (p *Panel) states() (names []string) {
	for j, levels := range p.levels {
		if levels != nil {
			names = append(names, p.features[j])
		}
	}
	return names
}

// Encode takes rows as NewPanel does. A gap stays one.
func (p *Panel) Encode(x numerics.Matrix, numbered transform.Levels) numerics.Matrix {
	if len(p.columns) == len(p.features) {
		return x
	}
	places := make([][]int, len(p.features))
	for j, name := range p.features {
		for k := 0; p.levels[j] != nil && k < len(numbered.Of(name)); k++ {
			spelled := p.spellings[j].Find(numbered.Of(name)[k])
			places[j] = append(places[j], slices.IndexFunc(p.levels[j], func(level []byte) bool { return string(level) == spelled }))
		}
	}
	out := numerics.Matrix{Rows: x.Rows, Cols: len(p.columns), Data: make([]float64, x.Rows*len(p.columns))}
	for i := range x.Rows {
		for at, c := range p.columns {
			switch v := x.Row(i)[c.feature]; {
			case p.levels[c.feature] == nil || math.IsNaN(v):
				out.Row(i)[at] = v
			case places[c.feature][int(v)] == c.level:
				out.Row(i)[at] = 1
			case places[c.feature][int(v)] == otherText: // it says nothing of the known levels
				out.Row(i)[at] = math.NaN()
			}
		}
	}
	return out
}
