package input

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table"
)

// This file finds the columns that say when a reading was taken, and how good it is.

var (
	clockName = regexp.MustCompile(`(?i)time|hour|clock|zeit|heure|hora|^ora$|tijd|^tid$|hh:?mm|^utc$|时间|時刻`)
	timeWord  = regexp.MustCompile(`(?i)(date[ _]?)?time([ _]?stamp)?|date|zeit|(^|[ ._])ts?$|^ts?[ ._]`)
)

func columnAt(r *table.Reader, name string) (c table.Column) {
	if i, err := r.Find(name); err == nil && name != "" {
		c = r.Columns()[i]
	}
	return c
}

func namesWhere(r *table.Reader, keep func(table.Column) bool) (names []string) {
	for _, c := range r.Columns() {
		if keep(c) {
			names = append(names, c.Name)
		}
	}
	return names
}

// dateAndClock returns the column of times and, if those are only dates, the column of the times of day.
// name is either of them, or both with a comma.
func dateAndClock(r *table.Reader, name string) (date, clock string, err error) {
	if date, clock, both := strings.Cut(name, ","); both && !has(r, name) {
		if date, clock = strings.TrimSpace(date), strings.TrimSpace(clock); columnAt(r, date).Clock {
			date, clock = clock, date
		}
		_, err := Fields(r, []string{date, clock}, nil)
		return date, clock, err
	}
	switch named := columnAt(r, name); {
	case named.Clock:
		dates := namesWhere(r, func(c table.Column) bool { return c.Day })
		if len(dates) != 1 {
			return "", "", setting.Errorf("%s: column %q has only times of day; name the column of dates with it in {time}, as in Date,%s", r.Name(), name, name)
		}
		return dates[0], name, nil
	case named.Day:
		clocks := namesWhere(r, func(c table.Column) bool { return c.Clock && clockName.MatchString(c.Name) })
		if len(clocks) > 1 {
			return "", "", setting.Errorf("%s: the times of day could be in any of %s; name both columns in {time}, as in %s,%s", r.Name(), words.SomeOf(clocks), name, clocks[0])
		} else if len(clocks) == 1 {
			return name, clocks[0], nil
		}
	}
	return name, "", nil
}

// findTime is dateAndClock for a table that may have its time in one column where the history had two, or the reverse.
func findTime(r *table.Reader, c series.Config) (date, clock string, err error) {
	switch hasDate, hasClock := has(r, c.Time), has(r, c.TimeOfDay); {
	case hasDate && hasClock:
		return c.Time, c.TimeOfDay, nil
	case hasClock:
		return dateAndClock(r, c.TimeOfDay)
	case !hasDate:
		return c.Time, "", nil
	}
	return dateAndClock(r, c.Time)
}

// addStamps reads what a Joiner needs beside the time's own column, which is date.
func (s *selection) addStamps(c series.Config, date, clock string) {
	if c.Time == "" {
		return
	}
	written := date
	if clock != "" {
		written = clock
		s.add(clock, table.Field{Name: series.ClockColumn, Number: true, Part: table.TimeOfDay})
	}
	if !columnAt(s.r, date).Numeric {
		s.add(written, table.Field{Name: series.NotationColumn, Number: true, Part: table.Notation})
	}
	var values []string
	for i, f := range s.fields {
		isValue := slices.Contains(c.Readings(), f.Name) || (slices.Contains(c.AllTargets(), f.Name) || strings.HasPrefix(f.Name, series.LabelColumn)) && f.Number || f.Only != nil
		if isValue && s.err == nil {
			s.fields[i].Reading, values = f.Number, append(values, s.r.Columns()[f.Column].Name)
		}
	}
	if clock == "" && !isLong(s.r, c.Settings) {
		for _, name := range ownTimes(s.r, date, values) {
			s.add(name, table.Field{Name: series.OwnTimePrefix + name, Number: true})
		}
	}
	for _, name := range namesWhere(s.r, func(column table.Column) bool { _, ok := c.QualityOf(column.Name, values); return ok }) {
		if !slices.ContainsFunc(s.fields, func(f table.Field) bool { return f.Name == name }) {
			s.add(name, table.Field{Name: name})
		}
	}
}

// ownTimes returns the further time columns that belong to some columns of values: by their names, or by standing beside them in pairs.
func ownTimes(r *table.Reader, main string, values []string) (own []string) {
	columns := r.Columns()
	values = slices.DeleteFunc(slices.Clone(values), func(name string) bool { return columnAt(r, name).Time })
	for _, side := range []int{-1, 1} {
		var beside []string
		for _, name := range values {
			if i, _ := r.Find(name); i+side >= 0 && i+side < len(columns) && columns[i+side].Time {
				beside = append(beside, columns[i+side].Name)
			}
		}
		if own == nil && len(beside) == len(values) && len(values) > 1 {
			own = beside
		}
	}
	unnumbered := func(name string) string { return strings.ToLower(strings.Trim(name, "0123456789 ._()")) }
	for i, c := range columns {
		stem := timeWord.ReplaceAllString(c.Name, "")
		isNamed := stem != c.Name && slices.ContainsFunc(values, func(name string) bool { return series.IsStem(stem, name) })
		isNumbered := unnumbered(c.Name) == unnumbered(main) && i+1 < len(columns) && slices.Contains(values, columns[i+1].Name)
		if (c.Time && (isNamed || isNumbered) || c.Numeric && isNamed && columnAt(r, main).Numeric && timeWord.ReplaceAllString(main, "") != "") && !slices.Contains(own, c.Name) {
			own = append(own, c.Name)
		}
	}
	return slices.DeleteFunc(own, func(name string) bool { return name == columnAt(r, main).Name })
}

// judgeQualities finds which columns of a history say a reading's quality, and takes them out of the features.
func (s Source) judgeQualities(ctx context.Context, r *table.Reader, spec *model.Spec, join *series.Config, to feedback.Reporter) error {
	c, all := spec.WithColumns(*join), namesWhere(r, func(table.Column) bool { return true })
	c.Features = nil
	if c.Quality != "" && !strings.EqualFold(c.Quality, "none") {
		if _, err := r.Find(c.Quality); err != nil {
			return err
		} else if _, ok := c.QualityOf(c.Quality, all); !ok {
			return setting.Invalidf("{quality} names column %q, which has another use", c.Quality)
		}
	}
	names := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		_, ok := c.QualityOf(name, all)
		return !ok || slices.Contains(spec.Categories, name) || name == spec.Label
	})
	if len(names) == 0 {
		return nil
	}
	r, err := s.Open(ctx, feedback.Discard)
	if err != nil {
		return err
	}
	defer r.Close()
	selected := &selection{r: r}
	for _, name := range names {
		selected.add(name, table.Field{Name: name})
	}
	r.Select(selected.fields)
	cells, err := ReadAll(ctx, r)
	if err != nil {
		return err
	}
	join.Codings, names = map[string]series.Coding{}, nil
	// Python hands over a table in memory, and names every column as a feature unless the user picks some.
	arePicked := s.Options.Content == nil || slices.ContainsFunc(all, func(name string) bool {
		return !slices.Contains(slices.Concat(spec.Features, spec.Near, spec.OtherTargets, []string{c.Time, c.TimeOfDay, c.By, c.Target, c.Weight, spec.Label}), name)
	})
	for _, column := range cells.Columns() {
		coding, isQuality, isCertain := c.JudgeQuality(column)
		isNamed := func(name string) bool { return strings.EqualFold(name, column.Name()) }
		if !isCertain && arePicked && slices.ContainsFunc(spec.Features, isNamed) {
			continue
		} else if join.Codings[column.Name()] = coding; isQuality {
			names, spec.Features = append(names, column.Name()), slices.DeleteFunc(slices.Clone(spec.Features), isNamed)
		}
	}
	if names != nil {
		to.Noticef("%s: the readings' quality is in %s; if that is wrong, give {quality} another column, or none", r.Name(), words.SomeOf(names))
	}
	return nil
}
