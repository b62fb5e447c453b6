package numerics

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

var definiteKernels = []KPCAConfig{
	{Kernel: KernelGaussian, Gamma: 0.1}, {Kernel: KernelExponential, Gamma: 0.3}, {Kernel: KernelPseudoCauchy, Gamma: 0.3, Power: 1.5},
	{Kernel: KernelPolynomial, Gamma: 0.2, Degree: 2, Coef0: new(1.0)}, {Kernel: KernelLinear},
}

func plainStatistics(t *testing.T, c KPCAConfig, x, queries Matrix) (t2, spe []float64) {
	values, scores, _ := plainKPCA(t, c, x, queries)
	meanAgainst := func(q []float64) (sum float64) {
		for i := range x.Rows {
			sum += plainKernel(c, q, x.Row(i)) / float64(x.Rows)
		}
		return sum
	}
	grand := 0.0
	for i := range x.Rows {
		grand += meanAgainst(x.Row(i)) / float64(x.Rows)
	}
	for i := range queries.Rows {
		q, row, sum := queries.Row(i), scores[i*c.Components:][:c.Components], 0.0
		for k, score := range row {
			sum += score * score / (values[k] / float64(x.Rows-1))
		}
		t2, spe = append(t2, sum), append(spe, plainKernel(c, q, q)-2*meanAgainst(q)+grand-floats.Dot(row, row))
	}
	return t2, spe
}

// With every sample a landmark, Nyström's method is exact.
func TestMonitorAndFullLandmarksMatchTheDefinitions(t *testing.T) {
	for seed, c := range definiteKernels {
		rng := rand.New(rand.NewPCG(uint64(seed), 1))
		x, calibration := withOffset(taperedRows(rng, 130, 5), 2), withOffset(taperedRows(rng, 21, 5), 2)
		c.Scale, c.Components, c.Monitor, c.Confidence, c.Calibration = ScaleNone, 3, true, 0.875, &calibration
		_, scores, trace := plainKPCA(t, c, x, calibration)
		t2, spe := plainStatistics(t, c, x, calibration)
		for _, c.Landmarks = range []int{0, 200} {
			t.Run(fmt.Sprint(c.Kernel, c.Landmarks), func(t *testing.T) {
				m := mustFitKPCA(t, x, c)
				p := mustProject(t, m, calibration)
				agreeWithin(t, "scores", p.Scores.Data, scores, 1e-6)
				agreeWithin(t, "t2", p.T2, t2, 1e-6)
				agreeWithin(t, "spe", p.SPE, spe, 1e-6)
				// The 0.875 quantile of 21 values lies halfway between the 18th and the 19th.
				limit := func(x []float64) float64 { return stat.Mean(slices.Sorted(slices.Values(x))[17:19], nil) }
				agreeWithin(t, "limits and trace", []float64{m.Limits().T2 / limit(t2), m.Limits().SPE / limit(spe), m.Trace() / trace}, []float64{1, 1, 1}, 1e-6)
				for i, alarm := range p.Alarm {
					if alarm != (t2[i] > limit(t2) || spe[i] > limit(spe)) || alarm != (len(p.Suspects[i]) == 3) {
						t.Errorf("row %d: alarm %v, suspects %v", i, alarm, p.Suspects[i])
					}
				}
			})
		}
	}
}

func TestHeldOutLimitsKeepTheirConfidence(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	fresh := taperedRows(rng, 4000, 20)
	for samples, landmarks := range map[int]int{600: 0, 12_000: 100} {
		m := mustFitKPCA(t, taperedRows(rng, samples, 20), KPCAConfig{Components: 15, Monitor: true, Confidence: 0.9, Landmarks: landmarks})
		p := mustProject(t, m, fresh)
		for limit, values := range map[float64][]float64{m.Limits().T2: p.T2, m.Limits().SPE: p.SPE} {
			if over := floats.Count(func(v float64) bool { return v > limit }, values); over < 240 || over > 560 {
				t.Errorf("%d samples: %d of 4,000 new rows are over the limit %v; want about 400", samples, over, limit)
			}
		}
	}
}

func TestSuspectsNameTheFaultySensor(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	x := newMatrix(300, 12)
	for i := range x.Rows {
		state := []float64{rng.NormFloat64(), rng.NormFloat64()}
		for j := range x.Cols {
			x.Row(i)[j] = state[j%2] + 0.05*rng.NormFloat64()
		}
	}
	for _, c := range definiteKernels {
		c.Gamma, c.Components, c.Monitor, c.Confidence = 0, 8, true, 0.8 // low, so that every kernel sees the small fault
		m := mustFitKPCA(t, x, c)
		// A small fault stays in the sensor's range and only breaks its tie to the others.
		for sensor, fault := range map[int]float64{3: 2.5, 8: -6, 5: 1e4} {
			row := slices.Repeat([]float64{-0.5}, 12)
			row[sensor] += fault
			if p := mustProject(t, m, Matrix{1, 12, row}); !p.Alarm[0] || p.Suspects[0][0] != sensor {
				t.Errorf("%s, %v on sensor %d: alarm %v, suspects %v", c.Kernel, fault, sensor, p.Alarm[0], p.Suspects[0])
			}
		}
		if p := mustProject(t, m, Matrix{1, 12, slices.Repeat([]float64{math.NaN()}, 12)}); p.Alarm[0] || !math.IsNaN(p.SPE[0]) || !math.IsNaN(p.T2[0]) {
			t.Errorf("%s: a missing row gives %+v", c.Kernel, p)
		}
	}
}

func TestLandmarksApproximateTheExactScoresFromAnyBlocks(t *testing.T) {
	x := withOffset(taperedRows(rand.New(rand.NewPCG(4, 4)), 2500, 6), 1.75e9)
	config := KPCAConfig{Scale: ScaleNone, Gamma: 0.05, Components: 3}
	exact := mustProject(t, mustFitKPCA(t, x, config), x).Scores.transposed()
	config.Landmarks = 150
	whole := mustProject(t, mustFitKPCA(t, x, config), x).Scores
	for k := range 3 {
		if r := stat.Correlation(exact.Row(k), whole.transposed().Row(k), nil); math.Abs(r) < 0.999 {
			t.Errorf("component %d correlates by %v", k+1, r)
		}
	}
	passes := 0
	inBlocks := func(yield func(Matrix) error) (err error) {
		passes++
		for from := 0; from < x.Rows-passes/4 && err == nil; from += 333 {
			err = yield(x.slice(from, min(from+333, x.Rows-passes/4)))
		}
		return err
	}
	m, err := FitKPCAStream(t.Context(), inBlocks, config)
	if err != nil {
		t.Fatal(err)
	}
	agreeWithin(t, "scores", mustProject(t, m, x).Scores.Data, whole.Data, 1e-6)
	if _, err := FitKPCAStream(t.Context(), inBlocks, config); err == nil {
		t.Error("a stream that lost a row between passes was accepted")
	}
}

func TestCollapseIsReportedWhenNewRowsShrink(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	x := taperedRows(rng, 160, 200)
	for i := range x.Data {
		x.Data[i] += float64(i / x.Cols % 3 * (i % 2))
	}
	samples, fresh := x.slice(0, 80), x.slice(80, 160)
	for _, gamma := range []float64{0, 0.02} {
		m := mustFitKPCA(t, samples, KPCAConfig{Gamma: gamma})
		kept := floats.Norm(mustProject(t, m, fresh).Scores.Data, 2) / floats.Norm(mustProject(t, m, samples).Scores.Data, 2)
		collapse, err := m.Collapse(t.Context())
		if err != nil || (collapse != nil) != (gamma > 0) || (collapse != nil) != (kept < 0.5) || collapse != nil && math.Abs(collapse.Kept-kept) > 0.1 {
			t.Errorf("gamma %v: new rows keep %.2f of their size; got %+v, %v", gamma, kept, collapse, err)
		}
	}
}
