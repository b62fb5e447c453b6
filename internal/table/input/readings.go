package input

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table"
)

// Readings says which columns of a table to give a [series.Joiner].
type Readings struct {
	series.Config
	// Labels says whether the table's own labels are read.
	Labels Need
	// MayLack allows a wide table without some of the features.
	MayLack bool
	// Keep and Results are as in a model, for the columns that pass through if each line is a row. Label is one that must.
	Keep    string
	Results []string
	Label   string
}

// Need says whether something is read, and whether a table must have it.
type Need int

// The needs.
const (
	None Need = iota
	Optional
	Required
)

// isLong reports whether a table has the columns of tags and values.
func isLong(r *table.Reader, c series.Settings) bool {
	return c.Tags != nil && !slices.ContainsFunc(c.Tags, func(name string) bool { return !has(r, name) })
}

func has(r *table.Reader, name string) bool {
	_, err := r.Find(name)
	return err == nil && name != ""
}

// HasLabels reports whether a table may hold labels among its readings.
func HasLabels(r *table.Reader, c series.Config) bool {
	return isLong(r, c.Settings) || slices.ContainsFunc(c.AllTargets(), func(target string) bool { return has(r, target) })
}

// selection gathers a reader's fields, and the first error in finding them.
type selection struct {
	r      *table.Reader
	fields []table.Field
	err    error
}

func (s *selection) add(name string, f table.Field) {
	if s.err == nil && name != "" {
		f.Column, s.err = s.r.Find(name)
		s.fields = slices.DeleteFunc(s.fields, func(other table.Field) bool { return other.Name == f.Name })
		s.fields = append(s.fields, f)
	}
}

// addLong reads the values of the named tags as numbers. The values of other tags may be anything.
func (s *selection) addLong(c series.Config, tags []string) {
	only := &table.Tags{Names: column.NameSet(slices.DeleteFunc(tags, func(tag string) bool { return slices.Contains(c.LevelInputs(), tag) }))}
	only.Column, _ = s.r.Find(c.Tags[0])
	s.add(c.Tags[0], table.Field{Name: c.Tags[0]})
	s.add(c.Tags[1], table.Field{Name: c.Tags[1], Number: true, Only: only})
}

// Select sets a reader's columns.
func (c Readings) Select(r *table.Reader, to feedback.Reporter) (*Queries, error) {
	q, s := &Queries{Reader: r}, &selection{r: r}
	timeAs := c.Time
	date, clock, err := findTime(r, c.Config)
	if err != nil {
		return nil, err
	}
	switch {
	case isLong(r, c.Settings):
		tags := c.Readings()
		if c.Labels != None {
			tags = append(tags, c.AllTargets()...)
		}
		s.addLong(c.Config, tags)
		if len(c.LevelInputs()) > 0 {
			s.add(c.Tags[1], table.Field{Name: series.TextColumn, Level: true})
		}
	case c.ByLine():
		spec := model.Spec{Features: c.Inputs(), Categories: c.LevelInputs(), Keep: c.Keep, By: c.By}
		if q, err = SelectQueries(r, spec, c.Results, to); err != nil {
			return nil, err
		}
		s.fields = q.fields
		s.pass(c.Label)
		if !slices.Contains(c.Inputs(), c.Time) {
			s.pass(date)
			s.pass(clock)
			timeAs = series.TimeColumn
		}
	default:
		c.addWide(s, to)
	}
	if timeAs != c.Time || !c.ByLine() {
		s.add(date, table.Field{Name: timeAs, Number: true})
	}
	if !c.ByLine() {
		s.add(c.By, table.Field{Name: c.By, Level: true})
	}
	if c.Labels != None {
		for _, target := range targetsIn(r, c.AllTargets()) {
			if !isLong(r, c.Settings) {
				s.add(target, table.Field{Name: c.LabelColumnOf(target), Number: true, Alone: c.Targets != nil})
			}
		}
		s.add(c.Weight, table.Field{Name: series.WeightColumn, Number: true, Weight: true})
	}
	s.addStamps(c.Config, date, clock)
	if q.fields, q.resampled = s.fields, !c.ByLine(); c.Keep == model.KeepNone {
		q.Added, _ = c.Condition().Beyond(c.Features, c.Near, []string{c.By, c.ByTag})
	}
	r.Select(s.fields)
	return q, s.err
}

// pass reads a column as it is, under the model's spelling of its name.
func (s *selection) pass(name string) {
	if s.err != nil || name == "" {
		return
	}
	var i int
	i, s.err = s.r.Find(name)
	if at := slices.IndexFunc(s.fields, func(f table.Field) bool { return f.Column == i }); at >= 0 {
		s.fields[at].Name = name
	} else {
		s.add(name, table.Field{Name: name})
	}
}

func (c Readings) addWide(s *selection, to feedback.Reporter) {
	names := c.Readings()
	present := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !has(s.r, name) })
	switch {
	case len(present) == 0 && c.Tags != nil:
		s.err = fmt.Errorf("%s has neither the columns %q and %q, nor one for any tag, such as %q", s.r.Name(), c.Tags[0], c.Tags[1], names[0])
	case c.MayLack && len(present) > 0 && len(present) < len(names):
		to.Noticef("%s has only these of the model's features: %s", s.r.Name(), words.SomeOf(present))
		names = present
	}
	for _, name := range names {
		isCategory := slices.Contains(c.LevelInputs(), name)
		s.add(name, table.Field{Name: name, Number: !isCategory, Level: isCategory})
	}
}

// SelectLabels sets the columns of a table of labels. withInputs also reads the features, if it has them all.
func SelectLabels(r *table.Reader, c series.Config, withInputs bool, to feedback.Reporter) error {
	s := &selection{r: r}
	// A table of labels often comes from another system, and may call its time column something else.
	date, clock, err := findTime(r, c)
	if times := namesWhere(r, func(c table.Column) bool { return c.Time }); c.Time != "" && err == nil && !has(r, date) && len(times) == 1 {
		to.Noticef("%s has no column %q, so the labels' times are those in %q", r.Name(), c.Time, times[0])
		date, clock, err = dateAndClock(r, times[0])
	}
	if err != nil {
		return err
	}
	s.add(date, table.Field{Name: c.Time, Number: true})
	s.add(c.By, table.Field{Name: c.By, Level: true})
	if isLong(r, c.Settings) {
		s.addLong(c, c.AllTargets())
	} else {
		for _, target := range targetsIn(r, c.AllTargets()) {
			s.add(target, table.Field{Name: target, Number: true, Alone: c.Targets != nil})
		}
	}
	s.add(c.Weight, table.Field{Name: c.Weight, Number: true, Weight: true})
	if withInputs && !isLong(r, c.Settings) && !slices.ContainsFunc(c.Readings(), func(name string) bool { return !has(r, name) }) {
		Readings{Config: c}.addWide(s, to)
	}
	s.addStamps(c, date, clock)
	r.Select(s.fields)
	return s.err
}

// ReadLabels returns nil for a source without a Path.
func (s Source) ReadLabels(ctx context.Context, c series.Config, to feedback.Reporter) (*codec.Batch, error) {
	if s.Path == "" {
		return nil, nil
	} else if c.Time == "" {
		return nil, errLabelsNeedTime
	}
	r, err := s.Open(ctx, to)
	if err != nil {
		return nil, ReadError{err}
	}
	defer r.Close()
	if err := SelectLabels(r, c, false, to); err != nil {
		return nil, ReadError{err}
	}
	labels, err := ReadAll(ctx, r)
	if err != nil {
		return nil, err
	}
	if c.Targets == nil { // of several, some may have no labels yet
		err = CheckTags(labels, c, []string{c.Target}, r.Name())
	}
	return labels, cmp.Or(err, checkTimes(labels, true, c, r.Name()))
}

// checkTimes finds early what a Joiner would refuse, so that the error names the file.
func checkTimes(rows *codec.Batch, areLabels bool, c series.Config, file string) error {
	if err := c.CheckTimes(rows.Slice(0, min(rows.Rows(), 1000)), areLabels); err != nil {
		return ReadError{fmt.Errorf("%s: %w", file, err)}
	}
	return nil
}

// ReadAll returns the rest of a table as one batch.
func ReadAll(ctx context.Context, r *table.Reader) (*codec.Batch, error) {
	var batches []*codec.Batch
	if err := EachBatch(ctx, r, 1<<16, func(b *codec.Batch) error {
		batches = append(batches, b)
		return nil
	}); err != nil {
		return nil, err
	}
	return codec.Concat(batches...)
}

// Read returns a whole table, which must have all the features.
func (c Readings) Read(ctx context.Context, r *table.Reader) (*codec.Batch, error) {
	rows, err := ReadAll(ctx, r)
	if err != nil {
		return nil, err
	}
	tags := c.Readings()
	if c.Labels == Required && c.Targets == nil {
		tags = append(tags, c.Target)
	}
	return rows, cmp.Or(CheckTags(rows, c.Config, tags, r.Name()), checkTimes(rows, false, c.Config, r.Name()))
}

// ReadReadings opens a table, and is then Select and Read.
func (s Source) ReadReadings(ctx context.Context, c Readings, to feedback.Reporter) (*codec.Batch, error) {
	r, err := s.Open(ctx, to)
	if err != nil {
		return nil, ReadError{err}
	}
	defer r.Close()
	if _, err := c.Select(r, to); err != nil {
		return nil, ReadError{err}
	}
	return c.Read(ctx, r)
}

// CheckTags fails if a long table has rows, but no reading of one of the wanted tags.
func CheckTags(rows *codec.Batch, c series.Config, wanted []string, file string) error {
	if c.Tags == nil || rows.Rows() == 0 {
		return nil
	}
	cells, long := rows.Column(c.Tags[0])
	if !long {
		return nil
	}
	const fewRows = 1 << 14 // which mostly show every tag
	first, _ := rows.Slice(0, min(fewRows, rows.Rows())).Column(c.Tags[0])
	_, tags := column.Number(first, series.TagAt)
	if slices.ContainsFunc(wanted, func(tag string) bool { return !slices.Contains(tags, tag) }) {
		_, tags = column.Number(cells, series.TagAt)
	}
	for _, tag := range wanted {
		if !slices.Contains(tags, tag) {
			slices.Sort(tags)
			err := fmt.Errorf("%s has no tag %q; its tags are %s", file, tag, words.SomeOf(tags))
			if tag == c.Target {
				err = setting.WithAdvice(err, "if the labels are in another file, give it to {labels}")
			}
			return ReadError{err}
		}
	}
	return nil
}
