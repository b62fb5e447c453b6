package mapping

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

const (
	// A step predicts stepProbes rows from stepPeers. It takes the probes in batches whose weights stay in the second cache.
	stepProbes, stepPeers, batch = 128, 2048, 16
	// The held-out rows are predicted from judgePeers.
	judgePeers = 4096
	// rate is Adam's step, of which the additive prediction takes additiveRate, in units of its errors.
	rate, additiveRate = 0.06, 0.14
	// Each step has the share averaging in the result.
	averaging = 0.05
	// A feature's weights shrink by these shares of the step that chance alone would give them.
	shrinkage, additiveShrinkage = 0.8, 0.5
	// With a shorter stride, rows at a new operating point would mix with the old ones, and with a longer one, be too sparse.
	strideInDeviations = 4.5
	// On the scale of a link, mostNoise keeps the steps short where the event is rare.
	mostNoise = 2
)

// trainer trains one map, by Adam. All its sums have a fixed order.
type trainer struct {
	*problem
	train, test []int32
	random      *rand.Rand
	// current has the weights, average their running mean, and first and second Adam's moments.
	current, average, first, second, gradient []weight
	steps                                     int
	// noise is the deviation of the first additive prediction's errors.
	noise float64
	// intercept is the additive prediction's, which only a family needs.
	intercept float32
	// judges are the peers of the test rows.
	judges []int32
	// The rest is scratch space.
	table, points []vec.Point
	falls         []float32
	peers         []vec.Peers
	pulls         []vec.Pulls
	probes        []vec.Probe
	pairs         vec.Pairs
}

func (p *problem) newTrainer(fold Fold, seed int) *trainer {
	t := &trainer{problem: p, random: rand.New(rand.NewPCG(uint64(seed), 2)), table: make([]vec.Point, p.basis.points), probes: make([]vec.Probe, batch)}
	for _, row := range fold.Train {
		t.train = append(t.train, int32(row))
	}
	for _, row := range fold.Test {
		t.test = append(t.test, int32(row))
	}
	t.judges = slices.Clone(t.draw(judgePeers))
	t.draw(len(t.train))
	for _, w := range []*[]weight{&t.current, &t.average, &t.first, &t.second, &t.gradient} {
		*w = make([]weight, p.basis.weights)
	}
	return t
}

// draw returns up to count training rows, in random order.
func (t *trainer) draw(count int) []int32 {
	count = min(count, len(t.train))
	for i := range count {
		j := i + t.random.IntN(len(t.train)-i)
		t.train[i], t.train[j] = t.train[j], t.train[i]
	}
	return t.train[:count]
}

// start takes one of the additive predictions, and a random projection of the features.
func (t *trainer) start(solutions additives, chosen int) {
	squares, total := t.losses(solutions, t.judges)
	t.noise, t.intercept = math.Sqrt(squares[chosen]/max(total, 1e-300))+1e-6, solutions.intercepts[chosen]
	if t.family != nil {
		t.noise = min(t.noise*math.Sqrt(2/t.family.variance), mostNoise)
	}
	size := 1.44 / math.Sqrt(float64(len(t.basis.features)+2))
	for _, f := range t.basis.features {
		own, share := t.current[f.weight:][:f.size()], 0.5
		if len(f.rank) > 0 {
			own, share = own[1:2], 1
		}
		for i := range own {
			for k := range Axes {
				own[i][k] = float32(share * size * t.random.NormFloat64())
			}
		}
	}
	for i := range t.current {
		t.current[i][Axes] = solutions.weights[i][chosen]
	}
	copy(t.average, t.current)
}

// place writes the points of some rows.
func (t *trainer) place(points []vec.Point, weights []weight, rows []int32) {
	clear(t.table[:2])
	t.basis.expand(t.table, weights)
	t.basis.places.Blend(points, t.table, rows)
}

// setPeers makes peers of some rows, and leaves their points in t.points.
func (t *trainer) setPeers(weights []weight, rows []int32) {
	blocks := (len(rows) + vec.Width - 1) / vec.Width
	t.points, t.peers = slices.Grow(t.points[:0], len(rows))[:len(rows)], slices.Grow(t.peers[:0], blocks)[:blocks]
	t.place(t.points, weights, rows)
	t.peers[blocks-1], t.falls = vec.Peers{}, slices.Grow(t.falls[:0], len(rows))[:len(rows)]
	for i, row := range rows {
		p, to, l := &t.points[i], &t.peers[i/vec.Width], uint(i)%vec.Width
		to.At[0][l], to.At[1][l], to.At[2][l], to.At[3][l], to.At[4][l], to.At[5][l], to.At[6][l], to.At[7][l] = p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]
		p[Axes] += t.intercept
		to.Value[l], t.falls[i] = t.loss.residual(t.y[row], p[Axes])
		to.Group[l], to.Weight[l] = t.groups[row], t.weights[row]
	}
}

// weigh returns probes for up to a batch of rows, with their means.
func (t *trainer) weigh(points []vec.Point, rows []int32) []vec.Probe {
	probes := t.probes[:min(batch, len(rows))]
	for i := range probes {
		probes[i].At, probes[i].Group = [Axes]float32(points[i][:]), t.groups[rows[i]]
	}
	t.pairs.Weigh(probes, t.peers)
	return probes
}

// heldOutLoss is that of the averaged weights, summed over the test rows.
func (t *trainer) heldOutLoss() (sum float64) {
	if len(t.test) == 0 {
		return 0
	}
	t.setPeers(t.average, t.judges)
	points := make([]vec.Point, len(t.test))
	t.basis.places.Blend(points, t.table, t.test)
	for from := 0; from < len(t.test); from += batch {
		probes := t.weigh(points[from:], t.test[from:])
		for i := range probes {
			row := t.test[from+i]
			value, _ := t.loss.at(t.y[row], t.intercept+points[from+i][Axes]+probes[i].Mean())
			sum += float64(t.weights[row] * value)
		}
	}
	return sum
}

// findGradient takes that of the loss of the first count rows, each predicted from all the rows outside its group.
func (t *trainer) findGradient(rows []int32, count int) {
	t.setPeers(t.current, rows)
	t.pulls = slices.Grow(t.pulls[:0], len(t.peers))[:len(t.peers)]
	clear(t.pulls)
	for from := 0; from < count; from += batch {
		probes := t.weigh(t.points[from:], rows[from:count])
		for i := range probes {
			at := from + i
			_, slope := t.loss.at(t.y[rows[at]], t.points[at][Axes]+probes[i].Mean())
			slope *= t.weights[rows[at]] / float32(t.noise)
			probes[i].SetSlope(slope)
			t.pulls[at/vec.Width].Value[at%vec.Width] -= slope / t.falls[at]
		}
		t.pairs.Pull(probes, t.peers, t.pulls)
		for i := range probes {
			for k := range Axes {
				t.pulls[(from+i)/vec.Width].At[k][(from+i)%vec.Width] += probes[i].Pull(k)
			}
		}
	}
	for i := range t.points {
		p, from, l := &t.points[i], &t.pulls[i/vec.Width], uint(i)%vec.Width
		p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7] = from.At[0][l], from.At[1][l], from.At[2][l], from.At[3][l], from.At[4][l], from.At[5][l], from.At[6][l], from.At[7][l]
		p[Axes] = -from.Value[l] * t.falls[i]
	}
	clear(t.table)
	t.basis.places.Spread(t.points, t.table, rows)
	t.basis.contract(t.gradient, t.table)
}

// stepTo takes steps up to a count. The rate falls over the second half of the most that there can be.
func (t *trainer) stepTo(ctx context.Context, count int) {
	for t.steps < count && ctx.Err() == nil {
		t.step(min(1, 2.2*(1-float64(t.steps)/float64(t.mostSteps))+0.05))
	}
}

// step moves the weights at a share of the full rate.
func (t *trainer) step(share float64) {
	rows := t.draw(stepPeers)
	probes := min(stepProbes, len(rows))
	t.findGradient(rows, probes)
	t.steps++
	size := share * rate * math.Sqrt(1-math.Pow(0.99, float64(t.steps))) / (1 - math.Pow(0.9, float64(t.steps)))
	var sizes weight
	for k := range sizes {
		sizes[k] = float32(size)
	}
	sizes[Axes] *= float32(t.noise * additiveRate)
	// The tiny terms here keep all numbers normal, as arithmetic on smaller ones is slow.
	for i := range t.current {
		w, m, v := &t.current[i], &t.first[i], &t.second[i]
		for k, g := range &t.gradient[i] {
			m[k] = 0.9*m[k] + 0.1*g + 1e-20
			v[k] = 0.99*v[k] + 0.01*g*g + 1e-14
			w[k] -= sizes[k] * m[k] / float32(math.Sqrt(float64(v[k])))
		}
	}
	// A feature that tells nothing still has a lasting gradient, from the noise in the training rows. It is about this share of a step's own noise.
	byChance := share * rate * math.Sqrt(float64(probes)/float64(len(t.train)))
	for j := range t.basis.features {
		f := &t.basis.features[j]
		shrink(t.current[f.weight:][:f.weights], shrinkage*byChance, additiveShrinkage*byChance*t.noise*additiveRate)
	}
	for i := range t.current {
		mean := &t.average[i]
		for k, w := range &t.current[i] {
			mean[k] += averaging*(w-mean[k]) + 1e-15
		}
	}
}

// shrink lowers the root mean square of a feature's weights, along the axes and in the additive prediction. That is a group lasso.
func shrink(weights []weight, alongAxes, additive float64) {
	var squares weight
	for i := range weights {
		for k, w := range &weights[i] {
			squares[k] += w * w
		}
	}
	sum := 0.0
	for _, s := range squares[:Axes] {
		sum += float64(s)
	}
	keptOf := func(by, squares float64) float32 {
		return float32(max(1-by*math.Sqrt(float64(len(weights))/(squares+1e-30)), 0))
	}
	kept, keptAdditive := keptOf(alongAxes, sum/Axes), keptOf(additive, float64(squares[Axes]))
	for i := range weights {
		w := &weights[i]
		for k := range Axes {
			w[k] *= kept
		}
		w[Axes] *= keptAdditive
	}
}

// result returns the map of some weights, in which the training rows have the table's mean variance along an axis.
func (t *trainer) result(weights []weight) *Map {
	t.setPeers(weights, t.judges)
	var mean Point
	squares, n := 0.0, float64(len(t.points))
	for _, p := range t.points {
		for k, v := range p[:Axes] {
			mean[k], squares = mean[k]+float64(v)/n, squares+float64(v)*float64(v)/n
		}
	}
	m := t.basis.mapOf(t.table, math.Sqrt(t.variance*Axes/max(squares-vec.Dot(mean[:], mean[:]), 1e-6)), t.unit)
	m.stride = strideInDeviations * math.Sqrt(t.variance)
	if first := slices.IndexFunc(m.curves, func(c curve) bool { return len(c.points) > 0 }); t.family != nil && first >= 0 {
		for i := range m.curves[first].points {
			m.curves[first].points[i][Axes] += t.family.usual + float64(t.intercept)
		}
	}
	return m
}
