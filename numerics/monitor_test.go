package numerics

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// linkedRows have two hidden causes, which every sensor follows in its own units.
func linkedRows(rng *rand.Rand, rows, cols int) Matrix {
	x := newMatrix(rows, cols)
	for i := range rows {
		a, b := rng.NormFloat64(), rng.NormFloat64()
		for j := range cols {
			x.Row(i)[j] = (a*math.Cos(float64(j)) + b*math.Sin(float64(j)) + 0.1*rng.NormFloat64() + 50) * math.Pow10(j-2)
		}
	}
	return x
}

// curvedRows follow two hidden settings along curves.
func curvedRows(rng *rand.Rand, rows int) Matrix {
	x := newMatrix(rows, 4)
	for i := range rows {
		a, b := 2*rng.Float64()-1, 2*rng.Float64()-1
		for j, v := range []float64{a, b, a * a, a * b} {
			x.Row(i)[j] = v + 0.02*rng.NormFloat64()
		}
	}
	return x
}

func mustFitMonitor(t *testing.T, x Matrix, config MonitorConfig) (*Monitor, MonitorFindings) {
	t.Helper()
	m, found, err := FitMonitor(t.Context(), x, config)
	if err != nil {
		t.Fatal(err)
	}
	return m, found
}

func mustExamine(t *testing.T, m *Monitor, rows Matrix) *Examination {
	t.Helper()
	e, err := m.Examine(t.Context(), rows)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func loneAlarms(t *testing.T, m *Monitor, rows Matrix) (share float64) {
	e, limits := mustExamine(t, m, rows), m.Limits().Lone
	for i := range rows.Rows {
		if e.T2[i] > limits[0] || e.SPE[i] > limits[1] {
			share += 1 / float64(rows.Rows)
		}
	}
	return share
}

func shifted(x Matrix, j int, by float64) Matrix {
	x.Data = slices.Clone(x.Data)
	for i := range x.Rows {
		x.Row(i)[j] += by
	}
	return x
}

func columnsOf(x Matrix, columns []int) *mat.Dense {
	picked := mat.NewDense(x.Rows, len(columns), nil)
	picked.Apply(func(i, j int, _ float64) float64 { return x.Row(i)[columns[j]] }, picked)
	return picked
}

// The reference is gonum's Mahalanobis distance on the sensors that are present, and a least-squares plane on the other ones.
func TestMonitorMatchesTheDefinitionsWithAnyGaps(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	x := linkedRows(rng, 600, 6)
	for i := range x.Data { // in equal units, as gonum's references need
		x.Data[i] /= math.Pow10(i%6 - 2)
	}
	m, _ := mustFitMonitor(t, x.slice(0, 500), MonitorConfig{})
	for trial := range 20 {
		row := slices.Clone(x.Row(500 + trial))
		order := rng.Perm(6)
		present, suspect := order[trial%3:], order[5]
		for _, j := range order[:trial%3] {
			row[j] = math.NaN()
		}
		row[suspect] += 0.4
		t2 := func(columns []int) float64 {
			var covariance mat.SymDense
			var factors mat.Cholesky
			samples, mean := columnsOf(x.slice(0, 500), columns), make([]float64, len(columns))
			stat.CovarianceMatrix(&covariance, samples, nil)
			factors.Factorize(&covariance)
			for j := range mean {
				mean[j] = stat.Mean(mat.Col(nil, j, samples), nil)
			}
			return math.Pow(stat.Mahalanobis(columnsOf(Matrix{1, 6, row}, columns).RowView(0), mat.NewVecDense(len(mean), mean), &factors), 2)
		}
		e := mustExamine(t, m, Matrix{1, 6, row})
		others := present[:len(present)-1]
		// The ridge that the fit chooses is up to a tenth of the least variance.
		agreeWithin(t, "T2", e.T2, []float64{t2(present) + float64(trial%3)}, 0.12)
		if e.SPE[0] <= m.Limits().Smoothed[1] && e.Contribution.Data[suspect] == slices.Max(e.Contribution.Data) {
			agreeWithin(t, "blame", []float64{e.Contribution.Data[suspect]*m.Limits().Smoothed[0] + 1}, []float64{t2(present) - t2(others) + 1}, 0.15)
		}
		design := mat.DenseCopyOf(columnsOf(x.slice(0, 500), append(slices.Clone(others), suspect)))
		design.SetCol(len(others), slices.Repeat([]float64{1}, 500))
		var plane mat.Dense
		if err := plane.Solve(design, columnsOf(x.slice(0, 500), []int{suspect})); err != nil {
			t.Fatal(err)
		}
		want := plane.At(len(others), 0)
		for k, j := range others {
			want += plane.At(k, 0) * row[j]
		}
		if got := e.Expected.Data[suspect]; math.Abs(got-want) > 0.05 {
			t.Errorf("trial %d expects %v, want %v", trial, got, want)
		}
	}
}

func TestGlitchesAndGapsInNormalDataBlindNoSensor(t *testing.T) {
	for name, spoil := range map[string]func(x Matrix, rng *rand.Rand){
		"nothing":          func(Matrix, *rand.Rand) {},
		"a wild value":     func(x Matrix, _ *rand.Rand) { x.Row(70)[2] = 1e300 },
		"two codes":        func(x Matrix, _ *rand.Rand) { x.Row(70)[2], x.Row(200)[2] = -9999, -9999 },
		"one within range": func(x Matrix, _ *rand.Rand) { x.Row(70)[2] -= math.Copysign(3, x.Row(70)[2]-50) },
		"a gap in every row": func(x Matrix, rng *rand.Rand) {
			for i := range x.Rows {
				x.Row(i)[rng.IntN(x.Cols)] = math.NaN()
			}
		},
	} {
		for _, inCalibration := range []bool{false, true} {
			rng := rand.New(rand.NewPCG(2, 1))
			x, calibration, fresh := linkedRows(rng, 400, 6), linkedRows(rng, 400, 6), linkedRows(rng, 500, 6)
			config := MonitorConfig{Confidence: 0.99}
			if inCalibration {
				config.Calibration = &calibration
				spoil(calibration, rng)
			} else {
				spoil(x, rng)
			}
			m, _ := mustFitMonitor(t, x, config)
			if normal, faulty := loneAlarms(t, m, fresh), loneAlarms(t, m, shifted(fresh, 2, 1)); normal > 0.04 || faulty < 0.95 {
				t.Errorf("%s, in calibration %v: %.3f of normal rows and %.3f of faulty ones raise an alarm", name, inCalibration, normal, faulty)
			}
		}
	}
}

func TestMonitorFollowsCurvesThroughGapsAndFaults(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 1))
	m, _ := mustFitMonitor(t, curvedRows(rng, 900), MonitorConfig{})
	fresh := curvedRows(rng, 300)
	for j := range fresh.Cols {
		if share := loneAlarms(t, m, shifted(fresh, j, math.NaN())); share > 0.03 {
			t.Errorf("without sensor %d, %.2f of normal rows raise an alarm", j, share)
		}
	}
	e, blame, sizes := mustExamine(t, m, shifted(fresh, 2, 0.4)), make([]float64, 4), []float64{}
	for i := range fresh.Rows {
		for j, v := range e.Contribution.Row(i) {
			blame[j] += v
		}
		sizes = append(sizes, fresh.Row(i)[2]+0.4-e.Expected.Row(i)[2])
	}
	slices.Sort(sizes)
	if slices.Max(blame) != blame[2] || math.Abs(sizes[len(sizes)/2]-0.4) > 0.05 {
		t.Errorf("a fault of 0.4 in sensor 2 gets the blame %v and the size %v", blame, sizes[len(sizes)/2])
	}
}

func TestAConstantSensorAlarmsWhateverItsUnits(t *testing.T) {
	for _, pair := range [][2]float64{{0.02, 0}, {2e-9, 2.1e-9}, {0, 1e-12}, {2e9, 2e9 + 1}} {
		x := linkedRows(rand.New(rand.NewPCG(4, 1)), 210, 4)
		for i := range x.Rows {
			x.Row(i)[3] = pair[i/205]
		}
		m, found := mustFitMonitor(t, x.slice(0, 200), MonitorConfig{})
		if blame := mustExamine(t, m, x.slice(209, 210)).Contribution.Data; loneAlarms(t, m, x.slice(200, 205)) > 0 || loneAlarms(t, m, x.slice(205, 210)) < 0.99 ||
			slices.Max(blame) != blame[3] || !slices.Equal(found.Constant, []int{3}) {
			t.Errorf("from %v to %v: the blame is %v", pair[0], pair[1], blame)
		}
		for _, config := range []KPCAConfig{{}, {Kernel: KernelLinear}, {Landmarks: 50}, {Kernel: KernelPolynomial}} {
			config.Monitor = true
			p := mustProject(t, mustFitKPCA(t, x.slice(0, 200), config), x.slice(200, 210))
			for i, suspects := range p.Suspects {
				if named := len(suspects) > 0 && suspects[0] == 3; named != (i >= 5) {
					t.Errorf("from %v to %v, %+v: row %d has the suspects %v", pair[0], pair[1], config, i, suspects)
				}
			}
		}
	}
}

func TestMonitorSaysWhatItDoesNotWatch(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 1))
	x, calibration := linkedRows(rng, 200, 6), linkedRows(rng, 200, 6)
	for i := range x.Rows {
		x.Row(i)[0], x.Row(i)[1], x.Row(i)[2] = math.NaN(), float64(i%150), 7
		x.Row(i)[3], calibration.Row(i)[3] = max(x.Row(i)[3], 500), max(calibration.Row(i)[3], 500) // a valve that is shut half of the time
	}
	m, found := mustFitMonitor(t, x, MonitorConfig{Calibration: &calibration})
	if want := (MonitorFindings{Empty: []int{0}, Counters: []int{1}, Moved: []int{2}}); !reflect.DeepEqual(found, want) {
		t.Errorf("found %+v", found)
	}
	e := mustExamine(t, m, Matrix{2, 6, []float64{0, 1e6, 9, 500, 5000, 50000, 1, 1, 1, math.NaN(), math.Inf(1), math.NaN()}})
	if !slices.Equal(e.FrozenAfter.Row(0), []float64{0, 0, 0, 0, 13, 13}) || !(e.T2[0] < m.Limits().Lone[0]) || !math.IsNaN(e.T2[1]) {
		t.Errorf("got %+v", e)
	}
}

func TestAStopInTheNormalDataIsNamed(t *testing.T) {
	x := linkedRows(rand.New(rand.NewPCG(9, 1)), 600, 4)
	for i := 250; i < 290; i++ {
		x.Row(i)[1] -= 2
	}
	if _, found := mustFitMonitor(t, x, MonitorConfig{}); found.Unusual != nil || !slices.Equal(found.Stops, []Reading{{Row: 250, Rows: 40, Sensor: 1}}) {
		t.Errorf("found %+v", found)
	}
	// A longer one may be another load, so it stays.
	for i := 290; i < 340; i++ {
		x.Row(i)[1] -= 2
	}
	if _, found := mustFitMonitor(t, x, MonitorConfig{}); found.Unusual == nil || *found.Unusual != (Reading{Row: 250, Rows: 90, Sensor: 1}) {
		t.Errorf("found %+v", found)
	}
}

func TestMonitorSurvivesStorage(t *testing.T) {
	x := linkedRows(rand.New(rand.NewPCG(6, 1)), 60, 4)
	m, _ := mustFitMonitor(t, x, MonitorConfig{Sensors: []int{0, 1, 0, 1}})
	stored, err := restoredMonitor(t, m, shifted(x, 1, 1)).MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	checkDamageIsRefused(t, stored, &MonitorConfig{}, UnmarshalMonitor)
}

func TestKPCAMonitorWithAllComponentsAndAGlitch(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 1))
	x, fresh := linkedRows(rng, 400, 6), linkedRows(rng, 200, 6)
	x.Row(9)[2] = 9999
	for _, config := range []KPCAConfig{{Kernel: KernelLinear, Components: 6}, {Kernel: KernelLinear}, {Variance: 1}, {Kernel: KernelPolynomial, Variance: 1}} {
		config.Monitor = true
		m, named, alarms := mustFitKPCA(t, x, config), 0, 0
		for _, suspects := range mustProject(t, m, shifted(fresh, 2, 1.5)).Suspects {
			if len(suspects) > 0 && suspects[0] == 2 {
				named++
			}
		}
		for _, alarm := range mustProject(t, m, fresh).Alarm {
			if alarm {
				alarms++
			}
		}
		if named < 150 || alarms > 10 || !slices.Equal(m.Glitches(), []int{9}) {
			t.Errorf("%+v: of 200 rows, %d faulty ones name their sensor, and %d normal ones raise an alarm", config, named, alarms)
		}
	}
}

func TestReconstructionRemovesNoise(t *testing.T) {
	// Rows on a curve through 12 dimensions, in units of their own.
	rng := rand.New(rand.NewPCG(8, 1))
	clean, noisy := newMatrix(500, 12), newMatrix(500, 12)
	for i := range clean.Rows {
		for j, along := 0, 3*rng.Float64(); j < clean.Cols; j++ {
			clean.Row(i)[j] = float64(j+1) * (math.Sin(along*float64(1+j%3)+float64(j)) + 10)
			noisy.Row(i)[j] = clean.Row(i)[j] + float64(j+1)*0.2*rng.NormFloat64()
		}
	}
	noisy.Row(499)[0] = math.NaN()
	left := func(got, want Matrix) (share float64) {
		for at, v := range want.Data {
			share += math.Pow((got.Data[at]-v)/float64(at%12+1)/0.2, 2) / float64(len(want.Data))
		}
		return share
	}
	for _, config := range []KPCAConfig{{}, {Landmarks: 200}, {Kernel: KernelExponential}, {Kernel: KernelPolynomial, Monitor: true}} {
		config.Components, config.Reconstruct = 4, true
		stored, _ := mustFitKPCA(t, noisy.slice(0, 400), config).MarshalBinary()
		m, err := UnmarshalKPCA(stored)
		if err != nil {
			t.Fatal(err)
		}
		got := mustProject(t, m, noisy.slice(400, 500)).Expected
		if share := left(got, clean.slice(400, 499)); !(share < 0.35) || !math.IsNaN(got.Row(99)[5]) {
			t.Errorf("%+v leaves %.2f of the noise, and %v for a row with a gap", config, share, got.Row(99)[5])
		}
	}
	all := mustFitKPCA(t, noisy.slice(0, 400), KPCAConfig{Kernel: KernelLinear, Components: 12, Reconstruct: true})
	agreeWithin(t, "PCA with all components", mustProject(t, all, clean).Expected.Data, clean.Data, 1e-9)
}

func TestAConstantFeaturesUnitsDoNotMatterToALiveLWLR(t *testing.T) {
	answers := func(config LWLRConfig, unit, origin float64, batch int) (values []float64) {
		s := uniformSamples(1, 420, 2)
		for i := range s.X.Rows {
			if i < 100 {
				s.X.Row(i)[1] = 0
			}
			s.Y[i], s.X.Row(i)[1] = s.X.Row(i)[0]+3*s.X.Row(i)[1], origin+unit*s.X.Row(i)[1]
		}
		m, err := FitLWLR(t.Context(), s.slice(0, 100), config)
		for from := 100; from <= 400 && err == nil; from += batch {
			var p *Predictions
			if p, err = m.Predict(t.Context(), s.X.slice(400, 420), Outputs{}); err == nil && (from == 100 || from == 400) {
				values = append(values, p.Value...)
			}
			if m, err = m.Add(t.Context(), s.slice(from, min(from+batch, 400))); err == nil && batch == 100 {
				stored, _ := m.MarshalBinary()
				m, err = UnmarshalLWLR(stored)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		agreeWithin(t, "the plane", values[20:], s.Y[400:], 0.25)
		return values
	}
	for _, config := range []LWLRConfig{{Bandwidth: 0.3, Degree: Constant}, {Neighbors: 30, Ridge: 0.01}, {Neighbors: 30, Window: 150, Clamp: true}} {
		want := answers(config, 1, 0, 300)
		agreeWithin(t, "small units", answers(config, 1e-4, 0.02, 10), want, 1e-8)
		agreeWithin(t, "large units", answers(config, 1e4, 273, 100), want, 1e-8)
	}
}
