package recipe

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kernflow/kernflow/internal/base/setting"
)

// Series says how rows are made of readings, for every method.
type Series struct {
	Time  string           `group:"Series" placeholder:"COLUMN" help:"Column with each reading's time, or two such as Date,Time. It passes through, and is no feature unless named."`
	Tags  []string         `group:"Series" placeholder:"NAME,VALUE" help:"The columns of a long table, which has one reading to a line. Its tags are the features."`
	Every setting.Duration `group:"Series" nonzero:"" placeholder:"TIME" help:"Make a row at each multiple of this step, such as 30s, 1m or 1d. Default: one for each line, or distinct time."`
	Hold  setting.Duration `group:"Series" nonzero:"" placeholder:"TIME" help:"How old a feature's newest value may be. Default: one step, or no holding."`
	Lags  Lags             `group:"Series" placeholder:"2,5|auto" help:"Also each feature as it was this many rows before. For a regression, auto chooses them and the recent labels by replaying the history."`
	By    string           `group:"Series" placeholder:"COLUMN" help:"Fit a model for each value of this column, or of this tag."`

	When   string           `group:"Series" placeholder:"EXPRESSION" help:"Only rows for which this holds count, such as 'feed > 50'. The others are excluded: not fitted, learned, answered or alarmed on."`
	Settle setting.Duration `group:"Series" nonzero:"" needs:"when" placeholder:"TIME" help:"Go on excluding rows for this long after --when turns true."`

	Timezone string           `group:"Series" placeholder:"ZONE" help:"The zone of times without an offset, such as Europe/Berlin or UTC. Needed if only some times have one."`
	Quality  string           `group:"Series" placeholder:"COLUMN|none" help:"Column that says whether a reading is good; a bad or uncertain one is a gap. Default: any with a usual name."`
	Lateness setting.Duration `group:"Series" nonzero:"" placeholder:"TIME" help:"How long live rows wait for a source that has fallen behind. Default: 30s."`
}

// Labelling says how labels meet their rows.
type Labelling struct {
	Labels       string           `file:"" group:"Labels" placeholder:"FILE" help:"Table of times and targets. A label belongs to the newest row at or before its time."`
	Delay        Delay            `group:"Labels" default:"1" nonzero:"" needs:"recent-labels,bias,time,lags,cv,backtest" placeholder:"N|TIME" help:"A row's label is usable N rows later (default 1), or after a time such as 2h."`
	RecentLabels int              `group:"Labels" placeholder:"N" help:"Also the N newest usable labels as features."`
	Bias         bool             `group:"Labels" help:"Add a share of the recent errors to each prediction. Share and memory are chosen on the history."`
	LabelWait    setting.Duration `group:"Labels" nonzero:"" placeholder:"TIME" help:"How long a live row waits for its label (default 7d)."`
}

// Delay is a number of rows, or a length of time.
type Delay struct {
	Rows int
	Time setting.Duration
}

// UnmarshalText reads a text such as 24 or 2h.
func (d *Delay) UnmarshalText(text []byte) error {
	*d = Delay{}
	if rows, err := strconv.Atoi(string(text)); err == nil {
		d.Rows = rows
	} else if d.Time.UnmarshalText(text) != nil {
		return fmt.Errorf("%q is neither a number of rows nor a length of time like 30m or 2h", text)
	}
	return nil
}

func (d Delay) String() string {
	if d.Time != 0 {
		return d.Time.String()
	}
	return strconv.Itoa(d.Rows)
}

// Lags are numbers of rows in rising order, or Auto.
type Lags struct {
	Rows []int
	Auto bool
}

// UnmarshalText reads auto, or a list such as 2,5.
func (l *Lags) UnmarshalText(text []byte) error {
	if l.Auto = string(text) == "auto"; l.Auto {
		return nil
	}
	for part := range strings.SplitSeq(string(text), ",") {
		lag, err := strconv.Atoi(strings.TrimSpace(part))
		if err != nil {
			return fmt.Errorf("%q is neither auto nor numbers of rows, like 2,5", text)
		}
		l.Rows = append(l.Rows, lag)
	}
	slices.Sort(l.Rows)
	return nil
}

func (l Lags) String() string {
	if l.Auto {
		return "auto"
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(l.Rows), "[]"), " ", ",")
}
