package input

import (
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table"
)

// ReadHistory returns all readings, and the labels if their source has a Path. It completes the features of the spec.
func (s Source) ReadHistory(ctx context.Context, labels Source, spec *model.Spec, join *series.Config, to feedback.Reporter) (_, _ *codec.Batch, err error) {
	if labels.Path != "" && join.Time == "" {
		return nil, nil, errLabelsNeedTime
	}
	s, remove, err := s.Rereadable(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer remove()
	if err := s.openHistory(ctx, spec, join, labels.Path == "", to); err != nil {
		return nil, nil, err
	}
	c := Readings{Config: spec.WithColumns(*join), Keep: model.KeepNone, Label: spec.Label}
	if spec.Explain && join.Time == "" && s.Has(ctx, model.IDColumn) {
		c.Label = model.IDColumn
	}
	if spec.Target != "" && labels.Path == "" {
		c.Labels = Required
	}
	r, err := s.Open(ctx, to)
	if err != nil {
		return nil, nil, ReadError{err}
	}
	defer r.Close()
	if _, err := c.Select(r, to); err != nil {
		return nil, nil, ReadError{err}
	}
	readings, err := c.Read(ctx, r)
	if err == nil {
		numbers := slices.DeleteFunc(slices.Concat(spec.SampleColumns(), c.Inputs(), []string{c.Time}, c.Tags), func(name string) bool { return slices.Contains(c.LevelInputs(), name) })
		spec.Rules = spec.Rules.With(notations(r, numbers))
		join.Notation, err = c.MeasureNotation(readings)
	}
	if err != nil {
		return nil, nil, err
	}
	known, err := labels.ReadLabels(ctx, spec.WithColumns(*join), to)
	if err == nil && known != nil && spec.OtherTargets != nil {
		known, err = spec.WithColumns(*join).WithoutGaps(known)
	}
	return readings, known, err
}

var errLabelsNeedTime = setting.Invalidf("{labels} needs a model with {time}, by which each label finds its row")

// openHistory chooses the features, and notes what kind of time the table has. ownLabels says that it has the target.
func (s Source) openHistory(ctx context.Context, spec *model.Spec, join *series.Config, ownLabels bool, to feedback.Reporter) error {
	r, err := s.Open(ctx, feedback.Discard)
	if err != nil {
		return ReadError{err}
	}
	defer r.Close()
	if join.Time != "" {
		given := join.Time
		if join.Time, join.TimeOfDay, err = dateAndClock(r, given); err != nil {
			return ReadError{err}
		} else if join.TimeOfDay != "" {
			spec.Features = slices.DeleteFunc(slices.Clone(spec.Features), func(name string) bool { return name == join.TimeOfDay || name == join.Time && name != given })
			to.Noticef("%s: each time is the date in %q with the time of day in %q", r.Name(), join.Time, join.TimeOfDay)
		}
		if err := s.judgeQualities(ctx, r, spec, join, to); err != nil {
			return ReadError{err}
		}
		if join.Elapsed, err = isElapsed(ctx, r, join.Time); err != nil {
			return ReadError{err}
		}
	}
	if isLong(r, join.Settings) {
		if !has(r, spec.By) {
			join.ByTag = spec.By
		}
		return s.chooseTags(ctx, spec, join.Tags)
	} else if join.Tags != nil && len(spec.Features) == 0 && (has(r, join.Tags[0]) || has(r, join.Tags[1])) {
		_, err := Fields(r, join.Tags, nil)
		return ReadError{err}
	}
	// A wide table's features are chosen by the same rules as for plain samples.
	own := *spec
	own.Series = join
	if !ownLabels {
		for _, name := range []*string{&own.Target, &own.Weight} {
			if !has(r, *name) {
				*name = ""
			}
		}
	}
	if err := chooseFeatures(r, &own); err != nil {
		return ReadError{err}
	}
	own.Series, own.Target, own.Weight = nil, spec.Target, spec.Weight
	*spec = own
	return nil
}

// isElapsed reports whether times are plain numbers of seconds, and so are to be written as such.
func isElapsed(ctx context.Context, r *table.Reader, name string) (bool, error) {
	i, err := r.Find(name)
	if err != nil || !r.Columns()[i].Numeric {
		return false, err
	}
	r.Select([]table.Field{{Column: i, Name: name, Number: true}})
	first, err := r.Next(ctx, 100)
	if errors.Is(err, io.EOF) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return !slices.ContainsFunc(column.Floats(first, name), func(t float64) bool { return t >= series.MostSeconds }), nil
}

// chooseTags is chooseFeatures for a long table. Unless features are named, it takes each tag that is mostly numbers.
func (s Source) chooseTags(ctx context.Context, spec *model.Spec, columns []string) error {
	auto, named := isAuto(spec), len(spec.Features) > 0
	spec.Features, spec.Categories = slices.Clone(spec.Features), slices.DeleteFunc(slices.Clone(spec.Categories), func(name string) bool { return name == model.AutoCategories })
	if slices.Contains(spec.Features, spec.Target) {
		return setting.Invalidf("tag %q is in {features}, and {target} names it already; use it once", spec.Target)
	}
	if slices.Contains(slices.Concat(spec.Features, spec.Categories), spec.By) {
		return setting.Invalidf("tag %q is a feature, and {by} names it already; use it once", spec.By)
	}
	if !named || auto {
		numeric, err := s.surveyTags(ctx, columns)
		if err != nil {
			return ReadError{err}
		}
		for _, tag := range slices.Sorted(maps.Keys(numeric)) {
			switch {
			case tag == "" || tag == spec.Target || tag == spec.By || slices.Contains(spec.OtherTargets, tag) || slices.Contains(spec.Categories, tag) || slices.Contains(spec.Near, tag):
			case numeric[tag] && !named:
				if spec.Features = append(spec.Features, tag); spec.Alarms { // it may prove to be a total
					spec.Guessed = append(spec.Guessed, tag)
				}
			case !numeric[tag] && auto:
				spec.Categories = append(spec.Categories, tag)
			case !numeric[tag]:
				spec.LeaveOut(tag, model.Text)
			}
		}
	}
	for _, tag := range slices.Concat(spec.Categories, slices.Sorted(maps.Keys(spec.Periodic))) {
		if !slices.Contains(spec.Features, tag) {
			spec.Features = append(spec.Features, tag)
		}
	}
	spec.Resolved = true
	if len(spec.Features) == 0 {
		return ReadError{setting.Errorf("%s has no tag with numbers to use as a feature; check the order in {tags}, which is names and then values", s.Name())}
	} else if len(column.NameSet(spec.Features)) < len(spec.Features) {
		return setting.Invalidf("{features} names a tag twice")
	}
	return nil
}

// surveyTags says of each tag whether most of its values are numbers.
func (s Source) surveyTags(ctx context.Context, columns []string) (map[string]bool, error) {
	r, err := s.Open(ctx, feedback.Discard)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	selected, balance := &selection{r: r}, map[string]int{}
	selected.addLong(series.Config{Settings: series.Settings{Tags: columns}}, nil)
	selected.fields[1].Reading = true
	r.Select(selected.fields)
	err = EachBatch(ctx, r, 1<<16, func(b *codec.Batch) error {
		numbers, tags := column.Number(b.Columns()[0], series.TagAt)
		counts := make([]int, len(tags))
		for i, value := range column.Floats(b, columns[1]) {
			if math.IsNaN(value) {
				counts[numbers[i]]--
			} else if value != series.Outage {
				counts[numbers[i]]++
			}
		}
		for number, tag := range tags {
			balance[tag] += counts[number]
		}
		return nil
	})
	numeric := map[string]bool{}
	for tag, count := range balance {
		numeric[tag] = count > 0
	}
	return numeric, err
}
