package series

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/internal/base/words"
)

// listed bounds the examples of each kind of problem.
const listed = 10

// problems counts the readings and labels that did not go into a row as they came.
type problems struct {
	Late, Ahead, Repeated tally
	// SetBack counts the times that a series went back to an earlier time, and Twice the lines that came again.
	SetBack tally
	Twice   int64
	// Unplaced counts lines without a time or group.
	Unplaced int64
	// NoRows counts the labels without a row, and NoRow has the newest of them.
	NoRows int64
	NoRow  []example
	// Lacking counts the live labels whose rows lack a reading.
	Lacking int64
	// Dropped counts the readings that waited at a push, and that the new model could not take over.
	Dropped int64
	Held    []heldLabel
	// Tags are some that are no features, and Foreign counts their readings since the last of a feature.
	Tags    []string
	Foreign int64
	// Sorted says that a file was out of order. Hours are those that came twice.
	Sorted bool
	Hours  []int64
}

type example struct {
	Group string
	Time  int64
	Value float64
}

type tally struct {
	Count int64
	Last  example
}

type heldLabel struct {
	Row  int64
	Text string
}

func (t *tally) add(group string, time int64) {
	t.Count, t.Last = t.Count+1, example{Group: group, Time: time}
}

func newest[T any](list []T) []T { return list[max(len(list)-listed, 0):] }

func (p *problems) noteOrder(sorted bool, hours []int64) {
	p.Sorted, p.Hours = p.Sorted || sorted, newest(slices.Compact(append(p.Hours, hours...)))
}

func (p *problems) noteTag(tag string) {
	if p.Foreign++; len(tag) <= 100 && !slices.Contains(p.Tags, tag) {
		p.Tags = newest(append(p.Tags, tag))
	}
}

func (p *problems) forgetHeld(row int64) {
	p.Held = slices.DeleteFunc(p.Held, func(h heldLabel) bool { return h.Row == row })
}

func (j *Joiner) noteNoRow(group string, l label) {
	if p := &j.Problems; !math.IsNaN(l.Value) {
		p.NoRows, p.NoRow = p.NoRows+1, newest(append(p.NoRow, example{group, l.Time, l.Value}))
	}
}

func (p *problems) forgetNoRow(group string, l label) {
	p.NoRows = max(p.NoRows-1, 0)
	p.NoRow = slices.DeleteFunc(p.NoRow, func(e example) bool { return e == example{group, l.Time, l.Value} })
}

func (j *Joiner) noteHeld(g *group, s sample) {
	where := j.where(example{Group: g.Name, Time: s.Time})
	text := fmt.Sprintf("the label%s is held back: %s", where, g.Guard.Explain(s.Label))
	if j.History {
		text = fmt.Sprintf("the label%s is learned, but check it: %.10g is far outside the earlier ones", where, s.Label)
	}
	j.Problems.Held = newest(append(j.Problems.Held, heldLabel{s.Row, text}))
}

func (j *Joiner) where(e example) (text string) {
	if e.Time != noTime {
		text = " at " + j.config.spell(e.Time)
	}
	if j.config.By != "" {
		text += fmt.Sprintf(" for %s %.60q", j.config.By, e.Group)
	}
	return text
}

// ForgetProblems starts the counts again, as for another file.
func (j *Joiner) ForgetProblems() {
	j.Problems, j.Habits.Bad, j.Habits.BadSeen = problems{}, nil, [2]map[uint64]bool{}
}

// Note is a sentence on some readings or labels.
type Note struct {
	// Kind stays the same while the counts in Text grow. It is empty for a note that only explains another.
	Kind, Text string
	// Group is set if the note is about that one alone.
	Group string
	// Lasting says that the note goes when its cause does. The others count what has happened.
	Lasting bool
}

// LabelKinds starts the Kind of each note on labels.
const LabelKinds = "label_"

// Notes says what became of the readings and labels that broke a rule.
func (j *Joiner) Notes() (texts []string) {
	for _, note := range j.notes() {
		texts = append(texts, note.Text)
	}
	return texts
}

func (j *Joiner) notes() (notes []Note) {
	p := j.Problems
	say := func(kind string, applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, Note{Kind: kind, Text: fmt.Sprintf(format, args...)})
		}
	}
	for _, text := range j.Habits.notes() {
		say("quality", true, "%s", text)
	}
	noun, fate, twice := "reading", "left out", "the later value counts"
	if j.config.ByLine() {
		noun, fate, twice = "line", "answered without a past, and not learned from", "each is a row"
	}
	say("sorted", p.Sorted, "the lines are out of time order, and were sorted")
	for _, start := range p.Hours {
		say("summer", true, "the hour from %s comes twice, as at the end of summer time, and the order of the lines tells its two passes apart", j.config.spell(start))
	}
	say("late", p.Late.Count > 0, "late, and so %s: %s, the last%s", fate, words.Plural(p.Late.Count, noun), j.where(p.Late.Last))
	say("ahead", p.Ahead.Count > 0, "far ahead of the others, and so %s: %s, the last%s; check the sender's clock", fate, words.Plural(p.Ahead.Count, noun), j.where(p.Ahead.Last))
	say("set_back", p.SetBack.Count > 0, "the sender's clock was set back, and the series followed it: %s, the last%s", words.Plural(p.SetBack.Count, "time"), j.where(p.SetBack.Last))
	say("twice", p.Twice > 0, "the same as an earlier one, and so left out: %s", words.Plural(p.Twice, "line"))
	say("repeated", p.Repeated.Count > 0, "a time comes twice, as at the end of summer time or where several units need --by, and %s: %s, the last%s", twice, words.Plural(p.Repeated.Count, noun), j.where(p.Repeated.Last))
	say("unplaced", p.Unplaced > 0, "marked as bad, or without a time or group, and so %s: %s", fate, words.Plural(p.Unplaced, "line"))
	for _, h := range p.Held {
		say(LabelKinds+"held", true, "%s", h.Text)
	}
	var examples []string
	for _, e := range p.NoRow {
		examples = append(examples, fmt.Sprintf("%.10g%s", e.Value, j.where(e)))
	}
	say(LabelKinds+"no_row", p.NoRows > 0 && examples != nil, "no row for %s, the last of them %s", words.Plural(p.NoRows, "label"), strings.Join(examples, ", "))
	say(LabelKinds+"no_row", p.NoRows > 0 && examples == nil, "no row for %s", words.Plural(p.NoRows, "label"))
	say("dropped", p.Dropped > 0, "waiting at a push that changed the time or the groups, and so left out: %s", words.Plural(p.Dropped, noun))
	return notes
}

// LiveNotes is Notes, with what only a running feed has to tell.
func (j *Joiner) LiveNotes() []Note {
	notes, waiting, unread := j.notes(), tally{}, j.config.Readings()
	for _, g := range j.Groups {
		if n := len(g.Early); n > 0 {
			waiting = tally{waiting.Count + int64(n), example{Group: g.Name, Time: g.Early[n-1].Time}}
		}
		unread = slices.DeleteFunc(unread, func(name string) bool {
			input := slices.Index(j.inputs, name)
			return g.ValueTimes[input] != noTime || g.Clock.Tags != nil && g.Clock.Tags[input].Newest != noTime
		})
	}
	if waiting.Count > 0 {
		notes = append(notes, Note{Kind: LabelKinds + "early", Text: fmt.Sprintf("no row yet for %s, the last%s; later readings will bring it", words.Plural(waiting.Count, "label"), j.where(waiting.Last))})
	}
	if n := j.Problems.Lacking; n > 0 {
		notes = append(notes, Note{Kind: LabelKinds + "lacking", Text: fmt.Sprintf("the row or its lags lack a reading for %s; each is learned if that reading still comes", words.Plural(n, "label"))})
	}
	before := len(notes)
	if len(unread) > 0 && (j.NextRow > 0 && len(unread) < len(j.config.Readings()) || len(j.Problems.Tags) > 0) {
		notes = append(notes, Note{Kind: "unread", Lasting: true, Text: "no reading has come yet for " + words.SomeOf(unread)})
	}
	notes = append(notes, j.stoppedInputs()...)
	if foreign := j.Problems.Foreign; foreign > int64(10*(len(j.inputs)+len(j.Problems.Tags))) {
		notes = append(notes, Note{Kind: "foreign", Lasting: true, Text: fmt.Sprintf("none of the last %s is of a feature", words.Plural(foreign, "reading"))})
	}
	if tags := j.Problems.Tags; len(tags) > 0 && len(notes) > before {
		notes = append(notes, Note{Text: fmt.Sprintf("tags that are no features, and are ignored, include %q", tags)})
	}
	return notes
}

// stoppedInputs names those whose values are too old to be held, and much older than the other inputs'.
// The first few groups have a note each, and the rest share one.
func (j *Joiner) stoppedInputs() (notes []Note) {
	var stale []string
	say := func(kind, group string) {
		if stale != nil {
			notes, stale = append(notes, Note{Kind: kind, Group: group, Lasting: true, Text: "readings have stopped for " + words.SomeOf(stale)}), nil
		}
	}
	for _, g := range j.Groups {
		for input, read := range g.ValueTimes {
			if read != noTime && input != j.timeInput && g.Newest-read > max(j.hold, j.jump) && j.config.Time != "" {
				stale = append(stale, j.inputs[input]+" (last"+j.where(example{Group: g.Name, Time: read})+")")
			}
		}
		if len(notes) < listed {
			say("sensor", g.Name)
		}
	}
	say("sensors", "")
	return notes
}

// Problem says why a live feed stands still, or why its readings get no answers. It is empty if all is well.
func (j *Joiner) Problem() string {
	if foreign := j.Problems.Foreign; foreign > int64(10*(len(j.inputs)+len(j.Problems.Tags))) && j.Timer.Now-j.nextExpected() > j.lateness {
		return fmt.Sprintf("none of the last %s is of a feature; their tags include %q", words.Plural(foreign, "reading"), j.Problems.Tags)
	}
	for _, g := range j.Groups {
		if problem := j.problemOf(g); problem != "" {
			return problem
		}
	}
	return ""
}

// nextExpected is by when, on the timer, every series should have moved on.
func (j *Joiner) nextExpected() (last int64) {
	for _, g := range j.Groups {
		last = max(last, g.Clock.FrontNow+2*g.Clock.Beat)
	}
	return last
}

func (j *Joiner) problemOf(g *group) string {
	const several = 3
	c, patience := &g.Clock, j.lateness/6
	at := func(t int64) string { return j.where(example{Group: g.Name, Time: t}) }
	switch late := &c.Late; {
	case late.Count >= several && late.IsAhead:
		return fmt.Sprintf("readings of %s are left out, as their times are far ahead: the last is%s, and the series is at %s; check the sender's clock",
			j.inputs[late.Input], at(late.Time), j.config.spell(c.Front))
	case late.Count >= several:
		return fmt.Sprintf("readings of %s come too late for their rows: the last is%s, and the series is at %s; check the sender's clock, or raise --lateness",
			j.inputs[late.Input], at(late.Time), j.config.spell(c.Front))
	}
	if n := len(g.Doubted); n > 0 && j.Timer.Now-g.Doubted[0].Since > patience {
		return fmt.Sprintf("readings are held back, as their times jump ahead: the last is%s, and the series is at %s; check the sender's clock",
			at(g.Doubted[n-1].Time), j.config.spell(c.Front))
	}
	if c.Until == 0 || len(c.Queue) == 0 || j.Timer.Now-max(c.Queue[0].Since, c.Moved) <= max(patience, longGrace) {
		return j.deadTagOf(g)
	}
	var name string
	var w watermark
	if source := c.Awaited - len(c.Tags); source < 0 {
		name, w = j.inputs[c.Awaited], c.Tags[c.Awaited]
	} else if source < len(c.Sources) {
		name, w = fmt.Sprintf("the source %.60q", c.Sources[source].Source), c.Sources[source]
	}
	if w.Newest == noTime {
		return fmt.Sprintf("rows wait for a first reading of %s%s", name, at(noTime))
	}
	return fmt.Sprintf("rows wait for %s, whose last reading is%s, while others are at %s", name, at(w.Newest), j.config.spell(c.Front))
}

// deadTagOf names a tag that has stopped, if the newest row has no value of it. A model without a target may do without one.
func (j *Joiner) deadTagOf(g *group) string {
	newest := g.Past.timeBack(0)
	if j.config.Target == "" || newest == noTime || !j.knows(g.Name) {
		return ""
	}
	for input, w := range g.Clock.Tags {
		switch read := g.ValueTimes[input]; {
		case input == j.timeInput:
		case read == noTime && (w.Idle || newest-g.Clock.First > j.jump) && w.Newest == noTime:
			return fmt.Sprintf("rows lack %s, as no reading of it has come%s", j.inputs[input], j.where(example{Group: g.Name, Time: noTime}))
		case read != noTime && newest-read > j.hold && (w.Idle || newest-read > j.jump):
			return fmt.Sprintf("rows lack %s, whose readings have stopped: the last is%s, and the series is at %s",
				j.inputs[input], j.where(example{Group: g.Name, Time: read}), j.config.spell(newest))
		}
	}
	return ""
}
