package flow

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const (
	// stalledAfter is how long a result may wait before its sink counts as not moving.
	stalledAfter = 3 * time.Second
	// A stalled sink is warned of after this long, or once the results are this full.
	warnAfter = 10 * time.Minute
	warnFill  = 0.25
	// Results beyond releaseFill by this much are not just waiting for the next release.
	unreleasedFill = 0.625
	fullLog        = 0.875
	// unservedAfter lets workers restart before their model counts as blocked.
	unservedAfter = 30 * time.Second
)

func (j JobStatus) unfinishedSinks() []SinkStatus {
	return slices.DeleteFunc(slices.Clone(j.Sinks), func(s SinkStatus) bool { return s.Done })
}

// diagnose says what holds a model's results back. A sink that is slow, but moves, only makes producers wait.
func (m *ModelStatus) diagnose(resultsFull bool) {
	fill := float64(m.ResultBytes) / float64(m.ResultLimit)
	jobs := slices.SortedStableFunc(slices.Values(m.Jobs), func(a, b JobStatus) int { return cmp.Compare(b.Results, a.Results) })
	var causes []string
	for i, j := range jobs {
		if i == 0 && len(j.Sinks) == 0 && j.Results > 0 && fill > unreleasedFill {
			causes = append(causes, fmt.Sprintf("job %q has no sink; start one, or drop the job with `kernflow job rm %s %[1]s`", j.Name, m.Name))
		}
		for _, s := range j.unfinishedSinks() {
			if s.Stalled > warnAfter || s.Stalled > 0 && fill > warnFill {
				causes = append(causes, fmt.Sprintf("job %q has waited %v for its sink %q; start it, or retire it with `kernflow job rm %s %[1]s --sink %[3]s`",
					j.Name, s.Stalled.Round(time.Second), s.Name, m.Name))
			}
		}
	}
	for i, cause := range causes {
		if i == 0 && resultsFull {
			m.Blocked = fmt.Sprintf("the results of model %q are full, because %s", m.Name, cause)
		} else {
			m.Warnings = append(m.Warnings, fmt.Sprintf("the results of model %q are %.0f%% full and will block it, because %s", m.Name, 100*fill, cause))
		}
	}
}

// addWorkers says if no worker can answer the model.
func (m *ModelStatus) addWorkers(reports []workerReport) {
	var serving int
	var declines []string
	for _, r := range reports {
		if d, ok := r.Declined[m.Name]; ok {
			declines = append(declines, fmt.Sprintf("worker %s on %s: %s", r.ID, r.Host, d.Reason))
		} else if r.serves(m.Name) {
			serving++
		}
	}
	idle := fmt.Sprintf("no worker serves model %q; start a `worker`, or add the model to one's list", m.Name)
	switch {
	case serving > 0:
		for _, decline := range declines {
			m.Warnings = append(m.Warnings, fmt.Sprintf("model %q is left to the others by %s", m.Name, decline))
		}
	case len(declines) > 0:
		m.Blocked = fmt.Sprintf("no worker can load model %q, so its rows wait; %s", m.Name, declines[0])
	case m.Blocked == "" && m.InputLimit > 0 && float64(m.InputBytes) > fullLog*float64(m.InputLimit):
		m.Blocked = "the log is full, and " + idle
	case m.Blocked == "" && m.Backlog > 0 && m.sinceDelivery > unservedAfter:
		m.Blocked = idle
	case m.Backlog > 0:
		m.Warnings = append(m.Warnings, idle)
	}
}
