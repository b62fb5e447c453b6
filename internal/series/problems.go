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
	// Unplaced counts lines without a time or group.
	Unplaced int64
	// NoRows counts the labels without a row, and NoRow has the newest of them.
	NoRows int64
	NoRow  []example
	Held   []heldLabel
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
func (j *Joiner) ForgetProblems() { j.Problems, j.Habits.Bad = problems{}, nil }

// Notes says what became of the readings and labels that broke a rule.
func (j *Joiner) Notes() (notes []string) {
	p, notes := j.Problems, j.Habits.notes()
	say := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	noun, fate, twice := "reading", "left out", "the later value counts"
	if j.config.ByLine() {
		noun, fate, twice = "line", "answered without a past, and not learned from", "each is a row"
	}
	say(p.Sorted, "the lines are out of time order, and were sorted")
	for _, start := range p.Hours {
		say(true, "the hour from %s comes twice, as at the end of summer time, and the order of the lines tells its two passes apart", j.config.spell(start))
	}
	say(p.Late.Count > 0, "late, and so %s: %s, the last%s", fate, words.Plural(p.Late.Count, noun), j.where(p.Late.Last))
	say(p.Ahead.Count > 0, "far ahead of the others, and so %s: %s, the last%s; check the sender's clock", fate, words.Plural(p.Ahead.Count, noun), j.where(p.Ahead.Last))
	say(p.Repeated.Count > 0, "a time comes twice, as at the end of summer time or where several units need --by, and %s: %s, the last%s", twice, words.Plural(p.Repeated.Count, noun), j.where(p.Repeated.Last))
	say(p.Unplaced > 0, "marked as bad, or without a time or group, and so %s: %s", fate, words.Plural(p.Unplaced, "line"))
	for _, h := range p.Held {
		notes = append(notes, h.Text)
	}
	var examples []string
	for _, e := range p.NoRow {
		examples = append(examples, fmt.Sprintf("%.10g%s", e.Value, j.where(e)))
	}
	say(p.NoRows > 0, "no row for %s, the last of them %s", words.Plural(p.NoRows, "label"), strings.Join(examples, ", "))
	return notes
}

// LiveNotes is Notes, with what only a running feed has to tell.
func (j *Joiner) LiveNotes() []string {
	notes, waiting, unread := j.Notes(), tally{}, j.config.Readings()
	for _, g := range j.Groups {
		if n := len(g.Early); n > 0 {
			waiting = tally{waiting.Count + int64(n), example{Group: g.Name, Time: g.Early[n-1].Time}}
		}
		unread = slices.DeleteFunc(unread, func(name string) bool { return g.ValueTimes[slices.Index(j.inputs, name)] != noTime })
	}
	if waiting.Count > 0 {
		notes = append(notes, fmt.Sprintf("no row yet for %s, the last%s; later readings will bring it", words.Plural(waiting.Count, "label"), j.where(waiting.Last)))
	}
	before := len(notes)
	if len(unread) > 0 && (j.NextRow > 0 && len(unread) < len(j.config.Readings()) || len(j.Problems.Tags) > 0) {
		notes = append(notes, "no reading has come yet for "+words.SomeOf(unread))
	}
	if stale := j.staleInputs(); stale != nil {
		notes = append(notes, "readings have stopped for "+words.SomeOf(stale))
	}
	if foreign := j.Problems.Foreign; foreign > int64(10*(len(j.inputs)+len(j.Problems.Tags))) {
		notes = append(notes, fmt.Sprintf("none of the last %s is of a feature", words.Plural(foreign, "reading")))
	}
	if tags := j.Problems.Tags; len(tags) > 0 && len(notes) > before {
		notes = append(notes, fmt.Sprintf("tags that are no features, and are ignored, include %q", tags))
	}
	return notes
}

// staleInputs names those whose values are too old to be held, and much older than the other inputs'.
func (j *Joiner) staleInputs() (stale []string) {
	for _, g := range j.Groups {
		for input, read := range g.ValueTimes {
			if read != noTime && input != j.timeInput && g.Newest-read > max(j.hold, j.jump) && j.config.Time != "" {
				stale = append(stale, j.inputs[input]+" (last"+j.where(example{Group: g.Name, Time: read})+")")
			}
		}
	}
	return stale
}
