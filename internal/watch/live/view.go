package live

// View is what the page draws of one model. Its charts are those of one unit.
type View struct {
	// Clock says what the times of Labels, Rows, Trend and Alarms are.
	Clock Clock `json:"clock"`
	// Unit is whose Labels, Rows and Trend these are. It is empty for a model without units.
	Unit string `json:"unit,omitempty"`
	// Labels and Rows are in the order of their times. Two can have the same time.
	Labels []Label `json:"labels"`
	Rows   []Row   `json:"rows"`
	// Trend has the live RMSE and bias, or the greatest T² and SPE of each step.
	Trend steps `json:"trend"`
	// Load has the rows and the greatest backlog of each step, for all units and on the server's clock.
	Load steps `json:"load"`
	// Alarms are those of all units: the open ones, and then the last that cleared. Each lot has the newest first.
	Alarms []Alarm `json:"episodes"`
	// Units has the worst first.
	Units []UnitView `json:"units,omitempty"`
}

// Clock says how to show a time, which is always a number of seconds.
type Clock struct {
	Kind string `json:"kind"`
	// Zone is the model's own, such as Europe/Berlin, if it has one.
	Zone string `json:"zone,omitempty"`
}

// The kinds of Clock.
const (
	// Arrived is for rows without a time. They have the instant at which the broker took them.
	Arrived = "arrival"
	// Instant is the rows' own time, since 1970 in UTC.
	Instant = "instant"
	// Local is the rows' own time in a zone that nobody named. Shown as UTC, it reads as it was written.
	Local = "local"
	// Elapsed is the rows' own time, where that is a plain number and no date.
	Elapsed = "number"
)

// Label is a label, with what the model said of its row before it learned that label.
type Label struct {
	Time       number `json:"time"`
	Unit       string `json:"unit,omitempty"`
	Label      number `json:"label"`
	Prediction number `json:"prediction"`
	Lower      number `json:"lower"`
	Upper      number `json:"upper"`
}

// Row is a result. A regression's has a prediction and its bounds. A monitor's has T² and SPE, as multiples of their limits.
type Row struct {
	Time       number  `json:"time"`
	Unit       string  `json:"unit,omitempty"`
	Prediction *number `json:"prediction,omitempty"`
	Lower      *number `json:"lower,omitempty"`
	Upper      *number `json:"upper,omitempty"`
	T2         *number `json:"t2,omitempty"`
	SPE        *number `json:"spe,omitempty"`
	Alarm      bool    `json:"alarm,omitempty"`
}

// Alarm is an episode.
type Alarm struct {
	// Number counts from 1 in each Job.
	Number int64  `json:"number"`
	Job    string `json:"job"`
	Unit   string `json:"unit,omitempty"`
	// Start and End are the times of the first and last rows. An alarm that is open has no End.
	Start number  `json:"start"`
	End   *number `json:"end,omitempty"`
	Open  bool    `json:"open,omitempty"`
	Rows  int64   `json:"rows"`
	// Peak is the greatest value of the statistic PeakOf, "T²" or "SPE", as a multiple of its limit.
	Peak   number `json:"peak"`
	PeakOf string `json:"peak_of,omitempty"`
	// Suspects are joined by semicolons.
	Suspects string `json:"suspects"`
}

// UnitView is a line in the table of units.
type UnitView struct {
	Name string `json:"name"`
	// Problems has the gravest first.
	Problems []Problem `json:"problems"`
	// Rows counts all of the unit's rows. The other figures are like those of a [Summary].
	Rows      int64    `json:"rows"`
	Promised  float64  `json:"promised_rmse,omitempty"`
	Labels    int      `json:"labels"`
	RMSE      *float64 `json:"rmse,omitempty"`
	Bias      *float64 `json:"bias,omitempty"`
	Coverage  *float64 `json:"coverage,omitempty"`
	LastRow   Arrival  `json:"last_row,omitzero"`
	LastLabel Arrival  `json:"last_label,omitzero"`
	// Statistic is the greater of the newest row's T² and SPE, as a multiple of its limit.
	Statistic  *float64 `json:"statistic,omitempty"`
	OpenAlarms int      `json:"open_alarms,omitempty"`
}
