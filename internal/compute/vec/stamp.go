package vec

import "math"

// The size of a stamp, and the multiple of columns at which it is quickest to place.
const (
	StampLines = 32
	StampWidth = 36
	StampAlign = 4
)

// The reference stamp peaks at refLine and refColumn. A seed gives the StampAlign columns from seedColumn on.
const refLine, refColumn, seedColumn = 15.5, 17, 16

// A Stamper adds Gaussians exp(−rate·r²) to a grid, by fast Gaussian gridding: one shifted by d is the reference
// one times exp(rate·d·(2m − d)) at m steps from its peak. That is a geometric series, so it needs few exponentials.
type Stamper struct {
	rate   float64
	along  [StampWidth]float64
	across [StampLines]float64
	// Each stamp's seed has four terms of its series along a line, their ratio to the next four and
	// to the four before, and then the first term and the ratio of its series across the lines.
	seeds []float64
}

const seedSize = 8

// A Stamp is one Gaussian, with its peak in column X of line Y, counted from the grid's entry At.
// Each line has two rows, which get the two Heights.
type Stamp struct {
	At      int
	X, Y    float64
	Heights [2]float64
}

// NewStamper takes a rate below 1/4, with which no series overflows for a peak within 20 steps of its stamp.
func NewStamper(rate float64) *Stamper {
	s := &Stamper{rate: rate}
	for j := range s.along {
		s.along[j] = math.Exp(-rate * float64((j-refColumn)*(j-refColumn)))
	}
	for i := range s.across {
		s.across[i] = math.Exp(-rate * (float64(i) - refLine) * (float64(i) - refLine))
	}
	return s
}

// Add may leave out the points that are 16 or more steps from a peak.
func (s *Stamper) Add(dst Rows, stamps []Stamp) {
	if dst.Stride < 0 {
		panic("vec: negative step")
	}
	s.seeds = s.seeds[:0]
	for i := range stamps {
		d, e := stamps[i].X-refColumn, stamps[i].Y-refLine
		first := d - 2*(seedColumn-refColumn)
		s.seeds = append(s.seeds, d*first, d*(first-2), d*(first-4), d*(first-6), -2*StampAlign*d, 2*StampAlign*d, e*(e+2*refLine), -2*e)
	}
	Decay(s.seeds, s.seeds, s.rate)
	for i := range stamps {
		p, seed := &stamps[i], s.seeds[i*seedSize:][:seedSize]
		rows := dst.Data[p.At:][:(2*StampLines-1)*dst.Stride+StampWidth]
		if active == Portable {
			s.addPortable(Rows{rows, dst.Stride}, seed, p.Heights)
			continue
		}
		shape := -1 // the whole rectangle; a peak in one of the middle cells gets just the disc around that cell
		if cell := p.X - (refColumn - StampAlign/2); cell >= 0 && math.Abs(p.Y-refLine) <= 0.5 {
			shape = int(cell)
		}
		stampAssembly(&rows[0], dst.Stride, &s.along[0], &s.across[0], &seed[0], p.Heights[0], p.Heights[1], shape)
	}
}

func (s *Stamper) addPortable(dst Rows, seed []float64, heights [2]float64) {
	var along [StampWidth]float64
	copy(along[seedColumn:], seed[:StampAlign])
	for j := seedColumn + StampAlign; j < StampWidth; j++ {
		along[j], along[StampWidth-1-j] = along[j-StampAlign]*seed[4], along[StampWidth-1-j+StampAlign]*seed[5]
	}
	for j := range along {
		along[j] *= s.along[j]
	}
	for line, term := 0, seed[6]; line < StampLines; line, term = line+1, term*seed[7] {
		for row, height := range heights {
			by, out := s.across[line]*term*height, dst.Data[(2*line+row)*dst.Stride:][:StampWidth]
			for j, v := range &along {
				out[j] += by * v
			}
		}
	}
}
