// Command gen writes package vec's assembly. Each kernel is described once
// and emitted for both instruction sets.
package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// isa is an instruction set.
type isa struct {
	name   string
	lanes  int
	vector func() reg.VecVirtual
}

func main() {
	sixteenths = sixteenthsTable()
	sets := []isa{{"AVX2", 4, YMM}, {"AVX512", 8, ZMM}}
	for _, s := range sets {
		s.product()
		s.apply()
		s.reduce()
		s.selections()
		s.within()
		s.small()
		s.boxDistances()
		s.gram()
		s.momentWeights()
		s.momentSums()
		s.outer()
		if s.lanes != block {
			s.stamp()
		}
	}
	for _, s := range sets {
		s.rotate()
		if s.lanes == block { // On AVX2, two products are as fast.
			s.mirrored()
		}
	}
	for _, s := range sets {
		s.pairs()
	}
	Generate()
}

// block is the element count that every length is a multiple of: vec.Lanes.
const block = 8

// kernel starts a function, whose name ends in that of the instruction set.
func (s isa) kernel(name, signature string) {
	TEXT(name+s.name, NOSPLIT, signature)
	Pragma("noescape")
}

func (s isa) bytes() int { return 8 * s.lanes }

// at is vector i after a pointer.
func (s isa) at(base reg.Register, i int) Mem { return Mem{Base: base, Disp: i * s.bytes()} }

func (s isa) load(m Mem) reg.VecVirtual {
	v := s.vector()
	VMOVUPD(m, v)
	return v
}

// loadRun loads n consecutive vectors.
func (s isa) loadRun(base reg.Register, n int) []reg.VecVirtual {
	return repeat(n, func(i int) reg.VecVirtual { return s.load(s.at(base, i)) })
}

func (s isa) storeRun(base reg.Register, vectors []reg.VecVirtual) {
	for i, v := range vectors {
		VMOVUPD(v, s.at(base, i))
	}
}

// repeat collects the results of emit for 0 to n − 1.
func repeat[T any](n int, emit func(i int) T) []T {
	results := make([]T, n)
	for i := range results {
		results[i] = emit(i)
	}
	return results
}

func (s isa) vectors(n int) []reg.VecVirtual {
	return repeat(n, func(int) reg.VecVirtual { return s.vector() })
}

func (s isa) zeros(n int) []reg.VecVirtual {
	return repeat(n, func(int) reg.VecVirtual { return s.zero() })
}

func (s isa) zero() reg.VecVirtual {
	v := s.vector()
	VXORPD(v, v, v)
	return v
}

var constants = map[uint64]Mem{}

// bits broadcasts a bit pattern from read-only data.
func (s isa) bits(pattern uint64) reg.VecVirtual {
	if _, ok := constants[pattern]; !ok {
		constants[pattern] = ConstData(fmt.Sprintf("c%016x", pattern), U64(pattern))
	}
	return s.broadcast(constants[pattern])
}

func (s isa) constant(x float64) reg.VecVirtual { return s.bits(math.Float64bits(x)) }

func (s isa) broadcast(m Mem) reg.VecVirtual {
	v := s.vector()
	VBROADCASTSD(m, v)
	return v
}

// argument is where a parameter lies in the frame.
func argument(name string) Mem {
	b, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return b.Addr
}

func integer(name string) reg.Register { return Load(Param(name), GP64()) }

// step loads a stride and turns it from elements into bytes.
func step(name string) reg.Register {
	r := integer(name)
	SHLQ(U8(3), r)
	return r
}

func copyOf(r reg.Register) reg.Register {
	c := GP64()
	MOVQ(r, c)
	return c
}

var labels int

func newLabel(purpose string) string {
	labels++
	return fmt.Sprintf("%s%d", purpose, labels)
}

// when emits body for the case that a parameter has the given value.
func when(parameter string, value int, body func()) {
	next := newLabel("next")
	CMPQ(argument(parameter), U8(value))
	JNE(LabelRef(next))
	body()
	Label(next)
}

// while emits body in a loop that runs as long as size can be taken from left.
func while(left reg.Register, size int, body func()) {
	loop, done := newLabel("loop"), newLabel("done")
	CMPQ(left, U8(size))
	JL(LabelRef(done))
	Label(loop)
	body()
	SUBQ(U8(size), left)
	CMPQ(left, U8(size))
	JGE(LabelRef(loop))
	Label(done)
}

func advance(bytes int, pointers ...reg.Register) {
	for _, p := range pointers {
		ADDQ(U32(bytes), p)
	}
}

func leave() {
	VZEROUPPER()
	RET()
}
