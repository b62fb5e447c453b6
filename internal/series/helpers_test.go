package series

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// table reads lines that are parted by semicolons. A column with only numbers and gaps is numeric.
func table(text string) *codec.Batch {
	lines := strings.Split(text, ";")
	var columns []codec.Column
	for j, name := range strings.Split(lines[0], ",") {
		cells, numbers, numeric := []string{}, []float64{}, true
		for _, line := range lines[1:] {
			cell := strings.TrimSpace(strings.Split(line, ",")[j])
			number, err := strconv.ParseFloat(cell, 64)
			if cell == "" {
				number, err = math.NaN(), nil
			}
			cells, numbers, numeric = append(cells, cell), append(numbers, number), numeric && err == nil
		}
		if numeric {
			columns = append(columns, codec.Floats(name, numbers))
		} else {
			columns = append(columns, codec.Strings(name, cells, nil))
		}
	}
	return must(codec.NewBatch(columns...))
}

// spelt is the reverse of table for some columns, without their names.
func spelt(b *codec.Batch, names ...string) (lines []string) {
	columns := must(column.Select(b, names)).Columns()
	for i := range b.Rows() {
		var cells []string
		for _, c := range columns {
			cells = append(cells, string(c.AppendText(nil, i)))
		}
		lines = append(lines, strings.Join(cells, ","))
	}
	return lines
}

// feed drives a Joiner as a worker does, and writes down what it gives.
type feed struct {
	*testing.T
	*Joiner
	rows, samples []string
	// elapsed is the broker's time since sent.
	elapsed time.Duration
}

var sent = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func newFeed(t *testing.T, c Config) *feed { return &feed{T: t, Joiner: New(c, Options{})} }

func (f *feed) take() {
	f.Pause()
	if !f.IsEmpty() {
		check(f.T, f.record(must(f.Take())))
	}
}

func (f *feed) record(out Output) error {
	c := f.config
	features := append(c.Inputs(), c.Derived()...)
	for step := range out.Steps(3) {
		if step.Learn {
			f.samples = append(f.samples, spelt(step.Rows, append(features, c.Target, ReplacesColumn)...)...)
		} else if c.Time == "" {
			f.rows = append(f.rows, spelt(step.Rows, features...)...)
		} else {
			f.rows = append(f.rows, spelt(step.Rows, append([]string{c.Time}, features...)...)...)
		}
	}
	return nil
}

func (f *feed) readings(text string) {
	f.Helper()
	f.readingsFrom("", text)
}

func (f *feed) readingsFrom(source, text string) {
	f.Helper()
	f.Spill, f.elapsed = f.record, f.elapsed+time.Microsecond
	check(f.T, f.ReadingsFrom(source, table(text), sent.Add(f.elapsed)))
	f.take()
}

// pass lets time go by, with the ticks that are asked for.
func (f *feed) pass(d time.Duration) {
	f.Spill, f.elapsed = f.record, f.elapsed+d
	for due := f.Due(); !due.IsZero() && !due.After(sent.Add(f.elapsed)); due = f.Due() {
		f.Tick(due)
		f.take()
	}
}

func (f *feed) labels(text string) {
	f.Helper()
	check(f.T, f.Labels(table(text)))
	f.take()
}

// restart goes on in a new Joiner, from the stored state.
func (f *feed) restart() {
	next := New(f.config, f.Options)
	check(f.T, next.UnmarshalBinary(must(f.MarshalBinary())))
	f.Joiner = next
}

func (f *feed) want(what string, got []string, want string) {
	f.Helper()
	if strings.Join(got, ";") != want {
		f.Errorf("the %s are\n%s, want\n%s", what, strings.Join(got, ";"), want)
	}
}

func (f *feed) wantNote(text string) {
	f.Helper()
	var texts []string
	for _, note := range f.LiveNotes() {
		texts = append(texts, note.Text)
	}
	if notes := fmt.Sprint(texts); !strings.Contains(notes, text) {
		f.Errorf("the notes %s lack %q", notes, text)
	}
}
