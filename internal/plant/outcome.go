package plant

import (
	"slices"
	"sync"

	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/plant/config"
	"github.com/kernflow/kernflow/internal/report"
)

// Outcome is what became of one model that is on the broker.
type Outcome struct {
	Model string
	// Pushed describes the model, if this run pushed it. FromFile says that it was not fitted here.
	Pushed   *model.Report
	FromFile bool
	// Refit tells of this run's last one, if it had any.
	Refit   string
	Sent    []Sent
	Written []Written
}

// Sent counts the rows that this run sent from a source.
type Sent struct {
	Source string
	Learn  bool
	Rows   uint64
}

// Written is all that a destination has, also from earlier runs. To is empty for a model without one.
type Written struct {
	To string
	report.Progress
}

// totals gathers what the parts report. It is safe for concurrent use.
type totals struct {
	mu     sync.Mutex
	models map[string]*total
}

type total struct {
	installed bool
	refit     string
	pushed    *model.Report
	sent      map[sentKey]uint64
	written   map[string]report.Progress
}

type sentKey struct {
	source string
	learn  bool
}

func (t *totals) update(model string, change func(*total)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.models == nil {
		t.models = map[string]*total{}
	}
	if t.models[model] == nil {
		t.models[model] = &total{sent: map[sentKey]uint64{}, written: map[string]report.Progress{}}
	}
	change(t.models[model])
}

func (t *totals) outcomes(plant *config.Plant) (all []Outcome) {
	for _, m := range plant.Models {
		t.update(m.Name, func(total *total) {
			o := Outcome{Model: m.Name, Pushed: total.pushed, FromFile: m.Recipe == nil, Refit: total.refit}
			for i, name := range slices.Concat(m.Learn, m.From) {
				o.Sent = append(o.Sent, Sent{name, i < len(m.Learn), total.sent[sentKey{name, i < len(m.Learn)}]})
			}
			for _, d := range destinationsOf(m) {
				if progress, found := total.written[d.Name]; found && (d.Out != "" || len(m.To) == 0) {
					o.Written = append(o.Written, Written{d.Title, progress})
				}
			}
			if total.installed {
				all = append(all, o)
			}
		})
	}
	return all
}
