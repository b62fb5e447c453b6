package cli

import (
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/numerics"
)

type monitorFlags struct {
	Samples    string   `required:"" placeholder:"FILE" help:"Normal operation, in the order of time; - is standard input."`
	Features   []string `placeholder:"A,B" help:"The sensors. Default: every numeric column but dates and id."`
	Calibrate  string   `placeholder:"FILE" help:"Another normal period, to set the limits. Default: held-out blocks of the samples."`
	Confidence float64  `nonzero:"" placeholder:"F" help:"Share of normal rows without an alarm (default 0.998)."`
	Smoothing  float64  `nonzero:"" placeholder:"F" help:"Weight of the newest row in each statistic (default 0.2). 1 judges each row by itself."`
	ClearAfter *int     `placeholder:"N" help:"Rows for which an alarm outlasts its cause (default 10)."`
	readFlags
	keepFlag
	seriesFlags
}

func (f monitorFlags) training() (training.Training, error) {
	t := training.Training{Samples: f.source(f.Samples), Calibration: f.source(f.Calibrate), Config: fit.Config{
		Spec:    model.Spec{Method: model.Monitor, Features: f.Features, Impute: true, Keep: f.keep()},
		Monitor: numerics.MonitorConfig{Confidence: f.Confidence, Smoothing: f.Smoothing, ClearAfter: f.ClearAfter},
	}}
	f.apply(&t.Config)
	return t, t.Check()
}
