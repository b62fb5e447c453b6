package table

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/kernflow/kernflow/codec"
)

// badRow is a fault that spoils one row, and leaves the others readable.
type badRow struct{ error }

func (b badRow) Unwrap() error { return b.error }

func isBadRow(err error) bool {
	_, bad := errors.AsType[badRow](err)
	return bad
}

// withAdvice points a user who meets a bad row to the way past it.
func withAdvice(err error) error {
	if isBadRow(err) {
		return fmt.Errorf("%w (--bad-rows mark goes on past such rows)", err)
	}
	return err
}

const (
	// After this many warnings in a run of bad rows, the pauses between them double, up to longestPause.
	promptWarnings = 10
	longestPause   = time.Hour
)

// marker counts bad rows and warns of them. A nil marker means that a bad row ends the reading.
type marker struct {
	warn func(string)

	mu    sync.Mutex
	count int64
	// The current run of bad rows, which ends when none has come for longestPause.
	warnings int
	latest   time.Time
	pause    time.Duration
	// While the timer runs, rows are held back for one warning.
	timer    *time.Timer
	held     int
	lastHeld error
}

func (m *marker) add(cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.latest) > longestPause {
		m.warnings, m.pause = 0, 0
	}
	m.count, m.latest, m.held, m.lastHeld = m.count+1, time.Now(), m.held+1, cause
	if m.timer == nil {
		m.release()
	}
}

// release warns of the held rows, and starts the next pause.
func (m *marker) release() {
	if m.held == 1 {
		m.warn(fmt.Sprintf("marked a bad row: %v", m.lastHeld))
	} else {
		m.warn(fmt.Sprintf("marked %d more bad rows, the last of them: %v", m.held, m.lastHeld))
	}
	if m.held, m.warnings = 0, m.warnings+1; m.warnings < promptWarnings {
		return
	}
	m.pause = min(max(2*m.pause, time.Second), longestPause)
	m.timer = time.AfterFunc(m.pause, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.timer = nil; m.held > 0 {
			m.release()
		}
	})
}

// finish warns of the rows that are still held, and gives the total.
func (m *marker) finish(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.held > 0 {
		m.release()
	}
	if m.timer != nil {
		m.timer.Stop()
	}
	if m.count > 0 {
		m.warn(fmt.Sprintf("%s: bad rows marked in all: %d", name, m.count))
	}
}

// markRows counts the rows that have a cause, and makes them null in the fields that are read as numbers.
func (m *marker) markRows(columns []codec.Column, fields []Field, causes map[int]error) {
	rows := slices.Sorted(maps.Keys(causes))
	for _, row := range rows {
		m.add(causes[row])
	}
	for i, f := range fields {
		if !f.Number || len(rows) == 0 {
			continue
		}
		values, _ := columns[i].Floats() // they were read as numbers
		values = slices.Clone(values)
		for _, row := range rows {
			values[row] = math.NaN()
		}
		columns[i] = codec.Floats(f.Name, values)
	}
}

// markNegativeWeights comes last, as a code such as -999 may mean a missing weight.
func (r *Reader) markNegativeWeights(b *codec.Batch) (*codec.Batch, error) {
	i := slices.IndexFunc(r.fields, func(f Field) bool { return f.Weight })
	if i < 0 {
		return b, nil
	}
	columns, causes := b.Columns(), map[int]error{}
	weights, err := columns[i].Floats()
	if err != nil {
		return nil, err
	}
	for row, weight := range weights {
		if weight < 0 {
			causes[row] = fmt.Errorf("%s, row %d, column %q: the weight %v is negative", r.in.name, r.rows+int64(row)+1, r.fields[i].Name, weight)
		}
	}
	r.marker.markRows(columns, r.fields, causes)
	return codec.NewBatch(columns...)
}
