package vec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func eachSet(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	defer func(before Set) { active = before }(active)
	for _, s := range Supported() {
		active = s
		t.Run(s.String(), test)
	}
}

func onPortable(f func()) {
	defer func(before Set) { active = before }(active)
	active = Portable
	f()
}

// random returns numbers that end at an unreadable page, where there is one.
func random(t *testing.T, rng *rand.Rand, n int) []float64 {
	x := guarded(t, n)
	for i := range x {
		x[i] = 3 * rng.NormFloat64()
	}
	return x
}

func near(got, want, relative, absolute float64) bool {
	return got == want || math.IsNaN(got) && math.IsNaN(want) ||
		!math.IsInf(want, 0) && math.Abs(got-want) <= relative*math.Abs(want)+absolute
}

func TestMapsMatchTheirTwinAndFormulaOnEveryLength(t *testing.T) {
	type kernel struct {
		run     func(dst, a, b []float64)
		formula func(dst, a, b float64) float64
	}
	kernels := map[string]kernel{
		"Growth":       {func(d, _, _ []float64) { Decay(d, d, -1) }, func(d, _, _ float64) float64 { return math.Exp(d) }},
		"Decay":        {func(d, a, _ []float64) { Decay(d, a, 0.7) }, func(_, a, _ float64) float64 { return math.Exp(-0.7 * a) }},
		"Sqrt":         {func(d, _, _ []float64) { Sqrt(d) }, func(d, _, _ float64) float64 { return math.Sqrt(max(d, 0)) }},
		"Reciprocal":   {func(d, _, _ []float64) { Reciprocal(d) }, func(d, _, _ float64) float64 { return 1 / d }},
		"Log":          {func(d, _, _ []float64) { Log(d) }, func(d, _, _ float64) float64 { return math.Log(max(d, 0)) }},
		"Affine":       {func(d, _, _ []float64) { Affine(d, 3, -2) }, func(d, _, _ float64) float64 { return 3*d - 2 }},
		"SubScalar":    {func(d, a, _ []float64) { SubScalar(d, a, 2) }, func(_, a, _ float64) float64 { return a - 2 }},
		"SubScalarMul": {func(d, a, b []float64) { SubScalarMul(d, a, 2, b) }, func(_, a, b float64) float64 { return (a - 2) * b }},
		"Exclude": {func(d, a, _ []float64) { Exclude(d, a, 1) }, func(d, a, _ float64) float64 {
			return map[bool]float64{true: math.Inf(1), false: d}[a < 1]
		}},
		"Product":   {Product, func(_, a, b float64) float64 { return a * b }},
		"AddScaled": {func(d, a, _ []float64) { AddScaled(d, 5, a) }, func(d, a, _ float64) float64 { return d + 5*a }},
		"AddSquaredDiff": {
			func(d, a, _ []float64) { AddSquaredDiff(d, a, 1) },
			func(d, a, _ float64) float64 { return d + (a-1)*(a-1) },
		},
		"Tricube": {
			func(d, a, _ []float64) { Product(d, a, a); Tricube(d, d, 9) },
			func(_, a, _ float64) float64 { return math.Pow(max(1-math.Pow(math.Abs(a)/3, 3), 0), 3) },
		},
		"RootTricube": {
			func(d, a, _ []float64) { Product(d, a, a); RootTricube(d, d, 9) },
			func(_, a, _ float64) float64 { return math.Pow(max(1-math.Pow(math.Abs(a)/3, 3), 0), 1.5) },
		},
		"Epanechnikov": {
			func(d, a, _ []float64) { Product(d, a, a); Epanechnikov(d, d, 9) },
			func(_, a, _ float64) float64 { return max(1-a*a/9, 0) },
		},
	}
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(1, 2))
		for n := range 100 {
			before, a, b, got := random(t, rng, n+1), random(t, rng, n), random(t, rng, n), guarded(t, n+1)
			for name, k := range kernels {
				copy(got, before)
				twin := slices.Clone(before)
				k.run(got[1:], a, b)
				onPortable(func() { k.run(twin[1:], a, b) })
				if got[0] != before[0] {
					t.Fatalf("%s wrote before its %d elements", name, n)
				}
				for i := range n {
					want := k.formula(before[i+1], a[i], b[i])
					if !near(got[i+1], want, 1e-15, 1e-14) || !near(got[i+1], twin[i+1], 1e-15, 1e-14) {
						t.Fatalf("%s, element %d of %d: got %v, twin %v, want %v", name, i, n, got[i+1], twin[i+1], want)
					}
				}
			}
		}
	})
}

func TestExpOverItsWholeRange(t *testing.T) {
	inputs := []float64{0, 1e-300, -1e-17, 710, 1e300, -708.04, -708.06, -745, -1e300, math.Inf(1), math.Inf(-1), math.NaN()}
	for x := -760.0; x < 709; x += 0.0137 {
		inputs = append(inputs, x)
	}
	eachSet(t, func(t *testing.T) {
		got := slices.Clone(inputs)
		Decay(got, got, -1)
		for i, x := range inputs {
			want := math.Exp(x)
			if want < 3.2e-308 && got[i] == 0 {
				continue
			}
			if !near(got[i], want, 5e-16, 0) || want < smallestNormal {
				t.Fatalf("exp(%v) = %v, want %v", x, got[i], want)
			}
		}
		if got[0] != 1 {
			t.Errorf("exp(0) = %v, want exactly 1", got[0])
		}
		// math.Exp overflows early on amd64, so this value is from Python's decimal module.
		top := []float64{709.75}
		Decay(top, top, -1)
		if !near(top[0], 1.7398368732641605e308, 1e-15, 0) {
			t.Errorf("exp(709.75) = %v", top[0])
		}
	})
}

func TestLogOverItsWholeRange(t *testing.T) {
	inputs := []float64{0, 1, 1 + 1e-15, 1 - 1e-15, smallestNormal, math.MaxFloat64, math.Inf(1), math.NaN()}
	for x := 1e-307; x < 1e308; x *= 1.037 {
		inputs = append(inputs, x)
	}
	eachSet(t, func(t *testing.T) {
		got := slices.Clone(inputs)
		Log(got)
		for i, x := range inputs {
			if !near(got[i], math.Log(x), 7e-16, 0) {
				t.Fatalf("Log(%v) = %v, want %v", x, got[i], math.Log(x))
			}
		}
	})
}

func TestCompactWeightsAreExactlyZeroFromTheEdge(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(3, 4))
		for range 1000 {
			h2 := math.Exp(10 * rng.NormFloat64())
			for _, weigh := range []func(dst, r2 []float64, h2 float64){Tricube, RootTricube, Epanechnikov} {
				w := []float64{h2, 2 * h2, math.Inf(1)}
				weigh(w, w, h2)
				if slices.Max(w) != 0 || slices.Min(w) != 0 {
					t.Fatalf("h² = %v gives the weights %v", h2, w)
				}
			}
		}
	})
}

func TestReductionsOnEveryLength(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(5, 6))
		for n := range 100 {
			a, b := random(t, rng, n), random(t, rng, n)
			dot, least, greatest := 0.0, math.Inf(1), math.Inf(-1)
			for i, x := range a {
				dot, least, greatest = dot+x*b[i], min(least, x), max(greatest, x)
			}
			if !near(Dot(a, b), dot, 0, 1e-12) || Min(a) != least || Max(a) != greatest {
				t.Fatalf("length %d: got %v %v %v, want %v %v %v", n, Dot(a, b), Min(a), Max(a), dot, least, greatest)
			}
		}
	})
}

func TestProductsOnEveryShape(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(7, 8))
		pool := random(t, rng, 2000)
		last := func(n int) []float64 { return pool[len(pool)-n:] }
		for m := 1; m <= 14; m++ {
			for n := 1; n <= 73; n++ {
				k := rng.IntN(12)
				a := Scalars{last(m * k), k, 1}
				if n%2 == 0 {
					a = Scalars{last(m * k), 1, m}
				}
				for _, p := range []pairing{setProduct, addProduct, setDistance} {
					checkProduct(t, p, Rows{slices.Clone(pool[:m*(n+3)]), n + 3}, a, Rows{last(k * n), n}, m, n, k)
				}
			}
		}
	})
}

func checkProduct(t *testing.T, p pairing, c Rows, a Scalars, b Rows, m, n, k int) {
	t.Helper()
	want := slices.Clone(c.Data)
	for i := range m {
		for j := range n {
			if p != addProduct {
				want[i*c.Stride+j] = 0
			}
			for l := range k {
				x, y := a.Data[i*a.RowStride+l*a.ColStride], b.Data[l*b.Stride+j]
				if p == setDistance {
					x, y = x-y, x-y
				}
				want[i*c.Stride+j] += x * y
			}
		}
	}
	[]func(Rows, Scalars, Rows, int, int, int){Mul, MulAdd, Distances}[p](c, a, b, m, n, k)
	for i := range want {
		if !near(c.Data[i], want[i], 1e-14, 1e-12) {
			t.Fatalf("pairing %d, %d by %d by %d, element %d: got %v, want %v", p, m, n, k, i, c.Data[i], want[i])
		}
	}
}

func TestEnvironmentForcesASet(t *testing.T) {
	defer func(before Set) { active = before }(active)
	for s, name := range setNames {
		t.Setenv("KERNFLOW_KERNELS", name)
		if err := UseEnvironment(); (err == nil) != (Set(s) <= best()) || err == nil && Active() != Set(s) {
			t.Errorf("%s: active %v, error %v", name, Active(), err)
		}
	}
	t.Setenv("KERNFLOW_KERNELS", "sse")
	if UseEnvironment() == nil {
		t.Error("an unknown set was accepted")
	}
}

func BenchmarkKernels(b *testing.B) {
	defer func(before Set) { active = before }(active)
	const n = 48
	x, y, z := make([]float64, n*n), make([]float64, n*n), make([]float64, n*n)
	for _, active = range Supported() {
		for name, run := range map[string]func(){
			"Mul48":       func() { Mul(Rows{z, n}, Scalars{x, n, 1}, Rows{y, n}, n, n, n) },
			"Distances48": func() { Distances(Rows{z, n}, Scalars{x, n, 1}, Rows{y, n}, n, n, n) },
			"Exp2304":     func() { Decay(z, x, 1) },
		} {
			b.Run(name+"/"+active.String(), func(b *testing.B) {
				for b.Loop() {
					run()
				}
			})
		}
	}
}
