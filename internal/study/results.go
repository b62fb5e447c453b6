package study

import (
	"cmp"
	"errors"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/numerics"
)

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
