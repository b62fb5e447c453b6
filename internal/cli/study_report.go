package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/kernflow/kernflow/internal/study"
)

type studyReport struct {
	Protocol string         `json:"protocol"`
	Folds    int            `json:"folds"`
	Repeats  int            `json:"repeats"`
	Seed     uint64         `json:"seed"`
	Rows     int            `json:"rows"`
	Features int            `json:"feature_count"`
	Classes  map[string]int `json:"class_sizes"`
	Results  []study.Result `json:"results"`
	Notes    []string       `json:"notes"`
	// Command fits the best model that has a kernel.
	Command string `json:"command,omitempty"`
}

func kernelWords(r study.Result) []string {
	words := appendSet(appendSet(appendSet(appendSet(nil, "--components", r.Components), "--gamma", r.Gamma), "--power", r.Power), "--degree", r.Degree)
	if r.Coef0 != nil {
		words = append(words, "--coef0", fmt.Sprint(*r.Coef0))
	}
	return words
}

func (c *studyCmd) conclude(report *studyReport) {
	report.Notes = []string{"Scaling, KPCA and every choice were learned inside the training folds. The settings shown are the best on all rows."}
	if c.Protocol == "paper" {
		report.Notes = []string{"These figures are optimistic: KPCA saw the test rows, and each line is its best grid point. New rows can fare far worse."}
	}
	var best, unreduced study.Result
	for _, r := range report.Results {
		if r.Kernel == study.None && r.Accuracy > unreduced.Accuracy {
			unreduced = r
		} else if r.Kernel != study.None && (r.Accuracy > best.Accuracy || best.Kernel == "") {
			best = r
		}
	}
	if best.Kernel == "" {
		return
	}
	if unreduced.Accuracy > best.Accuracy {
		report.Notes = append(report.Notes, fmt.Sprintf("No kernel beats %s on all variables.", unreduced.Classifier))
	}
	words := append([]string{"kernflow", "fit", "kpca"}, c.words()...)
	words = append(append(words, "--label", c.Label, "--kernel", string(best.Kernel)), kernelWords(best)...)
	report.Command = shellquote.Join(append(append(words, c.wordsFor(best.Classifier)...), "--out", "best.kfm")...)
}

func (r *studyReport) print(w io.Writer) error {
	g, largest := newGrid(w), 0
	for _, size := range r.Classes {
		largest = max(largest, size)
	}
	g.row(fmt.Sprintf("%s of %s in %d classes (the largest is %.1f%%); %d x %d folds, protocol %s",
		plural(r.Rows, "row"), plural(r.Features, "feature"), len(r.Classes), 100*float64(largest)/float64(r.Rows), r.Repeats, r.Folds, r.Protocol))
	g.row()
	g.row("KERNEL", "CLASSIFIER", "ACCURACY", "SD", "SETTINGS")
	for _, result := range r.Results {
		g.row(result.Kernel, result.Classifier, fmt.Sprintf("%.1f%%", 100*result.Accuracy), fmt.Sprintf("%.1f", 100*result.AccuracySD), strings.Join(kernelWords(result), " "))
	}
	g.row()
	for _, note := range r.Notes {
		g.row(note)
	}
	if r.Command != "" {
		g.row("To fit the best model with a kernel:")
		g.row(r.Command)
	}
	return g.Flush()
}
