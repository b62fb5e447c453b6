// Package series makes rows of a plant's readings, and joins late labels to them. docs/reference/series.md has its rules.
//
// One [Joiner] does that for a fit, a backtest, a file of queries and a live feed. Its output depends only on
// what it was given and in which order, so a replay gives the same rows.
package series

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/table/timestamp"
)

// Columns that a reader of tables may add to readings. They never pass through.
const (
	// TimeColumn has the time as a number, beside the same as it was typed.
	TimeColumn = "kernflow_time"
	// ClockColumn has the seconds since midnight, if the time is only a date.
	ClockColumn = "kernflow_clock"
	// NotationColumn has each time's [Notation].
	NotationColumn = "kernflow_notation"
	// OwnTimePrefix comes before the name of a further time column, which belongs to one tag of a wide table.
	OwnTimePrefix = "kernflow_time_of_"
	// QualityColumn has the quality of a long line that was made of one key of a wide message.
	QualityColumn = "kernflow_quality"
	// TextColumn has a long table's values as text, beside the same as numbers.
	TextColumn = "kernflow_text"
	// LabelColumn and WeightColumn have a wide line's own label.
	LabelColumn  = "kernflow_label"
	WeightColumn = "kernflow_weight"
)

// passed returns the columns that pass through, of lines that are rows at the given times.
func (c Config) passed(lines *codec.Batch, times []int64) []codec.Column {
	added := []string{TimeColumn, ClockColumn, NotationColumn, QualityColumn, TextColumn, LabelColumn, WeightColumn}
	columns := slices.DeleteFunc(column.Without(lines, added), func(c codec.Column) bool { return strings.HasPrefix(c.Name(), OwnTimePrefix) })
	for i, own := range columns {
		// The reader of JSON gives a local time as if it were UTC.
		if c.Timezone != "" && own.Name() == c.Time && strings.HasSuffix(own.Type(), "tz=UTC]") && len(times) == own.Len() {
			columns[i] = c.timeColumn(times)
		}
	}
	return columns
}

// Columns that a Joiner adds to samples, beside TimeColumn. Rows are numbered as they are made.
const (
	// RowColumn has the number of the sample's row, or null if it has none.
	RowColumn = "kernflow_row"
	// UsableColumn has the number of the first row that was made after the label was usable.
	UsableColumn = "kernflow_usable"
	// ReplacesColumn is 1 if the row has had a label, which this one replaces or, if null, withdraws.
	ReplacesColumn = "kernflow_replaces"
)

// Settings are the user's.
type Settings struct {
	Time string `json:"time,omitempty"`
	// TimeOfDay is a second column, if Time has only dates.
	TimeOfDay string `json:"time_of_day,omitempty"`
	// Tags names a long table's columns of tags and of values.
	Tags  []string      `json:"tags,omitempty"`
	Every time.Duration `json:"every_ns,omitempty"`
	Hold  time.Duration `json:"hold_ns,omitempty"`
	// Wait is how long a row waits for its label. The default is a week.
	Wait time.Duration `json:"wait_ns,omitempty"`
	Lags []int         `json:"lags,omitempty"`
	// Recent is how many of the newest usable labels are features.
	Recent int `json:"recent_labels,omitempty"`
	// The label of row i is usable from row i + Delay on. The default is 1.
	Delay int `json:"delay,omitempty"`
	// DelayTime, if set, stands in for Delay: a row's label is usable for the rows that are at least so much later.
	DelayTime time.Duration `json:"delay_ns,omitempty"`
	// Lateness is how long a live source that has fallen behind is waited for. Zero is the default.
	Lateness time.Duration `json:"lateness_ns,omitempty"`
	// Timezone names the zone of times that have no offset.
	Timezone string `json:"timezone,omitempty"`
	// Quality names the column that says whether a reading is good, or is "none". The default is any with a usual name.
	Quality string `json:"quality,omitempty"`
	// Settle is for how long rows still do not count after the condition has turned true.
	Settle time.Duration `json:"settle_ns,omitempty"`
}

// Config is all that a Joiner needs. A model stores it.
type Config struct {
	// Rules say which readings and labels are gaps.
	column.Rules
	Settings
	// Features have lags, and the Near columns that are not among them have none.
	Features   []string `json:"features"`
	Near       []string `json:"near,omitempty"`
	Categories []string `json:"categories,omitempty"`
	By         string   `json:"by,omitempty"`
	Target     string   `json:"target,omitempty"`
	Weight     string   `json:"weight,omitempty"`
	// Targets is set if there are several, of which Target is the first. Each may have what was measured for them. They need [Joiners].
	Targets []string   `json:"targets,omitempty"`
	Each    []Labelled `json:"each,omitempty"`
	// When is the model's condition.
	When string `json:"when,omitempty"`
	// ByTag is set in place of By if a tag's value picks each row's model. The readings are then one series.
	ByTag string `json:"by_tag,omitempty"`

	Labelling
	// Elapsed says that the history's times were plain numbers, and no dates.
	Elapsed bool `json:"elapsed,omitempty"`
	// Notation is that of the history's times. See [Config.Required].
	Notation Notation `json:"notation,omitempty"`
	// Codings has the history's columns that are named like a quality.
	Codings map[string]Coding `json:"codings,omitempty"`
	// Pace is the usual time between the history's readings.
	Pace time.Duration `json:"pace_ns,omitempty"`
	// Groups has the range of each group's labels. Without By, the one group is "". If it is nil, any group is taken.
	Groups map[string]drift.Range `json:"groups,omitempty"`

	// summer is set in a Joiner's own copy, so that it writes times as the local clock showed them.
	summer *summer
}

const (
	mostRows   = 100_000
	mostRecent = 100
	// mostHeldSteps bounds the rows that one reading can give.
	mostHeldSteps = 1_000_000
)

// Ordered reports whether a row depends on what came before it, so that rows and labels need a Joiner.
func (s Settings) Ordered() bool { return s.Time != "" || s.LooksBack() }

// LooksBack reports whether a row has features from earlier ones.
func (s Settings) LooksBack() bool { return len(s.Lags) > 0 || s.Recent > 0 }

// ByLine reports whether each line of a table is one row.
func (s Settings) ByLine() bool { return s.Every == 0 && s.Tags == nil }

// Check finds the settings that are wrong whatever the readings.
func (s Settings) Check() error {
	if _, err := timestamp.Zone(s.Timezone); err != nil {
		return setting.Invalidf("{timezone}: %w", err)
	}
	switch {
	case s.Time == "" && (!s.ByLine() || s.Hold != 0 || s.Wait != 0):
		return setting.Invalidf("{tags}, {every}, {hold} and {label-wait} need {time}, the column with each reading's time")
	case s.Time == "" && (s.DelayTime != 0 || s.Lateness != 0 || s.Timezone != "" || s.Quality != ""):
		return setting.Invalidf("{lateness}, {timezone}, {quality} and a {delay} that is a length of time need {time}, the column with each reading's time")
	case s.Settle < 0 || s.Settle > 0 && s.Time == "":
		return setting.Invalidf("{settle} must be above 0, and needs {time}, the column with each reading's time")
	case s.DelayTime < 0 || s.Lateness < 0:
		return setting.Invalidf("{delay} and {lateness} must be above 0")
	case s.Tags != nil && (len(s.Tags) != 2 || s.Tags[0] == s.Tags[1] || slices.Contains(s.Tags, "") || slices.Contains(s.Tags, s.Time)):
		return setting.Invalidf("{tags} takes two columns beside the time's: that of the tags' names, and that of their values, such as tag,value")
	case s.Every < 0 || s.Hold < 0 || s.Wait < 0 || s.Every%time.Microsecond != 0:
		return setting.Invalidf("{every}, {hold} and {label-wait} must be above 0, in whole microseconds")
	case s.Every > 0 && s.Hold/s.Every > mostHeldSteps:
		return setting.Invalidf("{hold} is more than %d steps of {every}; hold for less, or take longer steps", mostHeldSteps)
	case slices.ContainsFunc(s.Lags, func(lag int) bool { return lag < 1 || lag > mostRows }):
		return setting.Invalidf("each of {lags} must be from 1 to %d rows", mostRows)
	case len(slices.Compact(slices.Sorted(slices.Values(s.Lags)))) < len(s.Lags):
		return setting.Invalidf("{lags} has a number twice")
	case s.Recent < 0 || s.Recent > mostRecent:
		return setting.Invalidf("{recent-labels} is %d; it must be from 1 to %d", s.Recent, mostRecent)
	case s.Delay < 0:
		return setting.Invalidf("{delay} is %d; it must be at least 1, or each row would know its own label", s.Delay)
	}
	return nil
}

func (s Settings) delay() int { return max(s.Delay, 1) }

func (s Settings) longestLag() int { return slices.Max(append([]int{0}, s.Lags...)) }

// Inputs names what readings give: the features, any other near columns, and then those of [Config.Further].
func (c Config) Inputs() []string {
	inputs := slices.Clip(c.Features)
	for _, name := range c.Near {
		if !slices.Contains(inputs, name) {
			inputs = append(inputs, name)
		}
	}
	further, _ := c.Further()
	return append(inputs, further...)
}

// Readings is Inputs without the time.
func (c Config) Readings() []string { return c.withoutTime(c.Inputs()) }

func (c Config) withoutTime(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == c.Time })
}

// Lagged names some features as they were a number of rows before. The time has no lags.
func (c Config) Lagged(features []string, lags ...int) (names []string) {
	for _, lag := range lags {
		for _, name := range c.withoutTime(features) {
			names = append(names, fmt.Sprintf("%s_lag%d", name, lag))
		}
	}
	return names
}

// RecentLabels names the newest labels, from the newest.
func (c Config) RecentLabels() (names []string) {
	for _, target := range c.AllTargets() {
		for i := range c.Recent {
			names = append(names, fmt.Sprintf("%s_last%d", target, i+1))
		}
	}
	return names
}

// Derived names the features that come from earlier rows.
func (c Config) Derived() []string {
	return append(c.Lagged(c.Features, c.Lags...), c.RecentLabels()...)
}

// Sources returns the column that each derived feature comes from.
func (c Config) Sources() map[string]string {
	sources := map[string]string{}
	for _, feature := range c.Features {
		for _, name := range c.Lagged([]string{feature}, c.Lags...) {
			sources[name] = feature
		}
	}
	for _, name := range c.RecentLabels() {
		sources[name] = c.Target
	}
	return sources
}

// AllCategories returns the categories with their lags.
func (c Config) AllCategories() []string {
	return slices.Concat(c.Categories, c.Lagged(c.Categories, c.Lags...))
}

// CheckNames finds a derived feature that is named like another column.
func (c Config) CheckNames() error {
	for _, name := range c.Derived() {
		if slices.Contains(c.Inputs(), name) || slices.Contains([]string{c.Time, c.By, c.Target, c.Weight}, name) {
			return setting.Invalidf("column %q has the name of a feature that {lags} or {recent-labels} add; leave it out of {features}, or rename it", name)
		}
	}
	return nil
}

// durations are a config's, in microseconds like all times here.
type durations struct {
	// step is Every, or without it, the least time that tells two rows apart.
	step, hold, wait int64
	// jump is how far a reading may be ahead of the others before its clock is doubted.
	jump int64
}

func (c Config) durations() durations {
	const week = 7 * 24 * time.Hour
	hold := cmp.Or(c.Hold, c.Every)
	return durations{
		step: max(c.Every.Microseconds(), 1), hold: hold.Microseconds(), wait: cmp.Or(c.Wait, week).Microseconds(),
		// A smaller step cannot be told from a short gap or delay.
		jump: max(10*max(c.Every, c.Pace).Microseconds(), time.Minute.Microseconds()),
	}
}
