package cli

import (
	"fmt"
	"slices"

	"github.com/kernflow/kernflow/internal/classify"
)

// classifierFlags are the classifiers' own settings.
type classifierFlags struct {
	SVMKernel string   `name:"svm-kernel" enum:",rbf,linear" default:"" group:"Classifying" placeholder:"rbf|linear" help:"The SVM's kernel (default rbf)."`
	SVMC      *float64 `name:"svm-c" group:"Classifying" placeholder:"C" help:"The SVM's cost of a row inside the margin (default 1)."`
	SVMGamma  *float64 `name:"svm-gamma" group:"Classifying" placeholder:"G" help:"Scale of the SVM's rbf kernel (default 1/inputs)."`
	Neighbors *int     `group:"Classifying" placeholder:"K" help:"Neighbours that vote in KNN (default 5)."`
}

func (f *classifierFlags) checkFor(kinds ...string) error {
	switch {
	case (f.SVMKernel != "" || f.SVMC != nil || f.SVMGamma != nil) && !slices.Contains(kinds, classify.SVM):
		return usagef("--svm-kernel, --svm-c and --svm-gamma need --classifier svm")
	case f.Neighbors != nil && !slices.Contains(kinds, classify.KNN):
		return usagef("--neighbors needs --classifier knn")
	case f.SVMGamma != nil && f.SVMKernel == "linear":
		return usagef("the linear SVM would ignore --svm-gamma; drop one of the two")
	case f.SVMC != nil && !(*f.SVMC > 0 && *f.SVMC <= 1e12):
		return usagef("--svm-c is %v; it must be above 0 and at most 1e12", *f.SVMC)
	case f.SVMGamma != nil && !positive(*f.SVMGamma):
		return usagef("--svm-gamma is %v; it must be above 0", *f.SVMGamma)
	case f.Neighbors != nil && *f.Neighbors < 1:
		return usagef("--neighbors is %d; it must be at least 1", *f.Neighbors)
	}
	return nil
}

func (f *classifierFlags) configFor(kind string) classify.Config {
	switch kind {
	case classify.SVM:
		return classify.Config{Kind: kind, Linear: f.SVMKernel == "linear", C: valueOf(f.SVMC), Gamma: valueOf(f.SVMGamma)}
	case classify.KNN:
		return classify.Config{Kind: kind, Neighbors: valueOf(f.Neighbors)}
	}
	return classify.Config{Kind: kind}
}

// wordsFor spells the flags that ask for a classifier with these settings.
func (f *classifierFlags) wordsFor(kind string) []string {
	c, words := f.configFor(kind), []string{"--classifier", kind}
	if c.Linear {
		words = append(words, "--svm-kernel", "linear")
	}
	return appendSet(appendSet(appendSet(words, "--svm-c", c.C), "--svm-gamma", c.Gamma), "--neighbors", c.Neighbors)
}

// appendSet adds a flag unless its value is 0.
func appendSet[T int | float64](words []string, flag string, value T) []string {
	if value == 0 {
		return words
	}
	return append(words, flag, fmt.Sprintf("%.6g", float64(value)))
}
