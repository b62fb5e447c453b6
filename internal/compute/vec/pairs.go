package vec

import "math"

// The kernels of this file and of places.go train a learned map. They work on float32, and their sets agree only to three digits.
// The assembly knows the layout of their types.

const (
	// Axes is the dimension of the space in which probes weigh peers.
	Axes = 8
	// Width is how many peers are taken at once.
	Width = 16
)

// Peers is Width points, each with a value. Those of weight 0 are padding.
type Peers struct {
	At                   [Axes][Width]float32
	Value, Group, Weight [Width]float32
}

// Pulls has derivatives by the fields of some Peers.
type Pulls struct {
	At    [Axes][Width]float32
	Value [Width]float32
}

// Probe is a point at which the peers' values are averaged, with weights that halve with each unit of distance.
// Peers of its own group do not count.
type Probe struct {
	At         [Axes]float32
	Group      float32
	mean, gain float32
	_          [Width - Axes - 3]float32
	// These are sums in lanes.
	total, sum [Width]float32
	pull       [Axes][Width]float32
}

// Mean is the result of Weigh. It is 0 if no peer counts.
func (p *Probe) Mean() float32 { return p.mean }

// SetSlope gives Pull the derivative of some loss by Mean. Call it once after Weigh.
func (p *Probe) SetSlope(slope float32) { p.gain *= slope }

// Pull is the result of Pairs.Pull: the derivative by At[k], over ln 2.
func (p *Probe) Pull(k int) float32 { return sumOfWidth(&p.pull[k]) }

func sumOfWidth(x *[Width]float32) float32 {
	return (x[0] + x[1] + x[2] + x[3]) + (x[4] + x[5] + x[6] + x[7]) + ((x[8] + x[9] + x[10] + x[11]) + (x[12] + x[13] + x[14] + x[15]))
}

// Pairs keeps the weight of each peer for each probe, from Weigh to Pull.
type Pairs struct{ weights []pairWeights }

type pairWeights struct{ plain, overDistance [Width]float32 }

const (
	// tile is how many Peers stay in the first cache, with their Pulls, while all probes pass.
	tile = 24
	// nearest2 is added to each squared distance, and a distance counts as farthest at most. So all numbers stay normal.
	nearest2, farthest = 1e-4, 60
)

// Weigh finds each probe's Mean.
func (s *Pairs) Weigh(probes []Probe, peers []Peers) {
	if need := len(probes) * len(peers); len(s.weights) < need {
		s.weights = make([]pairWeights, need)
	}
	for i := range probes {
		p := &probes[i]
		*p = Probe{At: p.At, Group: p.Group}
	}
	for from := 0; from < len(peers) && len(probes) > 0; from += tile {
		some, weights := peers[from:min(from+tile, len(peers))], s.weights[from*len(probes):]
		if active != Portable {
			weighPeersAssembly(probes, some, weights)
			continue
		}
		for i := range probes {
			for b := range some {
				probes[i].weigh(&some[b], &weights[i*len(some)+b])
			}
		}
	}
	for i := range probes {
		if p, total := &probes[i], sumOfWidth(&probes[i].total); total > 1e-30 {
			p.mean, p.gain = sumOfWidth(&p.sum)/total, 1/total
		}
	}
}

// Pull follows Weigh of the same probes and peers. It adds the loss's derivatives to pulls, those by At over ln 2.
func (s *Pairs) Pull(probes []Probe, peers []Peers, pulls []Pulls) {
	if len(pulls) < len(peers) || len(s.weights) < len(probes)*len(peers) {
		panic("vec: short operand")
	}
	for from := 0; from < len(peers) && len(probes) > 0; from += tile {
		some, weights := peers[from:min(from+tile, len(peers))], s.weights[from*len(probes):]
		if active != Portable {
			pullPeersAssembly(probes, some, weights, pulls[from:])
			continue
		}
		for i := range probes {
			for b := range some {
				probes[i].pullOn(&some[b], &weights[i*len(some)+b], &pulls[from+b])
			}
		}
	}
}

func (p *Probe) weigh(peers *Peers, out *pairWeights) {
	at, q := &peers.At, p.At
	for l := range Width {
		a, b, c, d, e, f, g, h := q[0]-at[0][l], q[1]-at[1][l], q[2]-at[2][l], q[3]-at[3][l], q[4]-at[4][l], q[5]-at[5][l], q[6]-at[6][l], q[7]-at[7][l]
		distance := float32(math.Sqrt(float64(nearest2 + (a*a + b*b) + (c*c + d*d) + ((e*e + f*f) + (g*g + h*h)))))
		x := distance
		if !(x < farthest) {
			x = farthest
		}
		power := int32(x + 0.5)
		x -= float32(power)
		w := (((-0.05583*x+0.24264)*x-0.69314)*x + 0.99992) * math.Float32frombits(uint32(127-power)<<23) * peers.Weight[l]
		if peers.Group[l] == p.Group {
			w = 0
		}
		p.total[l] += w
		p.sum[l] += w * peers.Value[l]
		out.plain[l], out.overDistance[l] = w, w/distance
	}
}

func (p *Probe) pullOn(peers *Peers, weights *pairWeights, pulls *Pulls) {
	var g [Width]float32
	for l := range Width {
		g[l] = (p.mean - peers.Value[l]) * weights.overDistance[l] * p.gain
		pulls.Value[l] += p.gain * weights.plain[l]
	}
	for k, q := range p.At {
		at, to, own := &peers.At[k], &pulls.At[k], float32(0)
		for l := range Width {
			pull := g[l] * (q - at[l])
			own += pull
			to[l] -= pull
		}
		p.pull[k][0] += own
	}
}
