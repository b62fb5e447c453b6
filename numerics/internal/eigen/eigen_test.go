package eigen

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

func tiled(t testing.TB, dense *mat.SymDense) *Symmetric {
	t.Helper()
	a, err := NewSymmetric(t.Context(), dense.SymmetricDim(), func() func(Block) {
		return func(b Block) {
			vec.Affine(b.Data, 0, math.NaN()) // The padding must never be read.
			for i := range b.Rows {
				for j := range b.Cols {
					b.row(i)[j] = dense.At(b.Row+i, b.Col+j)
				}
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// withSpectrum hides a diagonal matrix behind random reflections.
func withSpectrum(rng *rand.Rand, values []float64) *mat.SymDense {
	n := len(values)
	a := mat.NewSymDense(n, nil)
	for i, v := range values {
		a.SetSym(i, i, v)
	}
	for range 4 {
		u, w := mat.NewVecDense(n, nil), mat.NewVecDense(n, nil)
		for i := range n {
			u.SetVec(i, rng.NormFloat64())
		}
		u.ScaleVec(1/u.Norm(2), u)
		w.MulVec(a, u)
		w.AddScaledVec(w, -mat.Dot(w, u), u)
		a.RankTwo(a, -2, u, w)
	}
	return a
}

func randomSymmetric(n int) *mat.SymDense {
	rng, a := rand.New(rand.NewPCG(2, 2)), mat.NewSymDense(n, nil)
	for i := range n {
		for j := range i + 1 {
			a.SetSym(i, j, rng.NormFloat64())
		}
	}
	return a
}

func onEverySet(t *testing.T, test func(*testing.T)) {
	defer func(before vec.Set) { _ = vec.Use(before) }(vec.Active())
	for _, set := range vec.Supported() {
		if err := vec.Use(set); err != nil {
			t.Fatal(err)
		}
		t.Run(set.String(), test)
	}
}

func TestLeadingFindsKnownSpectra(t *testing.T) {
	spectra := map[string]func(i float64) float64{
		"decaying":      func(i float64) float64 { return math.Pow(0.8, i) },
		"even":          func(i float64) float64 { return 400 - i },
		"clustered":     func(i float64) float64 { return 1/(1+math.Floor(i/5)) - 1e-9*i },
		"repeated":      func(i float64) float64 { return 1 / (1 + math.Floor(i/12)) },
		"indefinite":    func(i float64) float64 { return 1/(1+i) - 50*max(i-290, 0) },
		"negative":      func(i float64) float64 { return -1 - math.Sqrt(i) },
		"rank 3":        func(i float64) float64 { return max(3-i, 0) },
		"zero":          func(float64) float64 { return 0 },
		"identity":      func(float64) float64 { return 1 },
		"near identity": func(i float64) float64 { return 1 + 1e-9/(1+i) },
		"huge":          func(i float64) float64 { return 1e200 / (1 + i) },
		"tiny":          func(i float64) float64 { return 1e-200 / (1 + i) },
	}
	for name, value := range spectra {
		values := make([]float64, 301)
		for i := range values {
			values[i] = value(float64(i))
		}
		dense := withSpectrum(rand.New(rand.NewPCG(3, 3)), values)
		for _, k := range []int{1, 8, 19} {
			t.Run(fmt.Sprint(name, "/", k), func(t *testing.T) {
				check := func(t *testing.T) {
					pairs, err := Leading(t.Context(), tiled(t, dense), Want{Count: k})
					if err != nil {
						t.Fatal(err)
					}
					checkPairs(t, dense, pairs, values[:k], floats.Norm(values, math.Inf(1)))
				}
				if k == 8 {
					onEverySet(t, check)
				} else {
					check(t)
				}
			})
		}
	}
}

func checkPairs(t *testing.T, dense *mat.SymDense, got Pairs, want []float64, norm float64) {
	t.Helper()
	for i, value := range want {
		v := mat.NewVecDense(len(got.Vectors[i]), got.Vectors[i])
		var residual mat.VecDense
		residual.MulVec(dense, v)
		residual.AddScaledVec(&residual, -value, v)
		if !(math.Abs(got.Values[i]-value) <= 1e-13*norm && residual.Norm(2) <= 1e-10*norm) {
			t.Errorf("pair %d: value %v, want %v; residual %g", i, got.Values[i], value, residual.Norm(2))
		}
		for j := range i + 1 {
			if dot := floats.Dot(got.Vectors[i], got.Vectors[j]); !(math.Abs(dot-float64(1-min(i-j, 1))) <= 1e-12) {
				t.Errorf("vectors %d and %d have the product %g", i, j, dot)
			}
		}
	}
}

func TestLeadingMatchesTheFullSolver(t *testing.T) {
	for _, c := range []struct{ n, k int }{{1, 1}, {97, 5}, {288, 4}, {490, 35}} {
		dense := randomSymmetric(c.n)
		var full mat.EigenSym
		var vectors mat.Dense
		if !full.Factorize(dense, true) {
			t.Fatal("gonum failed")
		}
		full.VectorsTo(&vectors)
		got, err := Leading(t.Context(), tiled(t, dense), Want{Count: c.k})
		if err != nil {
			t.Fatal(err)
		}
		for i := range c.k {
			want := mat.Col(nil, c.n-1-i, &vectors)
			floats.Scale(math.Copysign(1, floats.Dot(want, got.Vectors[i])), want)
			if !(floats.Distance(want, got.Vectors[i], 2) < 1e-9 && math.Abs(got.Values[i]-full.RawValues()[c.n-1-i]) < 1e-11) {
				t.Errorf("order %d: pair %d differs", c.n, i)
			}
		}
	}
}

func TestCentre(t *testing.T) {
	const n = 203
	dense := randomSymmetric(n)
	a := tiled(t, dense)
	means, err := a.Centre(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	grand := mat.Sum(dense) / n / n
	for i := range n {
		if want := floats.Sum(mat.Row(nil, i, dense)) / n; !(math.Abs(means[i]-want) < 1e-14) {
			t.Fatalf("row %d has the mean %v, want %v", i, means[i], want)
		}
		for j := range n {
			if want := dense.At(i, j) - means[i] - means[j] + grand; !(math.Abs(a.At(i, j)-want) < 1e-14) {
				t.Fatalf("element %d, %d is %v, want %v", i, j, a.At(i, j), want)
			}
		}
	}
}

func TestResultsDoNotDependOnCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, count := range []int{2, 70} { // one for each solver
		var all [][]float64
		for _, cores := range []int{1, 3} {
			runtime.GOMAXPROCS(cores)
			pairs, err := Leading(t.Context(), tiled(t, randomSymmetric(300)), Want{Count: count})
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, slices.Concat(pairs.Vectors...))
		}
		if !slices.Equal(all[0], all[1]) {
			t.Errorf("%d pairs: the vectors differ", count)
		}
	}
}

func TestFailuresAreErrors(t *testing.T) {
	dense := randomSymmetric(300)
	if _, err := newKrylov(tiled(t, dense), Want{Count: 8}).solve(t.Context(), 16); !errors.Is(err, ErrNoConvergence) {
		t.Errorf("too few steps gave %v", err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Leading(ended, tiled(t, dense), Want{Count: 8}); !errors.Is(err, context.Canceled) {
		t.Errorf("an ended context gave %v", err)
	}
	dense.SetSym(5, 200, math.NaN())
	if _, err := Leading(t.Context(), tiled(t, dense), Want{Count: 8}); !errors.Is(err, ErrNoConvergence) {
		t.Errorf("NaN gave %v", err)
	}
}

// Entries a rounding error away from the identity's leave a shift nothing to tell apart.
func TestDecomposeSettlesOnEigenvaluesThatDifferByRounding(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	for trial := range 3000 {
		n, noise := 2+rng.IntN(12), math.Ldexp(1, -50-rng.IntN(7))
		pairs, err := decompose(t.Context(), n, n, func(i, j int) float64 {
			if i == j {
				return 1 + noise*rng.NormFloat64()
			}
			return noise * rng.NormFloat64()
		})
		if err != nil || math.Abs(pairs.Values[0]-1) > 1e-13 || math.Abs(pairs.Values[n-1]-1) > 1e-13 {
			t.Fatalf("trial %d: %v, %v", trial, pairs.Values, err)
		}
	}
}
