package vec

import "slices"

const (
	// MaxBellAxes is the most axes that a Bell takes.
	MaxBellAxes = 5
	// bellBlocks at a time stay in the first-level cache between weighing and summing.
	bellBlocks = 12
)

// Bell sums the products of every pair of 1 and some samples' gaps from a centre, with Gaussian weights.
// It works on samples where they lie, and holds runs back until it has enough.
type Bell struct {
	// Centre has the point that distances are from, and then what one more row is measured from.
	Centre []float64
	// A sample at the squared distance r2 weighs exp(−Rate·r2).
	Rate float64

	from    BellSamples
	starts  []uint32
	weights [bellBlocks * NearBlock]float64
	// lanes holds Lanes partial sums for each product.
	lanes []float64
}

// BellSamples has a row for each entry of a Bell's centre. All must be readable and finite for NearBlock columns past any run.
type BellSamples struct {
	Rows
	// Own, if given, has the square roots of further weights. Keys, if given, leaves out the samples whose key is below LeastKey.
	Own, Keys []float64
	LeastKey  float64
}

// NewBell makes room for samples with so many axes.
func NewBell(axes int) *Bell {
	return &Bell{Centre: make([]float64, axes+1), lanes: make([]float64, (axes+2)*(axes+3)/2*Lanes)}
}

// Open sets the samples that the next runs are in.
func (b *Bell) Open(samples BellSamples) {
	b.flush(0)
	b.from = samples
}

// Add takes in a run of samples.
func (b *Bell) Add(from, to int) {
	for ; from < to; from += NearBlock {
		if len(b.starts) == bellBlocks {
			b.flush(0)
		}
		if b.starts = append(b.starts, uint32(from)); from+NearBlock > to {
			b.flush(from + NearBlock - to)
		}
	}
}

// Drain adds the upper triangle of the sums to dst, row by row, and starts again from zero.
func (b *Bell) Drain(dst []float64) {
	b.flush(0)
	for k := range len(b.lanes) / Lanes {
		dst[k] += sumLanes(b.lanes[k*Lanes:])
	}
	clear(b.lanes)
}

// flush sums the blocks that wait, but for the excess samples at the end of the last.
func (b *Bell) flush(excess int) {
	if len(b.starts) == 0 {
		return
	}
	n, axes, last := len(b.starts)*NearBlock, len(b.Centre)-1, int(slices.Max(b.starts))+NearBlock-1
	if b.from.Step < 0 || axes < 1 || axes > MaxBellAxes || len(b.lanes) != (axes+2)*(axes+3)/2*Lanes {
		panic("vec: bad shape")
	}
	if _ = &b.from.Data[axes*b.from.Step+last]; active == Portable {
		b.sumPortable(n - excess)
	} else {
		bellWeightsAssembly(b, optional(b.from.Own, last), optional(b.from.Keys, last))
		clear(b.weights[n-excess : n])
		bellMomentsAssembly(b)
	}
	b.starts = b.starts[:0]
}

// optional checks that a column which is given has an entry at last.
func optional(column []float64, last int) *float64 {
	if column == nil {
		return nil
	}
	_ = &column[last]
	return &column[0]
}

func (b *Bell) sumPortable(n int) {
	all := [MaxBellAxes + 2]float64{1}
	factors, from := all[:len(b.Centre)+1], &b.from
	for k := range n {
		sample, r2 := int(b.starts[k/NearBlock])+k%NearBlock, 0.0
		for j, centre := range b.Centre {
			factors[j+1] = from.Data[j*from.Step+sample] - centre
		}
		for _, gap := range factors[1:len(b.Centre)] {
			r2 += gap * gap
		}
		weight, lanes := expPortable(-b.Rate*r2), b.lanes
		if from.Own != nil {
			weight *= from.Own[sample] * from.Own[sample]
		}
		for i := 0; i < len(factors) && (from.Keys == nil || from.Keys[sample] >= from.LeastKey); i++ {
			for _, other := range factors[i:] {
				lanes[0], lanes = lanes[0]+weight*factors[i]*other, lanes[Lanes:]
			}
		}
	}
}
