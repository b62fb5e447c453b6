package study

import (
	"context"
	"fmt"
	"slices"

	"github.com/kernflow/kernflow/internal/classify"
	"github.com/kernflow/kernflow/internal/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/words"
	"github.com/kernflow/kernflow/numerics"
)

// Report is the outcome of a study on a table.
type Report struct {
	Protocol string         `json:"protocol"`
	Folds    int            `json:"folds"`
	Repeats  int            `json:"repeats"`
	Seed     uint64         `json:"seed"`
	Rows     int            `json:"rows"`
	Features int            `json:"feature_count"`
	Classes  map[string]int `json:"class_sizes"`
	Results  []Result       `json:"results"`
	Notes    []string       `json:"notes"`
	// Best is the best result that has a kernel, if there is one.
	Best *Result `json:"-"`
}

// Compare runs a study on the labelled samples. label names their column, for messages.
func Compare(ctx context.Context, samples *model.SampleSet, label string, config Config, to feedback.Reporter) (*Report, error) {
	x, labels := samples.Labelled()
	if samples.Dropped > 0 || x.Rows < samples.X.Rows {
		to.Noticef("leaving out %s with a missing feature and %s with no label", words.Plural(samples.Dropped, "row"), words.Plural(samples.X.Rows-x.Rows, "row"))
	}
	names, numbers, err := classify.Number(labels)
	if err != nil {
		return nil, err
	} else if len(names) == len(numbers) {
		return nil, fmt.Errorf("every row has its own label, so none can be predicted; check that %q holds classes", label)
	}
	r := &Report{Folds: config.Folds, Repeats: config.Repeats, Seed: config.Seed, Rows: x.Rows, Features: x.Cols, Classes: map[string]int{}}
	for _, label := range labels {
		r.Classes[label]++
	}
	for _, name := range names {
		if size := r.Classes[name]; size == 1 {
			to.Noticef("class %q has 1 row, which can never be predicted and counts as an error", name)
		} else if size < config.Folds {
			to.Noticef("class %q has %d rows, so some of the %d folds test none of it", name, size, config.Folds)
		}
	}
	if r.Results, err = Run(ctx, x, numbers, config, to); err != nil {
		return nil, err
	}
	reported := map[numerics.Kernel]bool{}
	for _, result := range r.Results {
		if result.FailedFits > 0 && !reported[result.Kernel] {
			reported[result.Kernel] = true
			to.Noticef("%s of the %s kernel failed and scored 0%%: %s", words.Plural(result.FailedFits, "fit"), result.Kernel, result.Failure)
		}
		if result.FailedFolds > 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("The accuracy of %s with %s is too low: its fit failed in %s.", result.Kernel, result.Classifier, words.Plural(result.FailedFolds, "fold")))
		}
	}
	r.conclude(config.Paper)
	return r, nil
}

func (r *Report) conclude(paper bool) {
	note := "Scaling, KPCA and every choice were learned inside the training folds. The settings shown are the best on all rows."
	r.Protocol = "nested"
	if paper {
		r.Protocol, note = "paper", "These figures are optimistic: KPCA saw the test rows, and each line is its best grid point. New rows can fare far worse."
	}
	r.Notes = slices.Insert(r.Notes, 0, note)
	var unreduced Result
	for _, result := range r.Results {
		if result.Kernel == None && result.Accuracy > unreduced.Accuracy {
			unreduced = result
		} else if result.Kernel != None && (r.Best == nil || result.Accuracy > r.Best.Accuracy) {
			r.Best = &result
		}
	}
	if r.Best != nil && unreduced.Accuracy > r.Best.Accuracy {
		r.Notes = append(r.Notes, fmt.Sprintf("No kernel beats %s on all variables.", unreduced.Classifier))
	}
}

// LargestShare is the percentage of rows in the largest class, which is the accuracy of always guessing it.
func (r *Report) LargestShare() (percent float64) {
	for _, size := range r.Classes {
		percent = max(percent, 100*float64(size)/float64(r.Rows))
	}
	return percent
}

// Distinct returns the first of each value, in order.
func Distinct[T comparable](values []T) (first []T) {
	for _, v := range values {
		if !slices.Contains(first, v) {
			first = append(first, v)
		}
	}
	return first
}
