package message

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table/jsonrow"
	"github.com/kernflow/kernflow/internal/table/scalar"
)

// Layout names the keys that a model needs. A series' settings have the same names in JSON.
type Layout struct {
	Features   []string `json:"features"`
	Near       []string `json:"near"`
	Categories []string `json:"categories"`
	By         string   `json:"by"`
	// Groups are the values of By that the model was fitted with.
	Groups []string `json:"-"`
	Target string   `json:"target"`
	// Targets is set if there are several. A row may have any of them.
	Targets []string `json:"targets"`
	Weight  string   `json:"weight"`
	// When and ByTag may name further keys.
	When  string `json:"when"`
	ByTag string `json:"by_tag"`
	// Missing and NotMissing are the model's rules for gaps.
	Missing    []string `json:"missing"`
	NotMissing []string `json:"not_missing"`
	// Columns has the model's rules for single columns.
	Columns map[string]column.Rule `json:"columns"`
	// Dates and Decimal are as in [scalar.NewRules]. They describe a source, and come before the model's rules.
	Dates   string `json:"-"`
	Decimal byte   `json:"-"`
	// The rest is for a series. Elapsed says that its times are no dates.
	Time      string          `json:"time"`
	Tags      []string        `json:"tags"`
	Elapsed   bool            `json:"elapsed"`
	TimeOfDay string          `json:"time_of_day"`
	Quality   string          `json:"quality"`
	Timezone  string          `json:"timezone"`
	Notation  series.Notation `json:"notation"`
}

// Kind says what a message's rows are for.
type Kind int

// The kinds.
const (
	Queries Kind = iota
	Samples
	Readings
	Labels
)

// Reader makes a model's batches of messages. It is safe for concurrent use.
type Reader struct {
	Layout
	kind  Kind
	rules scalar.Rules
	// own has the rules of the columns that have their own.
	own map[string]*scalar.Rules
	// needed lists the columns that every batch has. Those in isNumber are numbers, and the others text.
	needed                      []string
	isNumber, isWanted, isGroup map[string]bool
	// wanted are the keys that a row is sent for: the features, or of labels, the target.
	wanted []string
	// series knows which keys say a reading's quality.
	series series.Config
}

// Reader returns a reader for one kind of message.
func (l Layout) Reader(kind Kind) *Reader {
	if len(l.Tags) != 2 {
		l.Tags = nil
	}
	inputs := series.Config{Settings: series.Settings{Time: l.Time, Timezone: l.Timezone}, Features: l.Features, Near: l.Near, By: l.By, Target: l.Target, When: l.When, ByTag: l.ByTag}
	further, states := inputs.Further()
	l.Near, l.Categories = slices.Concat(l.Near, further), slices.Concat(l.Categories, states) // they are read like any other input
	r := &Reader{Layout: l, kind: kind, isNumber: map[string]bool{}, isWanted: map[string]bool{}}
	r.isGroup = column.NameSet(l.Groups)
	r.rules = scalar.NewRules(l.Missing, l.NotMissing, l.Dates, l.Decimal)
	r.own = map[string]*scalar.Rules{}
	for name, c := range l.Columns {
		decimal := cmp.Or(l.Decimal, map[string]byte{"point": '.', "comma": ','}[c.Decimal])
		rules := scalar.NewRules(slices.Concat(l.Missing, c.Missing), slices.Concat(l.NotMissing, c.NotMissing), cmp.Or(l.Dates, c.Dates), decimal)
		if rules.Unit, r.own[name] = c.Unit, &rules; c.Words != nil {
			rules.Outcome = c.Outcome
		}
	}
	r.wanted = slices.DeleteFunc(slices.Concat(l.Features, l.Near), func(name string) bool { return name == l.Time })
	r.series = series.Config{Features: l.Features, Near: l.Near, By: l.By, Target: l.Target, Targets: l.Targets, Weight: l.Weight}
	r.series.Time, r.series.TimeOfDay, r.series.Tags, r.series.Quality = l.Time, l.TimeOfDay, l.Tags, l.Quality
	if kind == Labels && l.Target != "" {
		r.Features, r.wanted = r.wanted, r.series.AllTargets()
	}
	for _, name := range r.wanted {
		r.isWanted[name] = true
	}
	r.needed = slices.Concat([]string{l.Time, l.By}, r.wanted)
	if r.isLong() {
		r.needed = slices.Concat([]string{l.Time, l.By}, l.Tags)
	}
	if r.teaches() {
		for _, name := range append(r.series.AllTargets(), l.Weight) {
			r.needed, r.isNumber[name] = append(r.needed, name), true
		}
	}
	r.needed = slices.DeleteFunc(r.needed, func(name string) bool { return name == "" })
	for _, name := range r.Features {
		r.isNumber[name] = true
	}
	for _, name := range l.Near {
		r.isNumber[name] = true
	}
	for _, name := range append(slices.Clip(l.Categories), "", l.Time) {
		delete(r.isNumber, name)
	}
	return r
}

func (r *Reader) rulesOf(key string) *scalar.Rules { return cmp.Or(r.own[key], &r.rules) }

func (r *Reader) teaches() bool { return r.kind == Samples || r.kind == Labels }
func (r *Reader) isFeed() bool  { return r.Time != "" && (r.kind == Readings || r.kind == Labels) }
func (r *Reader) isLong() bool  { return r.kind == Readings && r.Tags != nil }

// Message is a payload, with where and when it arrived. Without a Topic it cannot be a bare value.
type Message struct {
	Payload []byte
	Topic   string
	Arrived time.Time
	// Retained says that the server kept the message from before the subscription, so its arrival says nothing of its time.
	Retained bool
}

// Content is what a message holds.
type Content struct {
	Rows []Row
	Form Form
	// Bad says why a row is marked, or left out. A marked row has no features, so it gets no answer.
	Bad error
	// Stamped says that a reading had no time, and got that of its arrival.
	Stamped bool
}

// KeyColumn is added to each result that goes to another server. It is the same each time that a row is sent, and differs between a model's rows.
const KeyColumn = "kernflow_key"

var errOwnResult = errors.New("it is a sink's result, and is left out; publish results outside the topics that ingest takes")

// Read fails only if nothing of the message can be used.
// Of a retained message it takes only readings that state their time, and finds no fault with the rest.
func (r *Reader) Read(m Message) (Content, error) {
	if !m.Retained {
		return r.read(m)
	} else if r.kind != Readings || !r.isFeed() {
		return Content{}, nil
	}
	c, _ := r.read(m)
	return Content{Rows: c.Rows, Form: c.Form}, nil
}

func (r *Reader) read(m Message) (c Content, err error) {
	var rows []Row
	if text := string(trim(m.Payload)); IsJSON(m.Payload) || m.Topic == "" {
		if rows, c.Form, err = parse(m.Payload); err != nil {
			return c, err
		}
	} else if rows, err = r.bare(text, m.Topic); err != nil {
		return c, err
	}
	if len(rows) == 1 && m.Topic != "" && rows[0].has(KeyColumn) && !slices.ContainsFunc(slices.Concat(r.wanted, r.Tags), rows[0].has) {
		return Content{Bad: errOwnResult}, nil // an answer to it would come back too, for ever
	}
	if rows, c.Bad = r.unwrapAll(rows); c.Form == Object && len(rows) > 1 {
		c.Form = Array
	}
	for i, row := range rows {
		made, err := r.adapt(row, m, &c)
		if c.Rows = append(c.Rows, made...); err != nil && c.Bad == nil {
			c.Bad = fmt.Errorf("row %d %w", i+1, err)
		}
	}
	if len(c.Rows) > maxCells/4 {
		return Content{}, errors.New("the message has too many readings; send fewer in each")
	}
	return c, nil
}

// bare makes a row of a lone value.
func (r *Reader) bare(text, topic string) ([]Row, error) {
	var row Row
	v := stringValue(strings.Trim(strings.ToValidUTF8(text, "\ufffd"), `"`))
	if text == "true" || text == "false" {
		v.Type = jsonrow.Bool
	}
	tag := r.placeByTopic(&row, topic)
	switch {
	case r.isLong():
		row.set(r.Tags[0], stringValue(tag))
		row.set(r.Tags[1], v)
	case !r.isWanted[tag]:
		return nil, fmt.Errorf("%.40q is no JSON object, and its topic ends in none of %s", text, words.SomeOf(r.wanted))
	case r.kind == Samples || r.kind == Queries && len(r.wanted) > 1:
		return nil, errors.New("a bare value is one reading, and the model needs whole rows; send objects, or fit it with --time, --every and --hold")
	default:
		row.set(tag, v)
	}
	if r.kind == Labels {
		row.set(arrivalKey, value{})
	}
	return []Row{row}, nil
}

// arrivalKey marks a bare label, which alone among labels may take the time of its arrival.
const arrivalKey = "\x00"

// adapt returns the rows that an object gives the model.
func (r *Reader) adapt(row Row, m Message, c *Content) ([]Row, error) {
	valueKey := "value"
	if r.Tags != nil {
		valueKey = r.Tags[1]
	}
	tag, isReading := "", false
	if r.Tags != nil && row.has(r.Tags[0]) && row.has(valueKey) {
		tag, isReading = strings.TrimSpace(row.values[r.Tags[0]].Text), true
	} else if m.Topic != "" && row.has(valueKey) && !slices.ContainsFunc(r.wanted, row.has) {
		tag, isReading = r.placeByTopic(&row, m.Topic), true
	}
	if r.By != "" && m.Topic != "" && !row.has(r.By) && r.isForModel(row) {
		levels, _ := levelsOf(m.Topic)
		r.setGroup(&row, levels)
	}
	if isReading && r.isWanted[tag] {
		row.set(tag, row.values[valueKey])
	} else if isReading && r.kind == Labels {
		return nil, nil
	}
	if err := r.setTime(&row, m, c); err != nil {
		return nil, err
	}
	switch hasWanted := slices.ContainsFunc(r.wanted, row.has) || len(r.wanted) == 0; {
	case r.isLong() && isReading:
		return r.toLong(row, []string{tag})
	case r.isLong() && hasWanted:
		return r.toLong(row, slices.DeleteFunc(slices.Clone(row.keys), func(key string) bool { return !r.isWanted[key] }))
	case !hasWanted:
		keys := slices.DeleteFunc(slices.Clone(row.keys), func(key string) bool { return key == series.NotationColumn })
		return r.marked(row), fmt.Errorf("has none of the keys %s, only %.200s", words.SomeOf(r.wanted), cmp.Or(words.SomeOf(keys), "an empty object"))
	case r.kind == Samples && r.Target != "" && !slices.ContainsFunc(r.series.AllTargets(), row.has):
		return nil, fmt.Errorf("has no key %q, which is the model's target", r.Target)
	}
	var bad error
	for _, key := range row.keys {
		if err := r.check(key, row.values[key]); err != nil && slices.Contains(r.Targets, key) { // the other targets still count
			bad, row.values[key] = err, value{}
		} else if err != nil {
			return r.marked(row), err
		}
	}
	return []Row{row}, bad
}

func (r *Reader) check(key string, v value) error {
	if !r.isNumber[key] {
		return nil
	} else if x, ok := r.rulesOf(key).Number(v.Text); !ok && (!r.isFeed() || key == r.Weight || !series.IsOutage(v.Text)) {
		if unit := r.rulesOf(key).Unit; unit != "" {
			return fmt.Errorf("has %.40q for %q, which is not a number in the model's unit, %q", v.Text, key, unit)
		}
		return fmt.Errorf("has %.40q for %q, which is not a number", v.Text, key)
	} else if x < 0 && key == r.Weight && r.teaches() {
		return fmt.Errorf("has the weight %v; a weight cannot be negative", x)
	}
	return nil
}

// marked keeps a query without its features, so that it has a place among the results. Other rows are left out.
func (r *Reader) marked(row Row) []Row {
	if r.kind != Queries {
		return nil
	}
	for _, key := range r.wanted {
		delete(row.values, key)
	}
	return []Row{row}
}

// Unreadable returns what stands for a message that could not be read.
func (r *Reader) Unreadable() []Row { return r.marked(Row{}) }

// toLong makes one row of time, tag and value for each of the tags.
func (r *Reader) toLong(row Row, tags []string) (rows []Row, bad error) {
	// Most messages have no keys but those of their readings.
	others := slices.DeleteFunc(slices.Clone(row.keys), func(key string) bool {
		return r.isWanted[key] || slices.Contains(r.needed, key) || key == series.NotationColumn
	})
	for _, tag := range tags {
		if err := r.check(tag, row.values[tag]); err != nil {
			bad = err
			continue
		}
		var reading Row
		v := row.values[tag]
		if x, _ := r.rulesOf(tag).Number(v.Text); r.isNumber[tag] {
			v = stringValue(strconv.FormatFloat(x, 'g', -1, 64))
		} else {
			v = r.level(tag, v)
		}
		reading.set(r.Time, row.values[r.Time])
		reading.set(r.Tags[0], stringValue(tag))
		reading.set(r.Tags[1], v)
		if r.By != "" {
			reading.set(r.By, row.values[r.By])
		}
		if row.has(series.NotationColumn) {
			reading.set(series.NotationColumn, row.values[series.NotationColumn])
		}
		for _, key := range others {
			if of, ok := r.series.QualityOf(key, []string{r.Tags[1], tag}); ok && of == tag {
				reading.set(series.QualityColumn, row.values[key])
			} else if ok {
				reading.set(key, row.values[key])
			}
		}
		rows = append(rows, reading)
	}
	return rows, bad
}

// Decode reads a message of either format. For Arrow, the Content is nil.
func (r *Reader) Decode(m Message) (*codec.Batch, *Content, error) {
	if !IsJSON(m.Payload) {
		rows, err := codec.Decode(m.Payload)
		if text := trim(m.Payload); err != nil && len(text) > 0 && !bytes.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }) {
			err = fmt.Errorf(`%.40q is neither Arrow nor a JSON object like {"x": 1.5}`, text)
		}
		return rows, nil, err
	}
	c, err := r.Read(m)
	if err != nil {
		return nil, &c, err
	}
	rows, err := r.Batch(c.Rows)
	return rows, &c, err
}
