package numerics

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/compute/record"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/monitor"
)

// MonitorConfig holds the settings of a fault monitor. Zero values mean the defaults.
type MonitorConfig struct {
	// Confidence is the share of normal rows without an alarm. The default is 0.998.
	Confidence float64 `json:"confidence,omitempty"`
	// Smoothing is the weight of the newest row in the running mean of each statistic. The default is 0.2.
	Smoothing float64 `json:"smoothing,omitempty"`
	// ClearAfter is how many rows an alarm outlasts its cause. The default is 10.
	ClearAfter *int `json:"clear_after,omitempty"`
	// Sensors numbers the sensor of each column, if some columns hold earlier values. The sensors' own columns come first.
	Sensors []int `json:"sensors,omitempty"`
	// Calibration has normal rows, other than the samples, that set the limits. Without it,
	// held-out blocks of the samples do. The model does not keep it.
	Calibration *Matrix `json:"-"`
}

// Check finds the settings that are wrong whatever the samples, as a fit would.
func (c MonitorConfig) Check() error {
	const longestDelay = 10_000
	switch {
	case c.Confidence != 0 && !(c.Confidence >= 0.5 && c.Confidence < 1):
		return setting.Invalidf("{confidence} is %v; it must be a share from 0.5 to below 1, such as 0.998", c.Confidence)
	case !(c.Smoothing >= 0 && c.Smoothing <= 1):
		return setting.Invalidf("{smoothing} is %v; it must be above 0 and at most 1", c.Smoothing)
	case c.ClearAfter != nil && (*c.ClearAfter < 0 || *c.ClearAfter > longestDelay):
		return setting.Invalidf("{clear-after} is %d; it must be from 0 to 10,000", *c.ClearAfter)
	}
	return nil
}

func (c MonitorConfig) resolved(features int) (MonitorConfig, error) {
	if err := c.Check(); err != nil {
		return c, err
	}
	c.Confidence, c.Smoothing, c.ClearAfter = cmp.Or(c.Confidence, 0.998), cmp.Or(c.Smoothing, 0.2), new(*cmp.Or(c.ClearAfter, new(10)))
	c.Sensors, c.Calibration = slices.Clone(c.Sensors), nil
	for j := len(c.Sensors); j < features; j++ {
		c.Sensors = append(c.Sensors, j)
	}
	own := 0
	for j, s := range c.Sensors {
		if s == j && own == j {
			own++
		} else if s < 0 || s >= own {
			own = 0
			break
		}
	}
	if own == 0 || len(c.Sensors) != features {
		return c, errors.New("the sensors must number the first columns from 0, and give each later column one of those numbers")
	}
	return c, nil
}

func (c MonitorConfig) internal() monitor.Config {
	return monitor.Config{Confidence: c.Confidence, Smoothing: c.Smoothing, ClearAfter: *c.ClearAfter, Sensors: c.Sensors}
}

// Monitor measures how far rows of sensors are from normal operation, by Hotelling's T² and a Gaussian kernel PCA's SPE.
type Monitor struct {
	config MonitorConfig
	model  *monitor.Model
}

// MonitorFindings lists the glitches and stops that a fit left out, and the sensors that it treats specially.
type MonitorFindings = monitor.Findings

// StopError is the refusal of normal data of which too much is a stop or a dropout.
type StopError = monitor.StopError

// Reading is the place of a value among the samples, or the calibration rows.
type Reading = monitor.Reading

// FitMonitor learns from normal rows in their order. NaN is a gap.
func FitMonitor(ctx context.Context, x Matrix, config MonitorConfig) (*Monitor, MonitorFindings, error) {
	calibration := (*data.Matrix)(config.Calibration)
	config, err := config.resolved(x.Cols)
	err = cmp.Or(err, data.Matrix(x).CheckQueries(x.Cols))
	if err == nil && calibration != nil {
		err = calibration.CheckQueries(x.Cols)
	}
	if err != nil {
		return nil, MonitorFindings{}, err
	}
	model, found, err := monitor.Fit(ctx, data.Matrix(x), calibration, config.internal())
	if err != nil {
		return nil, MonitorFindings{}, err
	}
	return &Monitor{config, model}, found, nil
}

// Config returns the settings, with their defaults filled in.
func (m *Monitor) Config() MonitorConfig {
	config, _ := m.config.resolved(len(m.config.Sensors)) // a copy, of settings that have passed
	return config
}

// Samples returns how many samples the model was fitted on.
func (m *Monitor) Samples() int { return m.model.Count }

// Cost estimates the time for one row on one core, for sizing batches.
func (m *Monitor) Cost() time.Duration {
	d := len(m.config.Sensors)
	return m.model.Kernel().Cost() + time.Duration(d*d/5+100*d)
}

// MonitorLimits has the limits of T² and SPE, for their running means and for single rows.
type MonitorLimits = monitor.Limits

// Limits returns the values above which there is an alarm.
func (m *Monitor) Limits() MonitorLimits { return m.model.Limits }

// Examination holds one entry, or one row with a column for each sensor, for each query.
type Examination struct {
	// T2 and SPE are not smoothed. They are NaN if no sensor has a value.
	T2, SPE []float64
	// Contribution is how far the statistics would fall, as a multiple of the limits of their running means,
	// if a sensor had the value that is Expected given the others.
	// Expected is NaN for a sensor that is not watched.
	Contribution, Expected Matrix
	// FrozenAfter is how many rows of this same value make a sensor frozen, or 0 if no number does.
	FrozenAfter Matrix
}

// Examine judges each row by itself. A value that is not finite is estimated from the others.
func (m *Monitor) Examine(ctx context.Context, rows Matrix) (*Examination, error) {
	e, err := m.model.Examine(ctx, data.Matrix(rows))
	if err != nil {
		return nil, err
	}
	return &Examination{e.T2, e.SPE, Matrix(e.Contribution), Matrix(e.Expected), Matrix(e.FrozenAfter)}, nil
}

// Jumps returns, for each sensor that wanders, the least step from one row to the next that is a fault. It is 0 for the others.
// Examine cannot see a step, so whoever has the rows in order must.
func (m *Monitor) Jumps() []float64 { return m.model.Jumps() }

// MarshalBinary stores the settings, both models and the limits.
func (m *Monitor) MarshalBinary() ([]byte, error) { return record.Encode(m.config, m.model.Arrays()) }

// UnmarshalMonitor restores a model from the bytes of MarshalBinary.
func UnmarshalMonitor(stored []byte) (*Monitor, error) {
	config, scaling, arrays, err := decode[MonitorConfig](stored)
	if err != nil {
		return nil, err
	}
	model, err := monitor.Load(arrays, scaling, config.internal())
	return orNil(&Monitor{config, model}, err)
}
