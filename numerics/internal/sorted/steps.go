package sorted

import (
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// sumSteps fills steps, middles and radii. Tables overlap, and are made from these so that each sample is summed only once.
func (s *tables) sumSteps() {
	const lanes = 2 * vec.Lanes // one for each step of a chunk
	count := (len(s.x) + s.step - 1) / s.step
	s.steps, s.middles, s.radii = data.NewMatrix(s.width, count+lanes), make([]float64, count), make([]float64, count)
	var room [4][lanes * maxStep]float64
	n, one := lanes*s.step, []float64{1}
	t, y, w, power := room[0][:n], room[1][:n], room[2][:n], room[3][:n]
	for first := 0; first < count; first += lanes {
		clear(w)
		for step := first; step < min(first+lanes, count); step++ {
			from := step * s.step
			x := s.x[from:min(from+s.step, len(s.x))]
			middle, radius := x[0]/2+x[len(x)-1]/2, x[len(x)-1]/2-x[0]/2
			s.middles[step], s.radii[step] = middle, radius
			scale := 1 / max(radius, 1e-300)
			for i, v := range x {
				at := i*lanes + step - first
				t[at], y[at], w[at] = (v-middle)*scale, s.y[from+i], s.weight(from+i)
			}
		}
		for channel, factors := range [channels][][]float64{targets: {y}, squaredTargets: {y, y}, squaredWeights: {w}} {
			copy(power, w)
			for _, factor := range factors {
				vec.Product(power, power, factor)
			}
			for k := range s.counts[channel] {
				if k > 0 {
					vec.Product(power, power, t)
				}
				vec.Mul(vec.Rows{Data: s.steps.Row(s.column(channel, k))[first:]}, vec.Scalars{Data: one}, vec.Rows{Data: power, Stride: lanes}, 1, lanes, s.step)
			}
		}
	}
}

// moveSteps writes a row for each of the steps [from, to), with its sums in the table's t.
func (s *tables) moveSteps(t *table, from, to int, rows []float64) {
	const chunk = 128
	var shift, scale, power, product [chunk]float64
	var sums [maxCoefficients + 4][chunk]float64
	for ; from < to; from, rows = from+chunk, rows[min(chunk*s.width, len(rows)):] {
		n := min(chunk, to-from)
		for i := range n {
			shift[i], scale[i] = (s.middles[from+i]-t.centre)/t.unit, s.radii[from+i]/t.unit
		}
		for channel, count := range s.counts {
			for i := range n {
				power[i] = 1
			}
			for k := range count {
				vec.Product(sums[k][:n], s.steps.Row(s.column(channel, k))[from:], power[:])
				vec.Product(power[:n], power[:], scale[:])
			}
			for k := range count { // the binomial theorem, by Pascal's triangle
				for j := count - 1; j > k; j-- {
					vec.Product(product[:n], sums[j-1][:], shift[:])
					vec.AddScaled(sums[j][:n], 1, product[:])
				}
				column := rows[s.column(channel, k):]
				for i, sum := range sums[k][:n] {
					column[i*s.width] = sum
				}
			}
		}
	}
}
