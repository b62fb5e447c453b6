package series

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/condition"
	"github.com/kernflow/kernflow/internal/model/drift"
)

// Options say how a Joiner is used. They are not stored.
type Options struct {
	// Inline takes labels from the readings too: from the target's column, or its tag.
	Inline bool
	// History takes every label, however far from the others.
	History bool
	// SamplesOnly makes no rows to answer.
	SamplesOnly bool
	// Wanted, if set, picks the rows whose samples are made.
	Wanted func(group string, row int64) bool
	// Spill, if set, is given the output whenever much has gathered. After its error the Joiner is of no more use.
	Spill func(Output) error
}

// Joiner turns readings and labels into rows and samples, which gather until they are taken.
// After an error it is as it was before the call.
type Joiner struct {
	Options
	config Config
	durations
	state

	inputs     []string
	isCategory []bool
	// isState marks the inputs whose value holds until the next, as a state is reported when it changes.
	isState []bool
	// timeInput is the input that is the time, or -1. lagged lists those that have lags.
	timeInput int
	lagged    []int
	longest   int

	byName map[string]*group
	// wakes has each group's wakeTime, or 0 if a line has named it since.
	wakes []int64
	// unlisted spells the groups that the config does not have.
	unlisted column.Spellings
	levels   map[string]float64
	out      pending
	shelf    shelf
	// qualities remembers what each column's name says about quality.
	qualities map[qualityKey]qualityUse
	// cells is scratch space for a row.
	cells    []float64
	ownLabel label
	// current is the newest batch of readings, and failed is the error of Spill.
	current *codec.Batch
	failed  error
	// lateness is how long a tag or source that has fallen behind is waited for.
	lateness int64

	// rule is nil without a condition. ruleInputs has the input of each of its columns, or -1.
	rule       *condition.Rule
	ruleInputs []int
	ruleCells  *condition.Cells
	excluded   int
}

// group is the series of one value of the column By.
type group struct {
	Name string
	// Newest is the time of the newest reading, or noTime. The row at Open is the first that is not complete.
	Newest, Open int64
	// Values has each input's newest value, read at ValueTimes.
	Values     []float64
	ValueTimes []int64
	// Doubted has the readings after a jump of the clock, until others confirm it.
	Doubted []reading
	Clock   clock
	// ties are the lines of the message tiesOf that have the time Newest.
	ties   []int
	tiesOf int64

	// Past has the rows that were made.
	Past past

	// Early has the labels whose rows are still to come, by time. Due numbers the rows whose labels wait out the delay.
	Early []label
	Due   []int64
	// Labelled is the place of the row that the next label without a time belongs to.
	Labelled int64
	// Recent has the labels of the newest labelled rows, oldest first.
	Recent []recentLabel
	Guard  drift.Guard[sample]

	Settling settling
	// index is its place among the groups.
	index int
}

// defaultLateness outlasts the reconnection of usual clients.
const defaultLateness = 30 * time.Second

// New starts afresh. The config must have passed Check.
func New(config Config, options Options) *Joiner {
	j := &Joiner{Options: options, config: config, durations: config.durations(), inputs: config.Inputs(), longest: config.longestLag()}
	j.config.summer = &j.Habits.Summer
	j.byName, j.levels, j.timeInput = map[string]*group{}, map[string]float64{}, slices.Index(j.inputs, config.Time)
	j.lateness = cmp.Or(config.Lateness, defaultLateness).Microseconds()
	if j.rule = config.Condition(); j.rule != nil {
		j.ruleCells = j.rule.NewCells()
		for _, name := range j.rule.Columns() {
			j.ruleInputs = append(j.ruleInputs, slices.Index(j.inputs, name))
		}
	}
	_, states := config.Further()
	for i, name := range j.inputs {
		j.isState = append(j.isState, slices.Contains(states, name))
		j.isCategory = append(j.isCategory, slices.Contains(config.Categories, name) || j.isState[i])
		if i < len(config.Features) && i != j.timeInput {
			j.lagged = append(j.lagged, i)
		}
	}
	return j
}

// NumberFrom sets the number of the first row, so that no earlier Joiner's rows have the same.
func (j *Joiner) NumberFrom(first int64) { j.NextRow, j.out.first = first, first }

// Config returns the config, with the ranges of the labels so far.
func (j *Joiner) Config() Config {
	c := j.config
	c.summer = nil
	c.Groups = map[string]drift.Range{}
	for _, g := range j.Groups {
		c.Groups[g.Name] = g.Guard.Range
	}
	return c
}

func (j *Joiner) levelNumber(level string) float64 {
	if level == "" {
		return math.NaN()
	}
	number, known := j.levels[level]
	if !known {
		number = float64(len(j.Levels))
		j.Levels, j.levels[level] = append(j.Levels, level), number
	}
	return number
}

func (j *Joiner) knows(name string) bool {
	return j.config.lists(name) || j.config.Groups == nil
}

// groupsOf returns the group for each name in some lines. One that the model does not know is nil,
// unless it takes a series to make its rows.
func (j *Joiner) groupsOf(l *lines, makesRows bool) []*group {
	const mostUnknown = 10_000
	groups := make([]*group, len(l.groups.all()))
	for code, name := range l.groups.all() {
		if name == "" && j.config.By != "" || !j.knows(name) && !makesRows {
			continue
		}
		if j.byName[name] == nil && !j.config.lists(name) {
			name = j.unlisted.Find(name)
		}
		if j.byName[name] == nil && (j.knows(name) || len(j.Groups) < len(j.config.Groups)+mostUnknown) {
			g := &group{Name: name, Newest: noTime, Open: noTime, Guard: drift.Guard[sample]{Range: j.config.Groups[name]}}
			g.Values, g.ValueTimes = slices.Repeat([]float64{math.NaN()}, len(j.inputs)), slices.Repeat([]int64{noTime}, len(j.inputs))
			j.Groups = append(j.Groups, g)
			j.indexGroup(g)
		}
		if groups[code] = j.byName[name]; groups[code] != nil {
			j.wakes[groups[code].index] = 0
		}
	}
	return groups
}

func (j *Joiner) indexGroup(g *group) {
	g.index, j.wakes = len(j.wakes), append(j.wakes, 0)
	if j.byName[g.Name] = g; !j.config.lists(g.Name) {
		j.unlisted.Add(g.Name)
	}
}

// Readings takes a batch, in the order of its times. now is when it was sent, or zero for a whole file.
func (j *Joiner) Readings(b *codec.Batch, now time.Time) error { return j.ReadingsFrom("", b, now) }

// ReadingsFrom is Readings for a sender that has a name.
func (j *Joiner) ReadingsFrom(source string, b *codec.Batch, now time.Time) error {
	l, err := j.read(b, j.Inline)
	if err != nil {
		return err
	} else if err := j.checkColumns(l); err != nil {
		return err
	}
	order, repeated := l.order()
	j.Problems.noteOrder(order != nil && now.IsZero(), repeated)
	groups, isLive := j.groupsOf(l, !j.config.ByLine()), !now.IsZero()
	if isLive {
		j.Tick(now)
	}
	j.current = b
	j.Timer.Messages++
	r := reading{Source: source, Since: j.Timer.Now}
	if l.tags == nil {
		r.Wide = &wideLine{Values: make([]float64, len(j.inputs)), Message: j.Timer.Messages}
	}
	for n := 0; n < l.count && j.failed == nil; n++ {
		i := n
		if order != nil {
			i = order[n]
		}
		j.takeLine(groups[l.groups.at(i)], l, i, &r, isLive)
	}
	if !j.config.ByLine() || j.failed != nil {
		j.current = nil
		return j.failed
	} else if len(j.out.lines) == 0 && !j.SamplesOnly {
		j.out.lines = append(j.out.lines, someLines{batch: b}) // output without rows has the same columns
	}
	return j.storeWaitingLines(groups)
}

// CheckBatch finds what would make a Joiner skip a batch of readings or labels.
func (c Config) CheckBatch(b *codec.Batch, labels bool) error {
	c.Notation = c.Required(labels) // only the feed knows how the earlier times were written
	_, err := New(c, Options{}).readLines(b, labels, labels)
	return err
}

// checkColumns allows a wide batch with only some of the inputs, if values are held.
func (j *Joiner) checkColumns(l *lines) error {
	if l.tags != nil {
		return nil
	}
	var absent []string
	for i, values := range l.values {
		if values == nil && i != j.timeInput && l.count > 0 {
			absent = append(absent, j.inputs[i])
		}
	}
	switch {
	case absent == nil, len(absent) < len(j.config.Readings()) && (j.hold > 0 || !j.config.ByLine()):
		return nil
	case j.config.Tags != nil:
		return fmt.Errorf("the batch has neither the columns %q and %q, nor one for any tag, such as %q", j.config.Tags[0], j.config.Tags[1], absent[0])
	}
	return column.Missing(absent[0])
}

// Pause is for the end of a live message. It completes the rows to which no reading can add, and gives the labels that the next rows will have.
func (j *Joiner) Pause() {
	for g := range j.awake {
		g.Clock.Until = 0
		j.advance(g, g.Clock.Front)
		j.relearn(g)
		j.releaseForNextRow(g)
		j.wakes[g.index] = g.wakeTime()
	}
}

// EndOfFile completes the rows up to each group's newest reading.
func (j *Joiner) EndOfFile() {
	j.wakeAll()
	for _, g := range j.Groups {
		if j.flush(g); !j.config.ByLine() && g.Open == g.Newest {
			j.completeOpen(g)
		}
		j.releaseForNextRow(g)
	}
}

// End follows the last readings and labels. It gives the labels that were still to become usable.
func (j *Joiner) End() {
	j.EndOfFile()
	for _, g := range j.Groups {
		j.releaseAll(g)
	}
}
