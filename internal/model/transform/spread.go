package transform

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// standIns is how many values show what a gap may have held. Each costs one more answer for a row with gaps.
const standIns = 8

// spreadOfNumbers returns the mean of each of some equal parts of the sorted values, or nil if there are none.
func spreadOfNumbers(values []float64) (spread []float64) {
	const enough = 4096
	var some []float64
	for i := 0; i < len(values); i += 1 + len(values)/enough {
		some = append(some, values[i])
	}
	slices.Sort(some)
	for k := 0; k < standIns && some != nil; k++ {
		from := k * len(some) / standIns
		spread = append(spread, stat.Mean(some[from:max((k+1)*len(some)/standIns, from+1)], nil))
	}
	return spread
}

// spreadOfLevels returns places of levels, each about as often as its share says.
func spreadOfLevels(shares []float64) (spread []float64) {
	sum := 0.0
	for place, share := range shares {
		for sum += share; (float64(len(spread))+0.5)/standIns < sum; {
			spread = append(spread, float64(place))
		}
	}
	return spread
}

// shuffle keeps the stand-ins of different inputs from rising together.
func shuffle(spread []float64, input int) {
	rand.New(rand.NewPCG(1, uint64(input))).Shuffle(len(spread), func(a, b int) { spread[a], spread[b] = spread[b], spread[a] })
}

func (in Input) hasSoundSpread() bool {
	noLevel := func(place float64) bool { return in.Levels != nil && (place < 0 || place >= float64(len(in.Levels))) }
	return in.Spread == nil || len(in.Spread) == standIns && !slices.ContainsFunc(in.Spread, noLevel)
}

// StandIns returns encodings that each read a gap or an unseen level as another of the values that it may have been.
// There are none unless the [Census] kept spreads.
func (e *Encoding) StandIns() (all []*Encoding) {
	if !slices.ContainsFunc(e.Inputs, func(in Input) bool { return in.Spread != nil }) {
		return nil
	}
	for k := range standIns {
		other := &Encoding{Inputs: slices.Clone(e.Inputs), Impute: e.Impute, standsIn: true}
		for j, in := range e.Inputs {
			if in.Spread != nil {
				other.Inputs[j].Usual = in.encoded(in.Spread[k])
			}
		}
		all = append(all, other)
	}
	return all
}

// encoded returns the columns of a number, or of the level at a place.
func (in Input) encoded(value float64) []float64 {
	switch {
	case in.Levels == nil:
		return []float64{value}
	case in.Effects != nil:
		return []float64{in.Effects[int(value)]}
	}
	indicators := make([]float64, len(in.Levels))
	indicators[int(value)] = 1
	return indicators[in.First:]
}
