// Package study compares kernels and classifiers by cross-validation.
package study

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/model/classify"
	"github.com/kernflow/kernflow/numerics"
)

// maxRows bounds a study, in which every core holds a few matrices of all pairs of rows.
const maxRows = 5000

// Config says what to compare, and how.
type Config struct {
	Grid
	Classifiers []classify.Config
	Scale       numerics.Scale
	// Paper reduces all rows before they are split, and reports the best grid point.
	// Otherwise everything is learned and chosen inside the training folds.
	Paper          bool
	Folds, Repeats int
	Seed           uint64
}

type study struct {
	Config
	x       numerics.Matrix
	labels  []int
	classes int

	settings []kernelSetting
	// whole is the sweep of all rows, and reduced their scores under each setting, which have no columns where it fails.
	whole   *numerics.KPCASweep
	reduced []numerics.Matrix
}

// Run returns a result for each kernel and classifier, apart from kernels that fail under every setting.
func Run(ctx context.Context, x numerics.Matrix, labels []int, config Config, to feedback.Reporter) ([]Result, error) {
	bar := to.Progress("folds")
	defer bar.Finish()
	// Two rounds of halving must leave 2 rows to fit on.
	least := max(2*config.Folds, 8)
	if x.Rows < least || x.Rows > maxRows {
		return nil, fmt.Errorf("a study in %d folds takes from %d to %d labelled rows, and got %d", config.Folds, least, maxRows, x.Rows)
	}
	copies := groupCopies(x, to)
	if distinct := len(copies.firsts(upTo(x.Rows))); distinct < least {
		return nil, fmt.Errorf("a study in %d folds takes at least %d distinct rows, and got %d; the other rows are copies", config.Folds, least, distinct)
	}
	s := &study{Config: config, x: x, labels: labels, classes: slices.Max(labels) + 1}
	s.Grid = s.withDefaults()
	s.Counts = slices.Compact(slices.Sorted(slices.Values(s.Counts)))
	for _, kernel := range s.Kernels {
		s.settings = append(s.settings, s.Grid.settings(kernel)...)
	}
	if err := s.reduceAll(ctx, to); err != nil {
		return nil, err
	}
	outers, trials := s.trials(copies)
	var reporting sync.Mutex
	done, tallies, failures := 0, make([][]tally, len(trials)), make([]error, len(trials))
	stopped := parallel.For(ctx, len(trials), 1, func(i, _ int) {
		tallies[i], failures[i] = s.evaluate(ctx, trials[i])
		reporting.Lock()
		defer reporting.Unlock()
		done++
		bar.Set(int64(done), int64(len(trials)))
	})
	if err := cmp.Or(cmp.Or(failures...), stopped); err != nil {
		return nil, err
	}
	hits := make([][]tally, len(outers))
	for i, t := range trials {
		for k, owner := range t.owners {
			hits[owner] = append(hits[owner], tallies[i][k])
		}
	}
	return s.results(outers, hits)
}

func (s *study) reduceAll(ctx context.Context, to feedback.Reporter) (err error) {
	if s.whole, err = numerics.NewKPCASweep(ctx, s.x, numerics.Matrix{Cols: s.x.Cols}, s.Scale); err != nil {
		return err
	}
	s.reduced = make([]numerics.Matrix, len(s.settings))
	failures := make([]error, len(s.settings))
	err = parallel.For(ctx, len(s.settings), 1, func(i, _ int) {
		s.reduced[i], _, failures[i] = s.scores(ctx, s.whole, s.settings[i])
	})
	for i, why := range failures {
		if kernel := s.settings[i].config.Kernel; err == nil && why != nil && kernel != None {
			to.Noticef("leaving out a setting of the %s kernel: %v", kernel, why)
		}
	}
	return err
}

func (s *study) scores(ctx context.Context, sweep *numerics.KPCASweep, at kernelSetting) (train, test numerics.Matrix, err error) {
	config, err := at.resolve(sweep, slices.Max(s.Counts))
	if err != nil {
		return train, test, err
	}
	const tolerance = 1e-4 // a classifier needs no more digits
	return sweep.Roughly(tolerance).Scores(ctx, config)
}

// point is a place in the grid: indexes of a setting, a count of components and a classifier.
type point struct{ setting, count, classifier int }

// tally is the outcome of one split.
type tally struct {
	// right counts the test rows that each point gets right.
	right map[point]int
	// failures says, for each setting, why its KPCA failed on the training rows. Its points then get no row right.
	failures []error
}

func (s *study) evaluate(ctx context.Context, rows trial) (hits []tally, err error) {
	train, test := take(s.x, rows.train, s.x.Cols), take(s.x, rows.test, s.x.Cols)
	var sweep *numerics.KPCASweep
	if !s.Paper {
		if sweep, err = numerics.NewKPCASweep(ctx, train, test, s.Scale); err != nil {
			return hits, err
		}
	}
	for range rows.owners {
		hits = append(hits, tally{right: map[point]int{}, failures: make([]error, len(s.settings))})
	}
	for i, at := range s.settings {
		if at.config.Kernel == None {
			if !rows.inner { // without KPCA there is no setting to choose
				err = s.classify(ctx, hits, point{setting: i}, rows, train, test)
			}
		} else if all := s.reduced[i]; s.Paper && all.Cols > 0 {
			err = s.tryCounts(ctx, hits, i, rows, take(all, rows.train, all.Cols), take(all, rows.test, all.Cols))
		} else if all.Cols > 0 {
			trainScores, testScores, failure := s.scores(ctx, sweep, at)
			hits[0].failures[i] = failure
			err = s.tryCounts(ctx, hits, i, rows, trainScores, testScores)
		}
		if err != nil {
			return hits, err
		}
	}
	return hits, nil
}

func (s *study) tryCounts(ctx context.Context, hits []tally, setting int, rows trial, train, test numerics.Matrix) error {
	for i, count := range s.Counts {
		count = min(count, train.Cols)
		if count == 0 {
			break
		}
		if err := s.classify(ctx, hits, point{setting: setting, count: i}, rows, take(train, nil, count), take(test, nil, count)); err != nil {
			return err
		}
	}
	return nil
}

func (s *study) classify(ctx context.Context, hits []tally, at point, rows trial, train, test numerics.Matrix) error {
	labels := make([]int, len(rows.train))
	for i, row := range rows.train {
		labels[i] = s.labels[row]
	}
	for c, classifier := range s.Classifiers {
		m, err := classify.Fit(ctx, train, labels, s.classes, classifier)
		if err != nil {
			return err
		}
		predicted, err := m.Predict(ctx, test)
		if err != nil {
			return err
		}
		i := 0
		for k, end := range rows.ends {
			right := 0
			for ; i < end; i++ {
				if predicted[i] == s.labels[rows.test[i]] {
					right++
				}
			}
			hits[k].right[point{at.setting, at.count, c}] = right
		}
	}
	return nil
}

// Check finds the settings that are wrong whatever the samples.
func (c Config) Check() error {
	switch {
	case c.Folds < 2 || c.Folds > 50 || c.Repeats < 1 || c.Repeats > 1000:
		return setting.Invalidf("{folds} must be from 2 to 50, and {repeats} from 1 to 1,000")
	case len(c.Classifiers) == 0:
		return setting.Invalidf("{classifier} is empty; name svm, knn or nb")
	}
	var errs []error
	for _, classifier := range c.Classifiers {
		errs = append(errs, classifier.Check())
	}
	for _, gamma := range c.Gammas {
		errs = append(errs, c.checkValue(numerics.KPCAConfig{Gamma: gamma.Value}))
	}
	for _, power := range c.Powers {
		errs = append(errs, c.checkValue(numerics.KPCAConfig{Power: power}))
	}
	for _, coef0 := range c.Coef0s {
		errs = append(errs, c.checkValue(numerics.KPCAConfig{Coef0: &coef0}))
	}
	for _, degree := range c.Degrees {
		errs = append(errs, c.checkValue(numerics.KPCAConfig{Degree: degree}))
	}
	for _, count := range c.Counts {
		errs = append(errs, c.checkValue(numerics.KPCAConfig{Components: count}))
	}
	return cmp.Or(errs...)
}

// checkValue accepts a value of the grid if one of its kernels does.
func (g Grid) checkValue(value numerics.KPCAConfig) error {
	var first error
	for _, kernel := range g.withDefaults().Kernels {
		if kernel == None {
			continue
		}
		value.Kernel = kernel
		err := value.Check()
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return cmp.Or(first, setting.Invalidf("the kernel none would ignore {components} and the other settings of kernels; drop them, or add a kernel"))
}

// split lists the rows to learn from and those to test on.
type split struct{ train, test []int }

// stratify deals the shuffled rows out class by class, so that folds differ by at most one in size and in each class.
func stratify(rng *rand.Rand, rows, labels []int, folds int) []split {
	rows = slices.Clone(rows)
	rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	slices.SortStableFunc(rows, func(a, b int) int { return labels[a] - labels[b] })
	splits := make([]split, folds)
	for i, row := range rows {
		for fold := range splits {
			s := &splits[fold]
			if i%folds == fold {
				s.test = append(s.test, row)
			} else {
				s.train = append(s.train, row)
			}
		}
	}
	return splits
}

// take copies the first columns of some rows, or with nil of all.
func take(x numerics.Matrix, rows []int, columns int) numerics.Matrix {
	if rows == nil {
		rows = upTo(x.Rows)
	}
	taken := numerics.Matrix{Rows: len(rows), Cols: columns, Data: make([]float64, len(rows)*columns)}
	for i, row := range rows {
		copy(taken.Row(i), x.Row(row))
	}
	return taken
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
