package lwlr

import (
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// smallSums holds the moments of linear terms that fit in one vector. With a sample's terms across the
// lanes, no sum needs folding at the end, which for a few dozen samples would cost more than the products.
type smallSums struct {
	// rows has √w·terms for each sample of a run. others has a row of √w, and one of √w·target.
	rows   [scanChunk * vec.Lanes]float64
	others [2 * scanChunk]float64
	// products has those of the terms with each term, then with 1, and then with the target.
	products                 [(vec.Lanes + 2) * vec.Lanes]float64
	weight, targets, squares float64
	terms                    int
}

// addPicked is add for samples that are still in their segment.
func (s *querySums) addPicked(samples store.Columns, r2 []float64, places []uint32) {
	const lanes = vec.Lanes
	t, n := s.small, vec.Pad(len(places))
	sqrtWeights, targets := t.others[:n], t.others[scanChunk:][:n]
	chunk, r2 := s.scan.fetch(samples, samples.Features, r2, places)
	s.weigh(sqrtWeights, chunk, r2)
	clear(chunk.Data[len(places):n])
	vec.SubScalarMul(targets, chunk.Data, s.model.TargetMean, sqrtWeights)
	t.weight += vec.Dot(sqrtWeights, sqrtWeights)
	t.targets += vec.Dot(sqrtWeights, targets)
	t.squares += vec.Dot(targets, targets)
	if t.terms == 0 {
		return
	}
	var starts [lanes]int
	var centre [lanes]float64
	for i, j := range s.model.design.features {
		starts[i], centre[i] = j*samples.Stride, s.centre[j]
	}
	vec.Pick(t.rows[:], samples.Data, &starts, places, &centre, sqrtWeights)
	rows := vec.Rows{Data: t.rows[:], Stride: lanes}
	vec.MulAdd(vec.Rows{Data: t.products[:], Stride: lanes}, vec.Scalars{Data: t.rows[:], RowStride: 1, ColStride: lanes}, rows, t.terms, lanes, len(places))
	vec.MulAdd(vec.Rows{Data: t.products[lanes*lanes:], Stride: lanes}, vec.Scalars{Data: t.others[:], RowStride: scanChunk, ColStride: 1}, rows, 2, lanes, len(places))
}

// drain writes the sums in the order of lsq.Moments, and starts again from zero.
func (t *smallSums) drain(dst []float64) {
	const lanes = vec.Lanes
	p := t.terms
	dst[0], dst[p+1] = t.weight, t.targets
	at := 2 + copy(dst[1:], t.products[lanes*lanes:][:p])
	for i := range p {
		at += copy(dst[at:], t.products[i*lanes:][i:p])
		dst[at] = t.products[(lanes+1)*lanes+i]
		at++
	}
	dst[at] = t.squares
	t.weight, t.targets, t.squares = 0, 0, 0
	if p > 0 {
		clear(t.products[:])
	}
}
