package pipeline

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/alarm"
)

// Alarms says what to make of a monitor's results.
type Alarms struct {
	// After is how many rows in a row must be over a limit to raise an alarm.
	After int
	// Episodes writes a row for each episode, in place of the results.
	Episodes bool
}

var errNoEpisodes = errors.New("--episodes needs a model from `kernflow fit monitor`")

// watch judges a monitor's rows over time.
func (c *collector) watch(settings Alarms) stage {
	return func(b batch) (_ *codec.Batch, err error) {
		if ok := alarm.HasEvidence(b.Batch); !ok && settings.Episodes {
			return nil, fmt.Errorf("%w, so %w", errNoEpisodes, flow.ErrDeclined)
		} else if !ok {
			c.step = alarm.Step{}
			return b.Batch, nil
		} else if c.step, err = c.Watch.Follow(b.Rows, c.Tally.Rows, settings.After); err != nil {
			return nil, fmt.Errorf("%w, so %w", err, flow.ErrDeclined)
		}
		c.Watch = c.step.Next
		return c.step.Rows, nil
	}
}

// countAlarms also delays those of a KPCA, which has no watch to do it.
func (c *collector) countAlarms(settings Alarms) stage {
	return func(b batch) (*codec.Batch, error) {
		after := settings.After
		if c.step.Rows != nil {
			after = 0
		}
		rows, err := c.Tally.Alarms.Delay(b.Rows, after)
		if err != nil {
			return nil, fmt.Errorf("%w, so %w", err, flow.ErrDeclined)
		}
		return rows, nil
	}
}

// listCleared replaces a batch by the episodes that ended in it.
func (c *collector) listCleared(batch) (*codec.Batch, error) {
	return alarm.Table(c.step.Cleared, c.fields)
}

// listOpen takes the episodes that a job's end cuts short through the stages that write.
func (c *collector) listOpen(end flow.Result, stages ...stage) (err error) {
	if end.Rows, err = alarm.Table(c.Watch.Open(), c.fields); err != nil {
		return err
	}
	return c.pass(end, stages)
}

func logEpisodes(step alarm.Step, log *slog.Logger) {
	for _, e := range step.Raised {
		log.Warn("alarm raised", "episode", e.Number, "group", e.Group, "row", e.First, "suspects", e.Suspects)
	}
	for _, e := range step.Cleared {
		log.Info("alarm cleared", "episode", e.Number, "group", e.Group, "row", e.Last, "suspects", e.Suspects)
	}
}
