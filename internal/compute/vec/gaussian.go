package vec

import "slices"

const (
	// MaxGaussianAxes is the most axes that GaussianMoments takes.
	MaxGaussianAxes = 5
	// gaussianBlocks at a time stay in the first-level cache between weighing and summing.
	gaussianBlocks = 12
)

// GaussianMoments sums the Gaussian-weighted products of every pair of 1 and some samples' differences
// from a centre. It reads the samples in place, and queues short runs until it has a full batch.
type GaussianMoments struct {
	// Centre is the query point, followed by the value that the last row (the target) is measured from.
	Centre []float64
	// A sample at the squared distance r2 weighs exp(−Rate·r2).
	Rate float64

	from    GaussianSamples
	starts  []uint32
	weights [gaussianBlocks * NearBlock]float64
	// lanes holds Lanes partial sums for each product.
	lanes []float64
}

// GaussianSamples has a row for each entry of the Centre. All must be readable and finite for NearBlock columns past any run.
type GaussianSamples struct {
	Rows
	// SqrtWeights, if given, are the square roots of the samples' own weights. Keys, if given, leaves out the samples whose key is below MinKey.
	SqrtWeights, Keys []float64
	MinKey            float64
}

// NewGaussianMoments takes the number of features.
func NewGaussianMoments(axes int) *GaussianMoments {
	return &GaussianMoments{Centre: make([]float64, axes+1), lanes: make([]float64, (axes+2)*(axes+3)/2*Lanes)}
}

// Open sets the samples that the next runs are in.
func (g *GaussianMoments) Open(samples GaussianSamples) {
	g.flush(0)
	g.from = samples
}

// Add takes in a run of samples.
func (g *GaussianMoments) Add(from, to int) {
	for ; from < to; from += NearBlock {
		if len(g.starts) == gaussianBlocks {
			g.flush(0)
		}
		g.starts = append(g.starts, uint32(from))
		if from+NearBlock > to {
			g.flush(from + NearBlock - to)
		}
	}
}

// Drain adds the upper triangle of the sums to dst, row by row, and starts again from zero.
func (g *GaussianMoments) Drain(dst []float64) {
	g.flush(0)
	for k := range len(g.lanes) / Lanes {
		dst[k] += sumLanes(g.lanes[k*Lanes:])
	}
	clear(g.lanes)
}

// flush sums the queued blocks, without the excess samples at the end of the last.
func (g *GaussianMoments) flush(excess int) {
	if len(g.starts) == 0 {
		return
	}
	n, axes, last := len(g.starts)*NearBlock, len(g.Centre)-1, int(slices.Max(g.starts))+NearBlock-1
	if g.from.Stride < 0 || axes < 1 || axes > MaxGaussianAxes || len(g.lanes) != (axes+2)*(axes+3)/2*Lanes {
		panic("vec: bad shape")
	}
	_ = &g.from.Data[axes*g.from.Stride+last]
	if active == Portable {
		g.sumPortable(n - excess)
	} else {
		gaussianWeightsAssembly(g, optional(g.from.SqrtWeights, last), optional(g.from.Keys, last))
		clear(g.weights[n-excess : n])
		gaussianMomentsAssembly(g)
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

func (g *GaussianMoments) sumPortable(n int) {
	all := [MaxGaussianAxes + 2]float64{1}
	factors, from := all[:len(g.Centre)+1], &g.from
	for k := range n {
		sample, r2 := int(g.starts[k/NearBlock])+k%NearBlock, 0.0
		for j, centre := range g.Centre {
			factors[j+1] = from.Data[j*from.Stride+sample] - centre
		}
		for _, diff := range factors[1:len(g.Centre)] {
			r2 += diff * diff
		}
		weight, lanes := expPortable(-g.Rate*r2), g.lanes
		if from.SqrtWeights != nil {
			weight *= from.SqrtWeights[sample] * from.SqrtWeights[sample]
		}
		for i := 0; i < len(factors) && (from.Keys == nil || from.Keys[sample] >= from.MinKey); i++ {
			for _, other := range factors[i:] {
				lanes[0], lanes = lanes[0]+weight*factors[i]*other, lanes[Lanes:]
			}
		}
	}
}
