package vec

import "slices"

const (
	// MaxMomentAxes is the most axes that Moments takes.
	MaxMomentAxes = 5
	// QuadraticAxes is the one number of axes in which it can be quadratic.
	QuadraticAxes = 2
	// momentBlocks at a time stay in the first-level cache between weighing and summing.
	momentBlocks = 12
)

// Moments sums the weighted products of every pair of 1, some samples' differences from a centre, their products
// if it is quadratic, and the target. It reads the samples in place, and queues short runs until it has a full batch.
type Moments struct {
	// Centre is the query point, followed by the value that the last row (the target) is measured from.
	Centre []float64
	// H2 is the squared bandwidth of the weights, which are Gaussian unless Tricube.
	H2      float64
	Tricube bool

	quadratic bool
	from      MomentSamples
	starts    []uint32
	weights   [momentBlocks * NearBlock]float64
	// lanes holds Lanes partial sums for each product.
	lanes []float64
}

// MomentSamples has a row for each entry of the Centre. All must be readable and finite for NearBlock columns past any run.
type MomentSamples struct {
	Rows
	// SqrtWeights, if given, are the square roots of the samples' own weights. Keys, if given, leaves out the samples whose key is below MinKey.
	SqrtWeights, Keys []float64
	MinKey            float64
}

// NewMoments takes the number of features.
func NewMoments(axes int, quadratic bool) *Moments {
	g := &Moments{Centre: make([]float64, axes+1), quadratic: quadratic}
	g.lanes = make([]float64, g.count()*Lanes)
	return g
}

func (g *Moments) count() int {
	factors := len(g.Centre) + 1
	if g.quadratic {
		factors += QuadraticAxes * (QuadraticAxes + 1) / 2
	}
	return factors * (factors + 1) / 2
}

// Open sets the samples that the next runs are in.
func (g *Moments) Open(samples MomentSamples) {
	g.flush(0)
	g.from = samples
}

// Add takes in a run of samples.
func (g *Moments) Add(from, to int) {
	for ; from < to; from += NearBlock {
		if len(g.starts) == momentBlocks {
			g.flush(0)
		}
		g.starts = append(g.starts, uint32(from))
		if from+NearBlock > to {
			g.flush(from + NearBlock - to)
		}
	}
}

// Drain adds the upper triangle of the sums to dst, row by row, and starts again from zero.
func (g *Moments) Drain(dst []float64) {
	g.flush(0)
	for k := range len(g.lanes) / Lanes {
		dst[k] += sumLanes(g.lanes[k*Lanes:])
	}
	clear(g.lanes)
}

// flush sums the queued blocks, without the excess samples at the end of the last.
func (g *Moments) flush(excess int) {
	if len(g.starts) == 0 {
		return
	}
	n, axes, last := len(g.starts)*NearBlock, len(g.Centre)-1, int(slices.Max(g.starts))+NearBlock-1
	if g.from.Stride < 0 || axes < 1 || axes > MaxMomentAxes || g.quadratic && axes != QuadraticAxes || len(g.lanes) != g.count()*Lanes {
		panic("vec: bad shape")
	}
	_ = &g.from.Data[axes*g.from.Stride+last]
	if active == Portable {
		g.sumPortable(n - excess)
	} else {
		momentWeightsAssembly(g, optional(g.from.SqrtWeights, last), optional(g.from.Keys, last))
		clear(g.weights[n-excess : n])
		momentSumsAssembly(g)
	}
	g.starts = g.starts[:0]
}

// optional checks that a column which is given has an entry at last.
func optional(column []float64, last int) *float64 {
	if column == nil {
		return nil
	}
	_ = &column[last]
	return &column[0]
}

func (g *Moments) sumPortable(n int) {
	all := [MaxMomentAxes + 2]float64{1}
	from := &g.from
	for k := range n {
		factors := all[:len(g.Centre)+1]
		sample, r2 := int(g.starts[k/NearBlock])+k%NearBlock, 0.0
		for j, centre := range g.Centre {
			factors[j+1] = from.Data[j*from.Stride+sample] - centre
		}
		for _, diff := range factors[1:len(g.Centre)] {
			r2 += diff * diff
		}
		if x, y := all[1], all[2]; g.quadratic {
			factors = append(factors[:3], x*x, x*y, y*y, all[3])
		}
		weight, lanes := g.weightAt(r2), g.lanes
		if from.SqrtWeights != nil {
			weight *= from.SqrtWeights[sample] * from.SqrtWeights[sample]
		}
		for i := 0; i < len(factors) && weight != 0 && (from.Keys == nil || from.Keys[sample] >= from.MinKey); i++ {
			for _, other := range factors[i:] {
				lanes[0], lanes = lanes[0]+weight*factors[i]*other, lanes[Lanes:]
			}
		}
	}
}

func (g *Moments) weightAt(r2 float64) float64 {
	if !g.Tricube {
		return expPortable(-0.5 / g.H2 * r2)
	}
	root := oneLessCube(r2, g.H2, 1/g.H2)
	return root * root * root
}
