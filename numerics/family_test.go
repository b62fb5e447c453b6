package numerics

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"
)

func cube(x float64) float64 { return x * x * x }

func meanOf(family Family, link float64) float64 {
	if family == Binomial {
		return 1 / (1 + math.Exp(-link))
	}
	return math.Exp(link)
}

// outcomes draws targets whose link bends in the first feature, and rises with the last. It also returns their means.
func outcomes(seed uint64, family Family, n, features int) (s Samples, means []float64) {
	s = uniformSamples(seed, n, features)
	rng := rand.New(rand.NewPCG(seed, 7))
	for i := range s.Y {
		x := s.X.Row(i)
		for j := range x {
			x[j] = rng.Float64()
		}
		mean := meanOf(family, 1.5*math.Sin(5*x[0])+x[features-1])
		if means, s.Y[i] = append(means, mean), (distuv.Poisson{Lambda: mean, Src: rng}).Rand(); family == Binomial {
			s.Y[i] = distuv.Bernoulli{P: mean, Src: rng}.Rand()
		}
	}
	return s, means
}

// plainGLM is the textbook's reweighted least squares. It returns the mean at the query, and its slopes.
func plainGLM(t *testing.T, family Family, s Samples, weights, query []float64) []float64 {
	b := mat.NewVecDense(len(query)+1, nil)
	for range 40 {
		design, working := mat.NewDense(s.X.Rows, b.Len(), nil), mat.NewVecDense(s.X.Rows, nil)
		for i, y := range s.Y {
			terms := mat.NewVecDense(b.Len(), append([]float64{1}, s.X.Row(i)...))
			terms.SubVec(terms, mat.NewVecDense(b.Len(), append([]float64{0}, query...)))
			link := mat.Dot(terms, b)
			mean := meanOf(family, link)
			variance := map[Family]float64{Binomial: mean * (1 - mean), Poisson: mean}[family]
			terms.ScaleVec(math.Sqrt(weights[i]*variance), terms)
			design.SetRow(i, terms.RawVector().Data)
			working.SetVec(i, math.Sqrt(weights[i]*variance)*(link+(y-mean)/variance))
		}
		if err := b.SolveVec(design, working); err != nil {
			t.Fatal(err)
		}
	}
	answer := []float64{meanOf(family, b.AtVec(0))}
	for j := range query {
		answer = append(answer, b.AtVec(1+j)*(meanOf(family, b.AtVec(0)+1e-6)-meanOf(family, b.AtVec(0)-1e-6))/2e-6)
	}
	return answer
}

func TestALocalLikelihoodIsTheWeightedGLM(t *testing.T) {
	underEveryVecSet(t, func(t *testing.T) {
		for seed := range uint64(8) {
			family, features := []Family{Binomial, Poisson}[seed%2], 1+int(seed%3)
			s, _ := outcomes(seed, family, 500, features)
			config := LWLRConfig{Family: family, Scale: ScaleNone, Bandwidth: 0.3}
			if seed >= 4 {
				config.Bandwidth, config.Neighbors, s.Weights = 0, 300, slices.Repeat([]float64{1, 3}, 250)
			}
			first := Samples{X: Matrix{Rows: 400, Cols: features, Data: s.X.Data[:400*features]}, Y: s.Y[:400]}
			rest := Samples{X: Matrix{Rows: 100, Cols: features, Data: s.X.Data[400*features:]}, Y: s.Y[400:]}
			if s.Weights != nil {
				first.Weights, rest.Weights = s.Weights[:400], s.Weights[400:]
			}
			m, err := stored(t, mustFitLWLR(t, first, config)).Add(t.Context(), rest)
			if err != nil {
				t.Fatal(err)
			}
			query, distances := slices.Repeat([]float64{0.4}, features), make([]float64, s.X.Rows)
			for i := range distances {
				for j, v := range s.X.Row(i) {
					distances[i] = math.Hypot(distances[i], v-query[j])
				}
			}
			weights, reach := make([]float64, s.X.Rows), slices.Sorted(slices.Values(distances))[299]
			for i, d := range distances {
				if weights[i] = math.Exp(-d * d / 0.18); s.Weights != nil {
					weights[i] = s.Weights[i] * cube(max(1-cube(d/reach), 0))
				}
			}
			p := mustPredict(t, m, Matrix{Rows: 1, Cols: features, Data: query}, Outputs{Slopes: true})
			agreeWithin(t, string(family), append(p.Value, p.Slopes.Data...), plainGLM(t, family, s, weights, query), 1e-6)
		}
	})
}

func TestSeparateClassesAndEmptyCountsGetSoundAnswers(t *testing.T) {
	s := Samples{X: newMatrix(100, 1), Y: make([]float64, 100)}
	for i := range s.Y {
		s.X.Data[i], s.Y[i] = float64(i), float64(i/50)
	}
	for _, config := range []LWLRConfig{{Neighbors: 20}, {Bandwidth: 0.2}, {Neighbors: 20, Degree: Quadratic}, {Neighbors: 20, Degree: Constant}} {
		config.Family = Binomial
		p := mustPredict(t, mustFitLWLR(t, s, config), points(10, 49.5, 90), Outputs{Interval: 0.95})
		agreeWithin(t, "separate classes", p.Value, []float64{0, 0.5, 1}, 1e-4)
		if config.Neighbors > 0 { // about 14 samples count, which the rule of three bounds at 0.2
			wantBetween(t, "the upper bound among zeros", p.Upper[0], 0.1, 0.5)
		}
	}
	clear(s.Y)
	s.Y[99] = 5
	p := mustPredict(t, mustFitLWLR(t, s, LWLRConfig{Family: Poisson, Neighbors: 20}), points(10, 105), Outputs{Interval: 0.95})
	wantBetween(t, "the mean among zeros", p.Value[0], 0, 1e-6)
	wantBetween(t, "the mean beyond a lone count", p.Value[1], 0.1, 5)
}

func TestATunedFamilyFindsTheMeansAndBoundsThem(t *testing.T) {
	for _, family := range []Family{Binomial, Poisson} {
		for _, features := range []int{1, 4} {
			s, _ := outcomes(1, family, 1000, features)
			later, means := outcomes(2, family, 500, features)
			m, tuning := tuned(t, s, LWLRConfig{Family: family}, TuneConfig{LearnMetric: true})
			p, band := mustPredict(t, stored(t, m), later.X, Outputs{Interval: 0.9}), mustPredict(t, m, later.X, Outputs{Interval: 0.9, OfMean: true})
			wantBetween(t, "the error of the means", rmse(p.Value, means), 0, map[Family]float64{Binomial: 0.08, Poisson: 0.5}[family])
			wantBetween(t, "the loss, as a share of that without features", tuning.Loss/tuning.UsualLoss, 0.3, 0.95)
			wantBetween(t, "the share of the means in their band", shareBelow(means, band.Upper)-shareBelow(means, band.Lower), 0.6, math.Inf(1))
			if low, high := family.Range(); slices.Min(p.Lower) < low || slices.Max(p.Upper) > high {
				t.Errorf("%s bounds go from %v to %v", family, slices.Min(p.Lower), slices.Max(p.Upper))
			}
		}
	}
}

func TestCountsThatVaryMoreThanPoissonsGetWiderIntervals(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	s := uniformSamples(3, 3000, 1)
	for i := range s.Y {
		s.Y[i] = distuv.Poisson{Lambda: distuv.Gamma{Alpha: 2, Beta: 0.1, Src: rng}.Rand(), Src: rng}.Rand()
	}
	p, err := mustFitLWLR(t, s, LWLRConfig{Family: Poisson, Span: 0.3}).PredictQuantiles(t.Context(), s.X, Outputs{Interval: 0.9}, []float64{0.5})
	if err != nil {
		t.Fatal(err)
	}
	wantBetween(t, "the share inside", shareBelow(s.Y, p.Upper)-shareBelow(s.Y, p.Lower), 0.86, 0.94)
	wantBetween(t, "the share below the median", shareBelow(s.Y, p.Quantiles[0]), 0.45, 0.55)
}

func TestAFamilyRefusesTargetsThatItCannotHave(t *testing.T) {
	for family, want := range map[Family]string{Binomial: "two classes", Poisson: "is a count", "gamma": "unknown"} {
		_, err := FitLWLR(t.Context(), Samples{X: points(1, 2, 3), Y: []float64{0, 1, -1}}, LWLRConfig{Family: family, Bandwidth: 1})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", family, err, want)
		}
	}
}

func TestCasesAreTheNearestInTheWindow(t *testing.T) {
	s := uniformSamples(4, 900, 3)
	cases, err := mustFitLWLR(t, s, LWLRConfig{Scale: ScaleNone, Bandwidth: 1, Window: 500}).NewCases().Add(t.Context(), s.X)
	if err != nil {
		t.Fatal(err)
	}
	queries := uniformSamples(5, 20, 3).X
	found, err := cases.Nearest(t.Context(), queries, 3)
	for i := 0; i < queries.Rows && err == nil; i++ {
		want := make([]int, 500)
		for k := range want {
			want[k] = 400 + k
		}
		distance := func(k int) float64 {
			a, b := s.X.Row(k), queries.Row(i)
			return math.Hypot(math.Hypot(a[0]-b[0], a[1]-b[1]), a[2]-b[2])
		}
		slices.SortFunc(want, func(a, b int) int { return int(math.Copysign(1, distance(a)-distance(b))) })
		if !slices.Equal(found[i], want[:3]) {
			t.Errorf("query %d is nearest to %v, want %v", i, found[i], want[:3])
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}
