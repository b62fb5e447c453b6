// Package estimator joins the methods of numerics and classify to named columns.
package estimator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// Estimator computes columns from a batch of queries. It never changes.
type Estimator interface {
	// Answer returns the columns that Results lists, in that order.
	Answer(context.Context, *codec.Batch) ([]codec.Column, error)
	Results() column.Fields
	// Cost estimates the time for one query on one core.
	Cost() time.Duration
	// Describe adds the estimator's part to a model's report.
	Describe(*Report)
	// MarshalBinary stores the fitted state. The model stores the names of the columns.
	MarshalBinary() ([]byte, error)
}

// Learner is an Estimator that may take live samples.
type Learner interface {
	Estimator
	Learns() bool
	// Learn returns an estimator that also holds the samples.
	Learn(context.Context, numerics.Samples) (Learner, error)
	// PredictRow answers one row of numbers as Learn takes them.
	PredictRow(ctx context.Context, row []float64) (Row, error)
	// PredictRows gives just the predictions for such rows.
	PredictRows(context.Context, numerics.Matrix) ([]float64, error)
	// NewCases returns an empty search by the estimator's distance.
	NewCases() numerics.Cases
	// Window is how many of the newest samples count, or 0 for all.
	Window() int
}

// Row is the answer for one row. Its interval reaches Below and Above the prediction. Any of these can be NaN.
type Row struct{ Prediction, Below, Above float64 }

// Towards returns how far the interval reaches on the side of a target.
func (r Row) Towards(target float64) float64 {
	if target < r.Prediction {
		return r.Below
	}
	return r.Above
}

func statusColumn(statuses []numerics.Status) codec.Column {
	var names [numerics.ImputedExtrapolated + 1]string
	for s := range names {
		names[s] = numerics.Status(s).String()
	}
	return codec.Words(string(column.Status), names[:], statuses)
}

func floats(role column.Role, values []float64) codec.Column {
	return codec.Floats(string(role), values)
}

// Report describes a model, for people and for `model show --json`.
type Report struct {
	Samples      int              `json:"samples"`
	Window       int              `json:"window,omitempty"`
	Settings     Settings         `json:"settings"`
	Results      []string         `json:"results"`
	Importance   []Importance     `json:"importance,omitempty"`
	Coefficients []Coefficient    `json:"coefficients,omitempty"`
	Residuals    *Residuals       `json:"residuals,omitempty"`
	Components   []Component      `json:"components,omitempty"`
	Limits       *numerics.Limits `json:"limits,omitempty"`
	// CouldInterpolate says that the model has no tolerance, and would be faster with one.
	CouldInterpolate bool `json:"-"`
}

// Settings keep their order in JSON.
type Settings []Setting

// Setting has the name that users know it by.
type Setting struct {
	Name  string
	Value any
}

// Importance is a feature's share in a learned metric.
type Importance struct {
	Name  string  `json:"name"`
	Share float64 `json:"share"`
}

// Ranked sorts the shares, greatest first.
func Ranked(shares []Importance) []Importance {
	slices.SortStableFunc(shares, func(a, b Importance) int { return cmp.Compare(b.Share, a.Share) })
	return shares
}

// Coefficient belongs to a least-squares plane, in the features' own units.
type Coefficient struct {
	Name     string   `json:"name"`
	Value    float64  `json:"value"`
	StdError *float64 `json:"std_error"`
	// T is the value over its standard error, and P the chance of one so far from 0 if the truth is 0.
	T *float64 `json:"t"`
	P *float64 `json:"p"`
}

// Residuals says how well a plane fits its samples.
type Residuals struct {
	RSquared  *float64 `json:"r_squared"`
	Deviation *float64 `json:"deviation"`
	Freedom   int      `json:"degrees_of_freedom"`
}

// Component is one kernel principal component. Share is its part of the variance.
type Component struct {
	Eigenvalue float64 `json:"eigenvalue"`
	Share      float64 `json:"share"`
}

func (r *Report) set(name string, value any) { r.Settings = append(r.Settings, Setting{name, value}) }

// setIfUsed leaves out a setting that is 0.
func setIfUsed[T int | float64](r *Report, name string, value T) {
	if value > 0 {
		r.set(name, value)
	}
}

// MarshalJSON writes an object.
func (s Settings) MarshalJSON() ([]byte, error) {
	var fields [][]byte
	for _, setting := range s {
		value, err := json.Marshal(setting.Value)
		if err != nil {
			return nil, err
		}
		fields = append(fields, fmt.Appendf(nil, "%q:%s", setting.Name, value))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(fields, []byte(","))), nil
}
