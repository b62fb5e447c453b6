package numerics

import (
	"encoding/csv"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func regressionTable(t *testing.T, name string, separator rune) [][]string {
	t.Helper()
	folder := os.Getenv("KERNFLOW_DATASETS")
	if folder == "" {
		t.Skip("set KERNFLOW_DATASETS to the folder of data sets")
	}
	data, err := os.ReadFile(filepath.Join(folder, "regression", name))
	if err != nil {
		t.Fatal(err)
	}
	reader := csv.NewReader(strings.NewReader(string(data)))
	reader.Comma = separator
	rows, err := reader.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func cellNumber(t *testing.T, cell string) float64 {
	t.Helper()
	v, err := strconv.ParseFloat(cell, 64)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestOLSMatchesNIST(t *testing.T) {
	certified, certifiedErrors := map[string][]float64{}, map[string][]float64{}
	for _, row := range regressionTable(t, "nist_certified.csv", ',') {
		if strings.HasPrefix(row[1], "B") {
			certified[row[0]] = append(certified[row[0]], cellNumber(t, row[2]))
			certifiedErrors[row[0]] = append(certifiedErrors[row[0]], cellNumber(t, row[3]))
		}
	}
	for name, digits := range map[string]float64{
		"norris": 11, "pontius": 11, "longley": 11, "filip": 6, "wampler1": 8, "wampler2": 11, "wampler3": 8, "wampler4": 7, "wampler5": 5,
	} {
		want := certified[name]
		samples := Samples{X: Matrix{Cols: len(want) - 1}}
		for _, row := range regressionTable(t, "nist_"+name+".csv", ',')[1:] {
			samples.Y, samples.X.Rows = append(samples.Y, cellNumber(t, row[0])), samples.X.Rows+1
			for j := 1; j < len(want); j++ {
				if len(row) == 2 {
					samples.X.Data = append(samples.X.Data, math.Pow(cellNumber(t, row[1]), float64(j)))
				} else {
					samples.X.Data = append(samples.X.Data, cellNumber(t, row[j]))
				}
			}
		}
		t.Run(name, func(t *testing.T) {
			underEveryVecSet(t, func(t *testing.T) {
				for _, scale := range []Scale{ScaleZ, ScaleNone} {
					m, worst := mustFitOLS(t, samples, OLSConfig{Scale: scale}), 0.0
					for j, got := range olsCoefficients(m) {
						worst = max(worst, math.Abs(got/want[j]-1))
					}
					for j, got := range m.Summary().StdErrors {
						// Two sets are fitted exactly, and their certified errors are 0.
						if exact := certifiedErrors[name][j]; !(math.Abs(got-exact) <= 1e-6*exact || exact == 0 && got < 1e-8) {
							t.Errorf("the standard error of B%d is %v, want %v", j, got, exact)
						}
					}
					t.Logf("scale %s: %.1f digits", scale, -math.Log10(worst))
					if status := mustPredictOLS(t, m, samples.X).Status[0]; status != OK || !(-math.Log10(worst) >= digits) {
						t.Errorf("status %v; want ok and %v digits", status, digits)
					}
				}
			})
		})
	}
}

func TestOLSMatchesTheTutorial(t *testing.T) {
	samples := Samples{X: Matrix{Cols: 2}} // The first column is constant.
	for _, row := range regressionTable(t, "ex0.txt", '\t') {
		samples.X.Data = append(samples.X.Data, cellNumber(t, row[0]), cellNumber(t, row[1]))
		samples.Y, samples.X.Rows = append(samples.Y, cellNumber(t, row[2])), samples.X.Rows+1
	}
	agreeWithin(t, "coefficients", olsCoefficients(mustFitOLS(t, samples, OLSConfig{})), []float64{3.00774324, 0, 1.69532264}, 2e-9)
}
