package alarm

import (
	"slices"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model/column"
)

// ErrNoAlarms says that a delay of alarms was asked of results that have none.
var ErrNoAlarms = setting.Errorf("{alarm-after} needs a monitor, or a KPCA model that was fitted with {monitor}")

// A KPCA's results do not hold its limits. A caller that knows them can add T² and SPE as multiples of them, in these roles.
const (
	T2Ratio  column.Role = "kernflow_t2_ratio"
	SPERatio column.Role = "kernflow_spe_ratio"
)

// A detector finds the rows of a batch that give cause for an alarm. The Watch decides when the alarm is raised and cleared.
type detector interface {
	answered(row int) bool
	// detect updates the statistics of the row's unit. clearAfter is how many rows an alarm outlasts its cause.
	detect(row int, u *unit) (cause bool, clearAfter int, err error)
	// write stores the result of the row that detect took last. The row is in alarm if its unit has an episode.
	write(row int, u *unit)
	// columns returns the results, which replace the batch's columns of the same names.
	columns() []codec.Column
}

// detectorOf returns nil for the results of a model that raises no alarms.
func detectorOf(rows column.Rows) detector {
	n := rows.Rows()
	if HasStatistics(rows.Batch) {
		encoded, _ := rows.Column(string(column.Evidence))
		_, values := encoded.Raw()
		return &smoothed{encoded: values, results: NewResults(n)}
	}
	if !Present(rows) {
		return nil
	}
	alarm, _ := rows.Find(column.Alarm)
	suspects, _ := rows.Find(column.Suspects)
	return &perRow{alarm, suspects, rows.Floats(column.Alarm), [2][]float64{rows.Floats(T2Ratio), rows.Floats(SPERatio)}, make([]bool, n), make([]bool, n), make([]string, n)}
}

// Present reports whether rows are the results of a model that raises alarms.
func Present(rows column.Rows) bool {
	alarm, hasAlarm := rows.Find(column.Alarm)
	_, hasSuspects := rows.Find(column.Suspects)
	return hasAlarm && hasSuspects && alarm.Kind() == codec.KindBool
}

// HasStatistics reports whether rows hold a monitor's encoded [RowStatistics].
func HasStatistics(rows *codec.Batch) bool {
	c, ok := rows.Column(string(column.Evidence))
	return ok && c.Type() == "binary"
}

// HasAlarms is [Present] for a caller that does not know the model yet.
func HasAlarms(rows *codec.Batch) bool {
	return Present(column.Rows{Batch: rows, Fields: column.Standard})
}

// smoothed is the detector of a monitor: it compares running means with their limits, and looks for frozen sensors.
type smoothed struct {
	encoded [][]byte
	row     RowStatistics
	frozen  []int
	results *Results
}

func (d *smoothed) answered(row int) bool { return len(d.encoded[row]) > 0 }

func (d *smoothed) detect(row int, u *unit) (cause bool, clearAfter int, err error) {
	if err := d.row.read(d.encoded[row]); err != nil {
		return false, 0, err
	}
	d.frozen = u.smooth(&d.row)
	if cause = overLimit(u.Statistics) || d.frozen != nil; cause {
		for _, s := range u.suspects(byContribution) {
			u.Sensors[s].Worst.note(d.row.Sensors[s], slices.Contains(d.frozen, s))
		}
	}
	return cause, d.row.ClearAfter, nil
}

func (d *smoothed) write(row int, u *unit) {
	v := verdict{statistics: u.Statistics, frozen: d.frozen}
	if u.Episode != nil {
		v.alarm, v.suspects, d.results.episode[row] = true, u.suspects(byContribution), u.Episode.Number
	}
	d.results.set(row, &d.row, v)
}

func (d *smoothed) columns() []codec.Column { return d.results.Columns() }

// perRow is the detector of a KPCA, which has itself compared each row with its limits and named the suspects.
type perRow struct {
	alarm, suspects codec.Column
	over            []float64
	ratios          [2][]float64

	raised, judged []bool
	names          []string
}

func (d *perRow) answered(row int) bool { return !d.alarm.IsNull(row) }

func (d *perRow) detect(row int, u *unit) (cause bool, clearAfter int, err error) {
	if u.Statistics = [2]float64{}; d.over[row] == 0 {
		return false, 0, nil
	}
	for k, ratios := range d.ratios {
		if finite(ratios[row]) {
			u.Statistics[k] = ratios[row]
		}
	}
	d.names[row] = string(d.suspects.AppendText(nil, row))
	if u.Episode == nil { // an episode keeps the suspects of its first row, in their order
		u.Sensors = nil
		for rank, name := range strings.SplitN(d.names[row], ";", mostSuspects) {
			u.Sensors = append(u.Sensors, sensorState{Name: []byte(name), Contribution: float64(mostSuspects - rank)})
		}
	}
	return true, 0, nil
}

func (d *perRow) write(row int, u *unit) { d.raised[row], d.judged[row] = u.Episode != nil, true }

func (d *perRow) columns() []codec.Column {
	return []codec.Column{codec.Bools(d.alarm.Name(), d.raised, d.judged), codec.Strings(d.suspects.Name(), d.names, d.raised)}
}
