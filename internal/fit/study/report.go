package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/classify"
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

// Result is one kernel with one classifier. Its settings are the best on all rows, and so the ones to fit.
type Result struct {
	Kernel     numerics.Kernel `json:"kernel"`
	Classifier string          `json:"classifier"`
	// Accuracy and AccuracySD are over the test folds of all repeats.
	Accuracy   float64  `json:"accuracy"`
	AccuracySD float64  `json:"accuracy_sd"`
	Components int      `json:"components,omitempty"`
	Gamma      float64  `json:"gamma,omitempty"`
	Power      float64  `json:"power,omitempty"`
	Degree     int      `json:"degree,omitempty"`
	Coef0      *float64 `json:"coef0,omitempty"`
	// FailedFits counts the kernel's fits on training rows that failed, each of which scored 0, and Failure is the
	// first one's error. FailedFolds counts the test folds whose chosen setting was among them, which lowers Accuracy.
	FailedFits  int    `json:"failed_fits,omitempty"`
	FailedFolds int    `json:"failed_folds,omitempty"`
	Failure     string `json:"failure,omitempty"`
}

// results takes, for each outer split, its own tally and then those of its inner splits.
func (s *study) results(outers []split, hits [][]tally) (results []Result, err error) {
	var own []tally
	for _, group := range hits {
		own = append(own, group[0])
	}
	for _, kernel := range s.Kernels {
		for c, classifier := range s.Classifiers {
			candidates := s.candidates(kernel, c)
			if len(candidates) == 0 {
				continue
			}
			r := Result{Kernel: kernel, Classifier: classifier.Kind}
			r.FailedFits, r.Failure = s.failedFits(kernel, slices.Concat(hits...))
			final, accuracies := best(candidates, own), make([]float64, len(outers))
			for i, group := range hits {
				chosen := final
				if !s.Paper {
					chosen = best(candidates, group[1:])
				}
				accuracies[i] = float64(own[i].right[chosen]) / float64(len(outers[i].test))
				if own[i].failures[chosen.setting] != nil {
					r.FailedFolds++
				}
			}
			r.Accuracy, r.AccuracySD = stat.MeanStdDev(accuracies, nil)
			if kernel != None {
				config, err := s.settings[final.setting].resolve(s.whole, min(s.Counts[final.count], s.reduced[final.setting].Cols))
				if err != nil {
					return nil, err
				}
				r.Components, r.Gamma, r.Power, r.Degree, r.Coef0 = config.Components, config.Gamma, config.Power, config.Degree, config.Coef0
			}
			results = append(results, r)
		}
	}
	if len(results) == 0 {
		return nil, errors.New("no kernel finds any variance in the samples under these settings")
	}
	return results, nil
}

// failedFits counts a kernel's failures over all splits, and returns the first one's message.
func (s *study) failedFits(kernel numerics.Kernel, tallies []tally) (count int, first string) {
	for _, t := range tallies {
		for i, err := range t.failures {
			if err != nil && s.settings[i].config.Kernel == kernel {
				count++
				first = cmp.Or(first, err.Error())
			}
		}
	}
	return count, first
}

// candidates come with the fewest components first, as ties go to the earlier.
func (s *study) candidates(kernel numerics.Kernel, classifier int) (points []point) {
	for count := range s.Counts {
		for i, at := range s.settings {
			if at.config.Kernel == kernel && (s.reduced[i].Cols > 0 || kernel == None && count == 0) {
				points = append(points, point{i, count, classifier})
			}
		}
	}
	return points
}

func best(candidates []point, tallies []tally) (winner point) {
	most := -1
	for _, at := range candidates {
		right := 0
		for _, hits := range tallies {
			right += hits.right[at]
		}
		if right > most {
			winner, most = at, right
		}
	}
	return winner
}
