package live

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kernflow/kernflow/internal/report/alarm"
)

// state is all that a Recorder stores. Its exported fields are the head, and each unit has parts of its own.
type state struct {
	Digest  string  `json:"digest"`
	Summary Summary `json:"summary"`
	Clock   Clock   `json:"clock"`
	// Untimed says that some row's own time could not be read, so the clock stays that of arrival.
	Untimed bool `json:"untimed,omitempty"`
	// Load has the rows and the greatest backlog of each step.
	Load steps `json:"load"`
	// Cleared has the last alarms that ended, oldest first.
	Cleared []Alarm         `json:"cleared,omitempty"`
	Jobs    map[string]*job `json:"jobs,omitempty"`

	// units has one without a name for a model without units.
	units map[string]*unit
}

// The names of the parts. All but the head go on with a unit's name, and a watch first with its job's and a dot.
const headPart, unitPart, labelsPart, watchPart = "head", "unit.", "labels.", "watch."

type unit struct {
	Unit
	Open []Alarm `json:"open,omitempty"`
	// Points has each row's time, and then for a regression the prediction and its lower and upper bound.
	// For a monitor it has T² and SPE as multiples of their limits, and 1 for an alarm.
	Points packed[[4]float64] `json:"points,omitempty"`
	// Trend has the live RMSE and bias, or the greatest T² and SPE.
	Trend steps `json:"trend,omitzero"`

	labels packed[label]
	// changed and labelled say which of the unit's parts are to be saved.
	changed, labelled bool
	// limits divide T² and SPE. A monitor's results are multiples of their limits already, and a KPCA's are not.
	limits [2]float64
}

// job has the number of a job's rows and alarms, and when the last row came.
type job struct {
	Rows     int64 `json:"rows"`
	Last     int64 `json:"last"`
	Episodes int64 `json:"episodes"`

	watch alarm.Watch
}

// unitName returns a group's name as short UTF-8, which JSON and Prometheus leave as it is.
func unitName(group string) string {
	const longest = 200
	if !utf8.ValidString(group) {
		group = strconv.Quote(group)
	}
	if len(group) > longest {
		return fmt.Sprintf("%.40s…%.4x", group, sha256.Sum256([]byte(group)))
	}
	return group
}

// decode leaves out what is damaged, as those figures can only start again. It does not read the watches.
func decode(parts map[string][]byte) (s state) {
	if parts[""] != nil {
		s = decodeWhole(parts[""])
	} else if json.Unmarshal(parts[headPart], &s) != nil {
		s = state{}
	}
	if s.units == nil {
		s.units = map[string]*unit{}
	}
	if s.Jobs == nil {
		s.Jobs = map[string]*job{}
	}
	if s.Summary.Statuses == nil {
		s.Summary.Statuses = map[string]int64{}
	}
	if s.Clock.Kind == "" {
		s.Clock.Kind = Arrived
	}
	for key, part := range parts {
		name, isUnit := strings.CutPrefix(key, unitPart)
		if u := (&unit{}); isUnit && json.Unmarshal(part, u) == nil && u.labels.UnmarshalText(parts[labelsPart+name]) == nil {
			s.units[name] = u
		}
	}
	return s
}

// readWatches gives each job its watch, and returns them.
func (s *state) readWatches(parts map[string][]byte) map[string]alarm.Watch {
	byJob, watches := map[string]map[string][]byte{}, map[string]alarm.Watch{}
	for key, part := range parts {
		if rest, ok := strings.CutPrefix(key, watchPart); ok {
			job, group, _ := strings.Cut(rest, ".")
			if byJob[job] == nil {
				byJob[job] = map[string][]byte{}
			}
			byJob[job][group] = part
		}
	}
	for name, units := range byJob {
		watches[name], _ = alarm.FromParts(units) // a damaged one starts again
	}
	for name, j := range s.Jobs {
		if w, stored := watches[name]; stored {
			j.watch = w
		}
		j.watch.Episodes = j.Episodes
	}
	return watches
}

// changes returns the parts that differ from those last stored.
func (r *Recorder) changes() (parts map[string][]byte, err error) {
	parts = map[string][]byte{}
	for _, name := range r.removed {
		parts[unitPart+name], parts[labelsPart+name] = nil, nil
	}
	for name, u := range r.units {
		if u.changed {
			if parts[unitPart+name], err = json.Marshal(u); err != nil {
				return nil, err
			}
		}
		if u.labelled {
			if parts[labelsPart+name], err = u.labels.MarshalText(); err != nil {
				return nil, err
			}
		}
		u.changed, u.labelled = false, false
	}
	watches := map[string]alarm.Watch{}
	for name := range r.saved { // that of a job that has ended is empty
		watches[name] = alarm.Watch{}
	}
	for name, j := range r.Jobs {
		watches[name], j.Episodes = j.watch, j.watch.Episodes
	}
	for name, w := range watches {
		units, err := w.Changes(r.saved[name])
		if err != nil {
			return nil, err
		}
		for group, part := range units {
			parts[watchPart+name+"."+group] = part
		}
		if r.saved[name] = w; r.Jobs[name] == nil {
			delete(r.saved, name)
		}
	}
	r.removed = nil
	parts[headPart], err = json.Marshal(r.state)
	return parts, err
}
