package recipe

// Monitor has the settings of a fault monitor.
type Monitor struct {
	Samples    string   `file:"" required:"" placeholder:"FILE" help:"Normal operation, in the order of time; - is standard input."`
	Features   []string `placeholder:"A,B" help:"The sensors and states. Default: every column of numbers but dates and id, and of a few words that recur."`
	Calibrate  string   `file:"" placeholder:"FILE" help:"Another normal period, to set the limits. Default: held-out blocks of the samples."`
	Confidence float64  `nonzero:"" placeholder:"F" help:"Share of normal rows without an alarm (default 0.998)."`
	Smoothing  float64  `nonzero:"" placeholder:"F" help:"Weight of the newest row in each statistic (default 0.2). 1 judges each row by itself."`
	ClearAfter *int     `placeholder:"N" help:"Rows for which an alarm outlasts its cause (default 10)."`
	Cycles
	Gaps
	Passing
	Series
}

// Method returns "monitor".
func (Monitor) Method() string { return "monitor" }

// Inputs names the samples and the rows that set the limits.
func (s Monitor) Inputs() Inputs {
	return Inputs{Samples: s.Samples, Calibration: s.Calibrate, Gaps: s.Gaps}
}
