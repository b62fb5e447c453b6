package numerics

import (
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// plantRows has a flow, a pressure and a level that follow one load, a temperature by itself, and a last sensor that own sets.
func plantRows(seed uint64, rows int, own func(i int, row []float64, rng *rand.Rand)) Matrix {
	rng, x := rand.New(rand.NewPCG(seed, 33)), newMatrix(rows, 5)
	for i := range rows {
		load := rng.NormFloat64()
		copy(x.Row(i), []float64{50 + 3*load + 0.5*rng.NormFloat64(), 3 + 0.2*load + 0.03*rng.NormFloat64(), 40 + load + 0.3*rng.NormFloat64(), 80 + rng.NormFloat64(), 10 + rng.NormFloat64()})
		if own != nil {
			own(i, x.Row(i), rng)
		}
	}
	return x
}

// overLimits is the share of rows in which a running mean is over its limit.
func overLimits(t *testing.T, m *Monitor, rows Matrix) (share float64) {
	e, limits := mustExamine(t, m, rows), m.Limits()
	means := limits.Mean
	for i := range rows.Rows {
		for k, v := range []float64{e.T2[i], e.SPE[i]} {
			means[k] = 0.8*min(means[k], 5*limits.Smoothed[k]) + 0.2*v
		}
		if means[0] > limits.Smoothed[0] || means[1] > limits.Smoothed[1] {
			share += 1 / float64(rows.Rows)
		}
	}
	return share
}

func TestStopsAndDropoutsAreLeftOutOfTheLimits(t *testing.T) {
	for name, c := range map[string]struct {
		rows  int
		spoil func(at int, row []float64, rng *rand.Rand)
	}{
		"all at zero": {12, func(_ int, row []float64, _ *rand.Rand) { clear(row) }},
		"a long stop": {90, func(_ int, row []float64, rng *rand.Rand) {
			copy(row, []float64{0.1 * rng.Float64(), 0.01 * rng.Float64(), 5 + rng.Float64(), 25 + rng.Float64()})
		}},
		"a trip": {30, func(at int, row []float64, _ *rand.Rand) {
			dip := math.Sin(math.Pi * float64(at+1) / 31)
			row[0], row[1], row[3] = row[0]*(1-dip), row[1]*(1-dip), row[3]-30*dip
		}},
		"one at zero":  {40, func(_ int, row []float64, _ *rand.Rand) { row[3] = 0 }},
		"a code":       {8, func(_ int, row []float64, _ *rand.Rand) { row[3] = -32768 }},
		"a held value": {50, func(_ int, row []float64, _ *rand.Rand) { row[0] = 51 }},
		"within range": {25, func(_ int, row []float64, _ *rand.Rand) { row[0] += 9 }},
	} {
		for seed, from := range []int{0, 200, 500 - c.rows} {
			spoiled := plantRows(uint64(seed), 500, func(i int, row []float64, rng *rand.Rand) {
				if i >= from && i < from+c.rows {
					c.spoil(i-from, row, rng)
				}
			})
			x, config, fresh := spoiled, MonitorConfig{}, plantRows(9, 200, nil)
			if seed == 2 {
				x, config.Calibration = plantRows(8, 300, nil), &spoiled
			}
			m, found := mustFitMonitor(t, x, config)
			normal, hot, leak := overLimits(t, m, fresh), overLimits(t, m, shifted(fresh, 3, 5)), overLimits(t, m, shifted(fresh, 0, 4))
			named := slices.ContainsFunc(slices.Concat(found.Stops, found.Dropouts), func(r Reading) bool {
				return r.Calibration == (seed == 2) && r.Row >= from-3 && r.Row+r.Rows <= from+c.rows+3 && 2*r.Rows > c.rows
			})
			if normal > 0.03 || hot < 0.9 || leak < 0.9 || !named {
				t.Errorf("%s from row %d: %.2f of normal rows and %.2f and %.2f of faulty ones are over the limits; found %+v", name, from, normal, hot, leak, found)
			}
		}
	}
}

func TestTooLongAStopIsRefused(t *testing.T) {
	x := plantRows(1, 500, func(i int, row []float64, _ *rand.Rand) {
		if i >= 100 && i < 280 {
			clear(row)
		}
	})
	_, _, err := FitMonitor(t.Context(), x, MonitorConfig{})
	if stop, ok := errors.AsType[*StopError](err); !ok || stop.Row != 100 || stop.Rows != 180 {
		t.Errorf("got %v", err)
	}
}

func TestSoundDataLosesNoRows(t *testing.T) {
	for name, own := range map[string]func(i int, row []float64, rng *rand.Rand){
		"plain":     nil,
		"skewed":    func(_ int, row []float64, rng *rand.Rand) { row[4] = math.Exp(rng.NormFloat64()) },
		"rounded":   func(_ int, row []float64, _ *rand.Rand) { row[4] = math.Round(row[4] / 2) },
		"two loads": func(i int, row []float64, _ *rand.Rand) { row[0] += float64(40 * (i / 150 % 2)) },
		"nights": func(i int, row []float64, _ *rand.Rand) {
			row[0], row[1] = row[0]*float64(min(i/20%3, 1)), row[1]*float64(min(i/20%3, 1))
		},
		"a cycle": func(i int, row []float64, _ *rand.Rand) { row[4] += 5 * math.Sin(float64(i)/15) },
	} {
		x := plantRows(2, 900, own)
		m, found := mustFitMonitor(t, x.slice(0, 500), MonitorConfig{})
		if share := overLimits(t, m, x.slice(500, 900)); found.Stops != nil || found.Dropouts != nil || found.Wandering != nil || share > 0.03 {
			t.Errorf("%s: %.2f of normal rows are over the limits; found %+v", name, share, found)
		}
	}
}

func TestAWanderingSensorAlarmsOnlyWhenItJumps(t *testing.T) {
	const seeds = 6
	for name, step := range map[string]func(rng *rand.Rand) float64{
		"a random walk": func(rng *rand.Rand) float64 { return 0.02 * rng.NormFloat64() },
		"warming up":    func(*rand.Rand) float64 { return 0.001 },
	} {
		var normal, jumped, other float64
		for seed := range uint64(seeds) {
			level := 20.0
			x := plantRows(seed, 1400, func(_ int, row []float64, rng *rand.Rand) {
				level += step(rng)
				row[4] = level + 0.02*rng.NormFloat64()
			})
			m, _ := mustFitMonitor(t, x.slice(0, 400), MonitorConfig{})
			normal += overLimits(t, m, x.slice(400, 1400)) / seeds
			jumped += overLimits(t, m, shifted(x.slice(400, 500), 4, 8)) / seeds
			other += overLimits(t, m, shifted(x.slice(1300, 1400), 3, 5)) / seeds
		}
		if normal > 0.02 || jumped < 0.9 || other < 0.9 {
			t.Errorf("%s: %.3f of normal rows are over the limits, %.2f after a jump, and %.2f with another fault", name, normal, jumped, other)
		}
	}
}

func TestSlowCountersAreNotWatched(t *testing.T) {
	for name, count := range map[string]func(i int) float64{
		"starts":     func(i int) float64 { return float64(212 + i/120) },
		"risen once": func(i int) float64 { return float64(212 + i/300) },
		"a total":    func(i int) float64 { return 2.5 * float64(i/90*(i/90)) },
		"reset":      func(i int) float64 { return float64((i/40 + 20) % 25) },
	} {
		x := plantRows(3, 1200, func(i int, row []float64, _ *rand.Rand) { row[4] = count(i) })
		m, found := mustFitMonitor(t, x.slice(0, 400), MonitorConfig{})
		if share := overLimits(t, m, x.slice(400, 1200)); share > 0.02 || !slices.Equal(found.Counters, []int{4}) {
			t.Errorf("%s: %.2f of normal rows are over the limits; found %+v", name, share, found)
		}
	}
}

func TestAFaultBetweenTwoClustersIsSeen(t *testing.T) {
	for name, c := range map[string]struct {
		value func(i int, noise float64) float64
		fault float64
	}{
		"an angle":        {func(_ int, noise float64) float64 { return math.Mod(360+5*noise, 360) }, 40},
		"an angle beside": {func(_ int, noise float64) float64 { return math.Mod(367+5*noise, 360) }, 300},
		"two speeds":      {func(i int, noise float64) float64 { return 750*float64(1+i/30%2) + 5*noise }, 1100},
	} {
		x := plantRows(4, 900, func(i int, row []float64, rng *rand.Rand) {
			if row[4] = c.value(i, rng.NormFloat64()); i >= 800 {
				row[4] = c.fault + rng.NormFloat64()
			}
		})
		fitted, _ := mustFitMonitor(t, x.slice(0, 500), MonitorConfig{})
		m := restoredMonitor(t, fitted, x)
		blame := mustExamine(t, m, x.slice(899, 900)).Contribution.Data
		if normal, faulty := overLimits(t, m, x.slice(500, 800)), overLimits(t, m, x.slice(800, 900)); normal > 0.02 || faulty < 0.9 || slices.Max(blame) != blame[4] {
			t.Errorf("%s: %.2f of normal rows and %.2f of faulty ones are over the limits, with the blame %v", name, normal, faulty, blame)
		}
	}
}

func TestAPumpThatSeldomRunsIsNormal(t *testing.T) {
	for _, runs := range []int{1, 2, 5, 20} {
		for _, isFlag := range []bool{false, true} {
			pump := func(on func(i int) bool) func(int, []float64, *rand.Rand) {
				return func(i int, row []float64, rng *rand.Rand) {
					if row[4] = 0; on(i) {
						if row[0], row[4] = row[0]+10, 1; !isFlag {
							row[4] = 30 + 0.3*rng.NormFloat64()
						}
					}
				}
			}
			x := plantRows(5, 600, pump(func(i int) bool { return i%200 >= 100 && i%200 < 100+runs && (runs < 20 || i < 200) }))
			fitted, found := mustFitMonitor(t, x, MonitorConfig{})
			m, running, resting := restoredMonitor(t, fitted, x), plantRows(6, 100, pump(func(int) bool { return true })), plantRows(7, 100, pump(func(int) bool { return false }))
			normal, dry, hot := overLimits(t, m, running), overLimits(t, m, shifted(running, 0, -10)), overLimits(t, m, shifted(resting, 3, 5))
			if found.Glitches != nil || found.Stops != nil || found.Dropouts != nil || normal > 0.05 || dry < 0.9 || hot < 0.9 {
				t.Errorf("runs of %d, flag %v: %.2f of its normal rows, %.2f of dry ones and %.2f of hot ones are over the limits; found %+v", runs, isFlag, normal, dry, hot, found)
			}
		}
	}
}

func TestAPumpWithSeveralSensorsHidesNoFaultWhileItRests(t *testing.T) {
	for name, columns := range map[string][2]int{"the flag first": {4, 2}, "the current first": {2, 4}} {
		flag, current := columns[0], columns[1]
		pump := func(runs func(i int) bool) func(int, []float64, *rand.Rand) {
			return func(i int, row []float64, rng *rand.Rand) {
				if row[flag], row[current] = 0, 0; runs(i) {
					row[flag], row[current] = 1, 12+0.1*rng.NormFloat64()
				}
			}
		}
		m, _ := mustFitMonitor(t, plantRows(5, 900, pump(func(i int) bool { return i%300 >= 100 && i%300 < 108 })), MonitorConfig{})
		running, resting := plantRows(6, 200, pump(func(int) bool { return true })), plantRows(7, 200, pump(func(int) bool { return false }))
		// Three sensors vary freely at rest, and a chi-square of three has the mean 3.
		mean := 0.0
		for _, t2 := range mustExamine(t, m, resting).T2 {
			mean += t2 / 200
		}
		normal, hot, dry := overLimits(t, m, running), overLimits(t, m, shifted(resting, 3, 4)), overLimits(t, m, shifted(running, current, -12))
		if math.Abs(mean-3) > 0.6 || normal > 0.05 || hot < 0.9 || dry < 0.9 {
			t.Errorf("%s: T² has the mean %.2f at rest; %.2f of running rows, %.2f of hot ones and %.2f of dry ones are over the limits", name, mean, normal, hot, dry)
		}
	}
}

func restoredMonitor(t *testing.T, m *Monitor, rows Matrix) *Monitor {
	t.Helper()
	stored, err := m.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	restored, err := UnmarshalMonitor(stored)
	if err != nil {
		t.Fatal(err)
	} else if !reflect.DeepEqual(mustExamine(t, restored, rows), mustExamine(t, m, rows)) {
		t.Error("the restored model answers otherwise")
	}
	return restored
}

func TestAKPCAMonitorKeepsEnoughComponentsByDefault(t *testing.T) {
	x, fresh := plantRows(1, 400, nil), plantRows(2, 300, nil)
	for _, config := range []KPCAConfig{{}, {Kernel: KernelLinear}, {Landmarks: 100}, {Kernel: KernelExponential}} {
		config.Monitor = true
		m := mustFitKPCA(t, x, config)
		share := func(rows Matrix) float64 {
			alarms := mustProject(t, m, rows).Alarm
			return float64(len(slices.DeleteFunc(alarms, func(is bool) bool { return !is }))) / float64(rows.Rows)
		}
		if normal, hot, leak := share(fresh), share(shifted(fresh, 3, 6)), share(shifted(fresh, 0, 7)); normal > 0.05 || hot < 0.9 || leak < 0.9 {
			t.Errorf("%+v keeps %d: %.2f of normal rows and %.2f and %.2f of faulty ones raise an alarm", config, m.Components(), normal, hot, leak)
		}
	}
}
