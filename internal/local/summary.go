package local

import (
	"encoding/json"

	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/report/score"
	"github.com/kernflow/kernflow/internal/table/output"
	"github.com/kernflow/kernflow/numerics"
)

// Summary is what a command prints at its end, for programs. docs/reference/python.md lists its fields.
type Summary struct {
	Model   model.Report    `json:"model"`
	Dropped int             `json:"dropped"`
	Imputed int             `json:"imputed"`
	Lone    []int           `json:"lone_rows,omitempty"`
	Tuning  *tuningSummary  `json:"tuning,omitempty"`
	Results *resultsSummary `json:"results,omitempty"`
	// ByTarget has a summary for each of several targets.
	ByTarget []Summary `json:"by_target,omitempty"`
	Notices  []string  `json:"notices"`
}

type tuningSummary struct {
	CV      numerics.Validation `json:"cv"`
	Rows    int                 `json:"rows"`
	RMSE    *float64            `json:"rmse"`
	OLSRMSE *float64            `json:"ols_rmse,omitempty"`
	LogLoss *float64            `json:"log_loss,omitempty"`
}

type resultsSummary struct {
	Rows        int64            `json:"rows"`
	Seconds     float64          `json:"seconds"`
	Statuses    map[string]int64 `json:"statuses"`
	InSample    bool             `json:"in_sample"`
	RMSE        *float64         `json:"rmse,omitempty"`
	LogLoss     *float64         `json:"log_loss,omitempty"`
	Correlation *float64         `json:"correlation,omitempty"`
	Coverage    *float64         `json:"coverage,omitempty"`
	Accuracy    *float64         `json:"accuracy,omitempty"`
	Alarms      *alarmsSummary   `json:"alarms,omitempty"`
}

type alarmsSummary struct {
	Rows     int64            `json:"rows"`
	Episodes int64            `json:"episodes"`
	Unjudged int64            `json:"unjudged"`
	Missing  map[string]int64 `json:"missing,omitempty"`
}

// Summary has no results for an outcome of just a fit.
func (o *Outcome) Summary(notices []string) Summary {
	f, t := o.Fit, o.Tally
	s := Summary{Model: f.Report(), Dropped: f.Dropped, Imputed: f.Imputed, Lone: f.Lone, Notices: append([]string{}, notices...)}
	if f.Targets != nil {
		for _, own := range o.Parts() {
			s.ByTarget = append(s.ByTarget, own.Summary(nil))
		}
		t.Regression = score.Regression{} // it is the first target's
	}
	if f.Replayed > 0 {
		s.Tuning = &tuningSummary{CV: numerics.Forward, Rows: f.Replayed, RMSE: score.Known(f.ReplayRMSE)}
	} else if f.Tuning != nil {
		s.Tuning = &tuningSummary{f.Validation, f.Tuning.Rows, score.Known(f.Tuning.RMSE), score.Known(f.Tuning.OLSRMSE), nil}
	}
	if f.Tuning != nil && f.Family == numerics.Binomial {
		s.Tuning.LogLoss = score.Known(f.Tuning.Loss)
	}
	if o.Took == 0 {
		return s
	}
	s.Results = &resultsSummary{
		Rows: t.Rows, Seconds: o.Took.Seconds(), Statuses: map[string]int64{}, InSample: o.InSample, RMSE: score.Known(t.RMSE()), Correlation: score.Known(t.Correlation()),
		Coverage: score.Known(t.Coverage()), Accuracy: score.Known(float64(t.Right) / float64(t.Labelled)),
	}
	if f.Family == numerics.Binomial {
		s.Results.LogLoss = score.Known(t.LogLoss())
	}
	for status, n := range t.Statuses {
		if n > 0 {
			s.Results.Statuses[numerics.Status(status).String()] = n
		}
	}
	if a := t.Alarms; a.Rows > 0 {
		s.Results.Alarms = &alarmsSummary{a.Raised, o.Watch.Episodes, a.Unjudged, a.Missing}
	}
	return s
}

// WriteSummary runs a job, and writes its summary to a file that may not replace one of some others.
// The file is started first, so that a wrong name shows before the work.
func WriteSummary(path string, others []string, notices *[]string, job func() (*Outcome, error)) (*Outcome, error) {
	if path == "" {
		return job()
	}
	file, err := output.CreateBeside("summary", path, others...)
	if err != nil {
		return nil, err
	}
	defer file.Discard()
	outcome, err := job()
	if err != nil {
		return nil, err
	}
	encoder := json.NewEncoder(file)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(outcome.Summary(*notices)); err != nil {
		return nil, err
	}
	return outcome, file.Commit()
}
