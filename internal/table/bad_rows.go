package table

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
)

// badRow is an error in one row. The other rows can still be read.
type badRow struct{ error }

func (b badRow) Unwrap() error { return b.error }

func isBadRow(err error) bool {
	_, bad := errors.AsType[badRow](err)
	return bad
}

// withHint adds the flag that gets past a bad row.
func withHint(err error) error {
	if isBadRow(err) {
		return setting.Errorf("%w ({bad-rows} mark goes on past such rows)", err)
	}
	return err
}

const (
	// After this many warnings in a run of bad rows, the pauses between them double, up to longestPause.
	immediateWarnings = 10
	longestPause      = time.Hour
)

// badRowLog counts bad rows and logs rate-limited warnings. Without one, a bad row ends the reading.
type badRowLog struct {
	warn func(string)

	mu    sync.Mutex
	count int64
	// The current run of bad rows, which ends when none has come for longestPause.
	warnings int
	latest   time.Time
	pause    time.Duration
	// While the timer runs, bad rows are collected into one warning.
	timer       *time.Timer
	pending     int
	lastPending error
}

func (l *badRowLog) add(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.latest) > longestPause {
		l.warnings, l.pause = 0, 0
	}
	l.count++
	l.latest = time.Now()
	l.pending++
	l.lastPending = cause
	if l.timer == nil {
		l.flush()
	}
}

// flush warns of the pending rows, and starts the next pause.
func (l *badRowLog) flush() {
	if l.pending == 1 {
		l.warn(fmt.Sprintf("marked a bad row: %s", setting.WithFlags(l.lastPending)))
	} else {
		l.warn(fmt.Sprintf("marked %d more bad rows, the last of them: %s", l.pending, setting.WithFlags(l.lastPending)))
	}
	l.pending = 0
	l.warnings++
	if l.warnings < immediateWarnings {
		return
	}
	l.pause = min(max(2*l.pause, time.Second), longestPause)
	l.timer = time.AfterFunc(l.pause, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.timer = nil
		if l.pending > 0 {
			l.flush()
		}
	})
}

// finish warns of the pending rows, and logs the total.
func (l *badRowLog) finish(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending > 0 {
		l.flush()
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	if l.count > 0 {
		l.warn(fmt.Sprintf("%s: bad rows marked in all: %d", name, l.count))
	}
}

// markRows logs the rows in causes, and sets their number fields to null.
func (l *badRowLog) markRows(columns []codec.Column, fields []Field, causes map[int]error) {
	for i := 0; l != nil && i < len(fields); i++ {
		// Every batch gets text, so that the type does not change with the first bad row.
		if c := columns[i]; fields[i].Level {
			columns[i] = levelsWithout(c, func(row int, _ []byte) bool { return causes[row] != nil })
		}
	}
	if len(causes) == 0 {
		return
	}
	for _, row := range slices.Sorted(maps.Keys(causes)) {
		l.add(causes[row])
	}
	for i, f := range fields {
		if f.Number {
			columns[i] = numbersWithout(columns[i], func(row int, _ float64) bool { return causes[row] != nil })
		}
	}
}

// markNegativeWeights runs after --missing is applied, because -999 may mean a missing weight.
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
	r.badRowLog.markRows(columns, r.fields, causes)
	return codec.NewBatch(columns...)
}
