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

var nearest = Config{
	Grid:        Grid{Kernels: []numerics.Kernel{None}},
	Classifiers: []classify.Config{{Kind: classify.KNN, Neighbors: 1}}, Folds: 5, Repeats: 2,
}

func TestCopiesStayOnOneSideOfOuterAndInnerSplits(t *testing.T) {
	x, labels := wideRows(1, 0)
	rng := rand.New(rand.NewPCG(1, 1))
	var source []int
	for range 200 {
		source = append(source, rng.IntN(x.Rows))
	}
	x, labels = take(x, source, x.Cols), slices.Repeat(labels, 4)[:200] // copies differ in their labels too
	g := groupCopies(x, feedback.Discard)
	for _, outer := range g.stratify(rng, upTo(x.Rows), labels, 5) {
		if !slices.Equal(slices.Sorted(slices.Values(slices.Concat(outer.train, outer.test))), upTo(x.Rows)) {
			t.Fatal("a split loses or repeats rows")
		}
		for _, s := range append(g.stratify(rng, outer.train, labels, 5), outer) {
			for _, row := range s.test {
				if slices.ContainsFunc(s.train, func(other int) bool { return source[other] == source[row] }) {
					t.Fatalf("row %d has a copy among the training rows", row)
				}
			}
		}
	}
}

func TestFoldsWithoutCopiesAreThePlainOnes(t *testing.T) {
	x, labels := wideRows(1, 0)
	got := groupCopies(x, feedback.Discard).stratify(rand.New(rand.NewPCG(1, 0)), upTo(x.Rows), labels, 5)
	if !reflect.DeepEqual(got, stratify(rand.New(rand.NewPCG(1, 0)), upTo(x.Rows), labels, 5)) {
		t.Error("the folds differ")
	}
}

func TestCopiedNoiseIsAtChance(t *testing.T) {
	x, labels := wideRows(1, 0)
	results, err := Run(t.Context(), take(x, slices.Repeat(upTo(x.Rows), 4), 10), slices.Repeat(labels, 4), nearest, feedback.Discard)
	// Chance is 1/3, with a standard error of 0.06.
	if err != nil || results[0].Accuracy > 0.5 {
		t.Errorf("%+v, %v", results, err)
	}
	_, err = Run(t.Context(), take(x, slices.Repeat(upTo(6), 10), 10), labels, nearest, feedback.Discard)
	if err == nil || !strings.Contains(err.Error(), "10 distinct rows, and got 6") {
		t.Errorf("six distinct rows: %v", err)
	}
}

func TestRowsThatAreEqualByChanceAreNoCopies(t *testing.T) {
	// The parity of four flags can be learned only from the very same flags.
	rng, x, labels := rand.New(rand.NewPCG(1, 1)), numerics.Matrix{Rows: 300, Cols: 4}, make([]int, 300)
	for i := range x.Rows * x.Cols {
		flag := rng.IntN(2)
		x.Data, labels[i/4] = append(x.Data, float64(flag)), labels[i/4]^flag
	}
	if results, err := Run(t.Context(), x, labels, nearest, feedback.Discard); err != nil || results[0].Accuracy != 1 {
		t.Errorf("%+v, %v", results, err)
	}
}
