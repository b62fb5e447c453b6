package sorted

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/numerics/internal/lsq"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// Reader sums the moments about one query after another, and is quickest if they are in order. It serves one goroutine.
type Reader struct {
	// Plain has the moments under the weights. For intervals, Squared has those under their squares.
	Plain, Squared lsq.Moments

	degree    int
	intervals bool
	layout    layout
	history   *store.History
	places    []place
	query     float64
	sums
}

// place divides one part's samples: those that the query weighs are [from, to), and those from middle on are not below it.
type place struct {
	*tables
	from, middle, to int
}

// NewReader must get the same kernel and degree for all uses of an index.
func NewReader(kernel Kernel, degree int, intervals bool) *Reader {
	return &Reader{
		degree: degree, intervals: intervals, layout: newLayout(kernel, degree, intervals), sums: sums{polynomial: polynomial{kernel: kernel}},
		Plain:   lsq.Moments{Data: make([]float64, lsq.MomentCount(degree)), Stride: 1},
		Squared: lsq.Moments{Data: make([]float64, lsq.MomentCount(degree)), Stride: 1},
	}
}

// Open starts on the index of a history. weighed is about how many samples a query weighs, if that is known.
func (r *Reader) Open(x Index, h *store.History, weighed int) {
	kind, step := 1, minStep
	if !r.intervals {
		// Longer steps make tables smaller and quicker to build, and leave each query more samples to add between rows.
		// An Epanechnikov kernel has short rows anyway.
		for kind = 0; r.polynomial.kernel != Epanechnikov && step < maxStep && step*2048 <= weighed; {
			step *= 2
		}
	}
	r.history, r.places = h, r.places[:0]
	for _, p := range x {
		s := p.sorted(h)
		r.places = append(r.places, place{tables: s.tables[kind].Get(func() *tables { return newTables(s, r.layout, step) })})
	}
}

// Seek moves to a query, and returns the position of the nearest sample.
func (r *Reader) Seek(query float64) (nearest float64) {
	r.query, nearest = query, math.Inf(1)
	for i := range r.places {
		p := &r.places[i]
		p.middle = p.firstFrom(p.middle, query, 0)
		for _, x := range p.x[max(p.middle-1, 0):min(p.middle+1, len(p.x))] {
			if !(math.Abs(nearest-query) < math.Abs(x-query)) {
				nearest = x
			}
		}
	}
	return nearest
}

// Run numbers the runs of the given length in the largest part, and returns the one that the query lies in, with its ends.
// The number is −1 if there is none.
func (r *Reader) Run(length int) (number int, low, high float64) {
	p := slices.MaxFunc(r.places, func(a, b place) int { return len(a.x) - len(b.x) })
	if p.middle == 0 || p.middle == len(p.x) {
		return -1, 0, 0
	}
	number = (p.middle - 1) / length
	return number, p.x[number*length], p.x[min((number+1)*length, len(p.x)-1)]
}

// KthDistance returns the distance from a point to its k-th nearest sample. It may Seek there.
func (r *Reader) KthDistance(query float64, k int) (distance float64) {
	if p := &r.places[0]; len(r.places) == 1 {
		p.from = search(p.x, p.x[k:], p.from, query, 0)
		p.to = p.from + k
		return max(query-p.x[p.from], p.x[p.to-1]-query)
	}
	r.Seek(query)
	for i := range r.places {
		r.places[i].from, r.places[i].to = r.places[i].middle, r.places[i].middle
	}
	// Each side of each part is in order of distance. The side whose next few end nearest has all those among the k nearest.
	for k > 0 {
		few := max(k/(2*len(r.places)), 1)
		end, move := &r.places[0].to, 0
		distance = math.Inf(1)
		for i := range r.places {
			p := &r.places[i]
			if p.from >= few && r.query-p.x[p.from-few] < distance {
				distance, end, move = r.query-p.x[p.from-few], &p.from, -few
			}
			if p.to+few <= len(p.x) && p.x[p.to+few-1]-r.query < distance {
				distance, end, move = p.x[p.to+few-1]-r.query, &p.to, few
			}
		}
		*end, k = *end+move, k-few
	}
	return distance
}

// Group is how many queries KthDistances takes at most.
const Group = 32

// KthDistances is KthDistance for some queries in order. Its searches take their steps in turn, so that they wait for memory together.
func (r *Reader) KthDistances(dst, queries []float64, k int) {
	if len(r.places) > 1 {
		for i, query := range queries {
			dst[i] = r.KthDistance(query, k)
		}
		return
	}
	p := &r.places[0]
	// The k nearest samples run from some firsts[at] to lasts[at].
	firsts, lasts := p.x, p.x[k-1:]
	from := search(firsts, lasts[1:], p.from, queries[0], 0)
	p.from = search(firsts, lasts[1:], from, queries[len(queries)-1], 0)
	var room [Group]int
	starts := room[:len(queries)]
	for i := range starts {
		starts[i] = from
	}
	for choices := p.from - from + 1; choices > 1; choices -= choices / 2 {
		half := choices / 2
		a, b := firsts[half-1:], lasts[half:]
		for i, at := range starts {
			starts[i] = at + half&-oneIf((a[at]-queries[i])+(b[at]-queries[i]) < 0)
		}
	}
	for i, at := range starts {
		dst[i] = max(queries[i]-firsts[at], lasts[at]-queries[i])
	}
}

// oneIf compiles to no branch.
func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Select takes the samples up to the radius as those that the query weighs.
func (r *Reader) Select(radius float64) {
	for i := range r.places {
		p := &r.places[i]
		p.from, p.to = p.firstFrom(p.from, r.query, -radius), p.firstFrom(p.to, r.query, radius+1e-300)
	}
}

// Merged returns the selected samples, with one for each run of ties that has their total weight and their mean target.
// A fit to these is the same, and on tied data they are few. It uses the room in dst if there is enough.
func (r *Reader) Merged(dst store.Columns) store.Columns {
	dst = dst.Slice(0, 0)
	for i := range r.places {
		p := &r.places[i]
		for from, to := p.from, 0; from < p.to; from = to {
			to = p.firstFrom(from+1, p.x[from], 1e-300)
			weight, target := p.weight(from), p.y[from]
			if to > from+1 {
				r.start(0, p.x[from], Quick)
				r.add(p.tables, from, to, 1)
				weight, target = r.weights[0], r.targets[0]/r.weights[0]
			}
			if weight == 0 {
				continue
			} else if dst.Count == dst.Stride {
				dst = store.NewColumns(2*dst.Count+1, 1, true).Slice(0, 0).Append(dst)
			}
			dst.Data[dst.Count], dst.Data[dst.Stride+dst.Count], dst.Data[2*dst.Stride+dst.Count] = p.x[from], p.targetCentre+target, math.Sqrt(weight)
			dst.Count++
		}
	}
	return dst
}
