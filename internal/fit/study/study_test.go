package study

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model/classify"
	"github.com/kernflow/kernflow/numerics"
)

func TestFoldsAreStratified(t *testing.T) {
	for seed := range uint64(50) {
		rng := rand.New(rand.NewPCG(seed, 1))
		labels, folds := make([]int, 10+rng.IntN(90)), 2+rng.IntN(4)
		for i := range labels {
			labels[i] = rng.IntN(3) * rng.IntN(3)
		}
		var tested []int
		var sizes [5][]int
		for _, s := range stratify(rng, upTo(len(labels)), labels, folds) {
			if !slices.Equal(slices.Sorted(slices.Values(slices.Concat(s.train, s.test))), upTo(len(labels))) {
				t.Fatalf("seed %d: a split loses or repeats rows", seed)
			}
			tested = append(tested, s.test...)
			for class := range sizes {
				sizes[class] = append(sizes[class], len(slices.DeleteFunc(slices.Clone(s.test), func(row int) bool { return labels[row] != class })))
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(tested)), upTo(len(labels))) ||
			slices.ContainsFunc(sizes[:], func(s []int) bool { return slices.Max(s)-slices.Min(s) > 1 }) {
			t.Fatalf("seed %d: the folds hold %v of each class", seed, sizes)
		}
	}
}

// wideRows has three classes that differ in half of many features.
func wideRows(seed uint64, apart float64) (numerics.Matrix, []int) {
	rng := rand.New(rand.NewPCG(seed, 2))
	x, labels := numerics.Matrix{Rows: 60, Cols: 300}, make([]int, 60)
	for i := range labels {
		labels[i] = i % 3
		for j := range x.Cols {
			x.Data = append(x.Data, rng.NormFloat64())
			if j%6 == labels[i] {
				x.Data[len(x.Data)-1] += apart
			}
		}
	}
	return x, labels
}

func mustRun(t *testing.T, x numerics.Matrix, labels []int, paper bool, gammas ...Gamma) Result {
	t.Helper()
	results, err := Run(t.Context(), x, labels, Config{
		Grid:        Grid{Kernels: []numerics.Kernel{numerics.KernelPseudoCauchy}, Gammas: gammas, Counts: []int{2, 3, 5, 10}},
		Classifiers: []classify.Config{{Kind: classify.SVM}}, Paper: paper, Folds: 5, Repeats: 1,
	}, feedback.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return results[0]
}

func TestOnlyNestedIsAtChanceOnLabelsThatMeanNothing(t *testing.T) {
	const sets = 8
	var nested, paper float64
	for seed := range uint64(sets) {
		x, labels := wideRows(seed, 0)
		nested, paper = nested+mustRun(t, x, labels, false).Accuracy/sets, paper+mustRun(t, x, labels, true).Accuracy/sets
	}
	// Chance is 1/3, with a standard error of 0.02.
	if nested < 0.28 || nested > 0.39 || paper < nested+0.02 {
		t.Errorf("nested gives %.3f, and paper %.3f", nested, paper)
	}
}

func TestNestedSeesACollapseThatPaperHides(t *testing.T) {
	x, labels := wideRows(1, 2)
	narrow := Gamma{Value: 3}
	paper, collapsed, tuned := mustRun(t, x, labels, true, narrow), mustRun(t, x, labels, false, narrow), mustRun(t, x, labels, false, narrow, Gamma{1, true})
	if paper.Accuracy < 0.95 || collapsed.Accuracy > 0.8 || tuned.Accuracy < 0.95 || tuned.Gamma > 1 {
		t.Errorf("paper %+v, nested %+v, tuned %+v", paper, collapsed, tuned)
	}
	if again := mustRun(t, x, labels, false, narrow); !reflect.DeepEqual(again, collapsed) {
		t.Errorf("the same seed gave %+v and %+v", collapsed, again)
	}
}

func TestAFitThatFailsOnAFoldIsReported(t *testing.T) {
	// Only row 0 differs, so KPCA finds variance in all rows, but none in training rows that lack it.
	x, labels := numerics.Matrix{Rows: 20, Cols: 1, Data: make([]float64, 20)}, slices.Repeat([]int{0, 1}, 10)
	x.Data[0] = 1
	config := Config{
		Grid:        Grid{Kernels: []numerics.Kernel{None, numerics.KernelLinear}, Counts: []int{1}},
		Classifiers: []classify.Config{{Kind: classify.NaiveBayes}}, Folds: 4, Repeats: 1,
	}
	results, err := Run(t.Context(), x, labels, config, feedback.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if r := results[0]; r.FailedFits != 0 || r.FailedFolds != 0 || r.Failure != "" {
		t.Errorf("without KPCA: %+v", r)
	}
	// The outer split that tests row 0 fails with its 4 inner splits, and so does 1 inner split of each of the other 3.
	if r := results[1]; r.FailedFits != 8 || r.FailedFolds != 1 || !strings.Contains(r.Failure, "no variance") {
		t.Errorf("with a linear kernel: %+v", r)
	}
}
