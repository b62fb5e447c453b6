package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/series"
)

// seriesFlags say how rows are made of readings, for every method.
type seriesFlags struct {
	Time  string   `group:"Series" placeholder:"COLUMN" help:"Column with each reading's time. It passes through, and is no feature unless named."`
	Tags  []string `group:"Series" placeholder:"NAME,VALUE" help:"The columns of a long table, which has one reading to a line. Its tags are the features."`
	Every duration `group:"Series" nonzero:"" placeholder:"TIME" help:"Make a row at each multiple of this step, such as 30s, 1m or 1d. Default: one for each line, or distinct time."`
	Hold  duration `group:"Series" nonzero:"" placeholder:"TIME" help:"How old a feature's newest value may be. Default: one step, or no holding."`
	Lags  lags     `group:"Series" placeholder:"2,5|auto" help:"Also each feature as it was this many rows before. For a regression, auto chooses them and the recent labels by replaying the history."`
	By    string   `group:"Series" placeholder:"COLUMN" help:"Fit a model for each value of this column."`
}

func (f seriesFlags) apply(c *fit.Config) {
	c.By, c.AutoLags = f.By, f.Lags.auto
	c.Join.Time, c.Join.Tags, c.Join.Every, c.Join.Hold, c.Join.Lags = f.Time, f.Tags, time.Duration(f.Every), time.Duration(f.Hold), f.Lags.rows
}

// labelFlags say how labels meet their rows.
type labelFlags struct {
	Labels       string   `group:"Labels" placeholder:"FILE" help:"Table of times and targets. A label belongs to the newest row at or before its time."`
	Delay        int      `group:"Labels" default:"1" nonzero:"" needs:"recent-labels,bias,time,lags,backtest" placeholder:"N" help:"The label of row i is usable from row i + N on (default 1)."`
	RecentLabels int      `group:"Labels" placeholder:"N" help:"Also the N newest usable labels as features."`
	Bias         bool     `group:"Labels" help:"Add a share of the recent errors to each prediction. Share and memory are chosen on the history."`
	LabelWait    duration `group:"Labels" nonzero:"" placeholder:"TIME" help:"How long a live row waits for its label (default 7d)."`
}

func (f labelFlags) apply(c *fit.Config) {
	c.Bias, c.Join.Delay, c.Join.Recent, c.Join.Wait = f.Bias, f.Delay, f.RecentLabels, time.Duration(f.LabelWait)
}

const day = 24 * time.Hour

// duration is Go's, or a number of days.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	spelt, unit := strings.Replace(string(text), "min", "m", 1), time.Duration(1)
	if days, ok := strings.CutSuffix(spelt, "d"); ok {
		spelt, unit = days+"h", 24
	}
	parsed, err := time.ParseDuration(spelt)
	if err != nil || parsed > 1<<62/unit {
		return fmt.Errorf("%q is not a length of time like 30s, 5m, 2h or 7d", text)
	}
	*d = duration(parsed * unit)
	return nil
}

func (d duration) String() string {
	if t := time.Duration(d); t > 0 && t%day == 0 {
		return fmt.Sprint(int(t/day), "d")
	}
	return strings.Replace(strings.Replace(time.Duration(d).String(), "m0s", "m", 1), "h0m", "h", 1)
}

type lags struct {
	rows []int
	auto bool
}

func (l *lags) UnmarshalText(text []byte) error {
	if l.auto = string(text) == "auto"; l.auto {
		return nil
	}
	for part := range strings.SplitSeq(string(text), ",") {
		lag, err := strconv.Atoi(strings.TrimSpace(part))
		if err != nil {
			return fmt.Errorf("%q is neither auto nor numbers of rows, like 2,5", text)
		}
		l.rows = append(l.rows, lag)
	}
	slices.Sort(l.rows)
	return nil
}

// seriesText lists a series' settings by the names of their flags.
func seriesText(s series.Settings) string {
	var parts []string
	add := func(used bool, name string, value any) {
		if used {
			parts = append(parts, fmt.Sprint(name, " ", value))
		}
	}
	add(s.Time != "", "time", s.Time)
	add(s.Tags != nil, "tags", strings.Join(s.Tags, ","))
	add(s.Every > 0, "every", duration(s.Every))
	add(s.Hold > 0, "hold", duration(s.Hold))
	add(s.Lags != nil, "lags", strings.ReplaceAll(strings.Trim(fmt.Sprint(s.Lags), "[]"), " ", ","))
	add(s.Recent > 0, "recent-labels", s.Recent)
	add(s.Delay > 1, "delay", words.Count(s.Delay))
	add(s.Wait > 0, "label-wait", duration(s.Wait))
	return strings.Join(parts, ", ")
}
