package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/numerics"
)

// statusCounts holds the rows of each status.
type statusCounts [numerics.InvalidInput + 1]int64

func countStatuses(results *codec.Batch) (counts statusCounts) {
	column, ok := results.Column("status")
	var text []byte
	for i := 0; ok && i < column.Len(); i++ {
		text = column.AppendText(text[:0], i)
		for s := range counts {
			if string(text) == numerics.Status(s).String() {
				counts[s]++
				break
			}
		}
	}
	return counts
}

// tally sums up results as they are written.
type tally struct {
	Rows     int64        `json:"rows"`
	Statuses statusCounts `json:"statuses"`
	Alarms   alarms       `json:"alarms,omitzero"`

	accuracy accuracy
	// label names the column, if any passes through, that a classifier's answers are compared with.
	label           string
	labelled, right int
	// targets are those of the rows on their way through the broker. They
	// travel beside it, because they need not pass through.
	mu       sync.Mutex
	watching bool
	targets  [][]float64
}

// targetField cannot be a column's name in a file that people have.
const targetField = "\x00target"

// findTarget looks for the target among queries. It passes over a feature whose name differs only in letter case.
func findTarget(r *table.Reader, target string, fields []table.Field) (column int, found bool) {
	column, err := r.Find(target)
	isFeature := slices.ContainsFunc(fields, func(f table.Field) bool { return f.Column == column && f.Number && !f.Lenient })
	return column, target != "" && err == nil && r.Columns()[column].Numeric && !isFeature
}

// watchTarget adds the target to the fields, if the queries have one.
func (t *tally) watchTarget(r *table.Reader, target string, fields []table.Field) []table.Field {
	column, found := findTarget(r, target, fields)
	if t.watching = found; !found {
		return fields
	}
	return append(fields, table.Field{Column: column, Name: targetField, Number: true, Lenient: true})
}

// takeTarget removes the field that watchTarget added.
func (t *tally) takeTarget(b *codec.Batch) (*codec.Batch, error) {
	if !t.watching {
		return b, nil
	}
	columns := b.Columns()
	targets, err := columns[len(columns)-1].Floats()
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// A copy, because the column may share a far larger buffer.
	t.targets = append(t.targets, append([]float64(nil), targets...))
	return codec.NewBatch(columns[:len(columns)-1]...)
}

func (t *tally) add(results *codec.Batch) {
	t.Rows += int64(results.Rows())
	for s, n := range countStatuses(results) {
		t.Statuses[s] += n
	}
	t.compareClasses(results)
	column, ok := results.Column("prediction")
	if !ok || !t.watching {
		return
	}
	predictions, _ := column.Floats() // a model's own column
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, predicted := range predictions {
		for len(t.targets[0]) == 0 {
			t.targets[0], t.targets = nil, t.targets[1:]
		}
		t.accuracy.add(predicted, t.targets[0][0])
		t.targets[0] = t.targets[0][1:]
	}
}

func (t *tally) compareClasses(results *codec.Batch) {
	labels, ok := results.Column(t.label)
	classes, _ := results.Column("class")
	for i := 0; ok && t.label != "" && i < labels.Len(); i++ {
		if label := model.LabelAt(labels, i); label != "" && !classes.IsNull(i) {
			if t.labelled++; label == model.LabelAt(classes, i) {
				t.right++
			}
		}
	}
}

func (t *tally) summarise(g grid, took time.Duration) {
	var parts []string
	for s, n := range t.Statuses {
		if n > 0 {
			parts = append(parts, count(n)+" "+numerics.Status(s).String())
		}
	}
	text := plural(t.Rows, "row")
	if took > 0 {
		text += fmt.Sprintf(" in %.2f s, %s a second", took.Seconds(), count(int64(float64(t.Rows)/took.Seconds())))
	}
	if len(parts) > 0 {
		text += ": " + strings.Join(parts, ", ")
	}
	g.row("results", text)
	t.Alarms.summarise(g)
	if t.labelled > 0 {
		g.row("accuracy", fmt.Sprintf("%.1f%% on %s with a label", 100*float64(t.right)/float64(t.labelled), plural(t.labelled, "row")))
	}
	if a := t.accuracy; a.n > 0 {
		text = fmt.Sprintf("RMSE %.6g", math.Sqrt(a.squaredError/a.n))
		if r := a.xy / math.Sqrt(a.xx*a.yy); !math.IsNaN(r) {
			text += fmt.Sprintf(", correlation %.6f", r)
		}
		g.row("accuracy", text+", on "+plural(int64(a.n), "row")+" with a target")
	}
}

// accuracy compares predictions x with targets y, by Welford's updates.
type accuracy struct {
	n, meanX, meanY, xx, xy, yy, squaredError float64
}

func (a *accuracy) add(x, y float64) {
	if gap := x - y; math.IsNaN(gap) || math.IsInf(gap, 0) {
		return
	}
	a.n++
	dx, dy := x-a.meanX, y-a.meanY
	a.meanX, a.meanY = a.meanX+dx/a.n, a.meanY+dy/a.n
	a.xx, a.xy, a.yy = a.xx+dx*(x-a.meanX), a.xy+dx*(y-a.meanY), a.yy+dy*(y-a.meanY)
	a.squaredError += (x - y) * (x - y)
}
