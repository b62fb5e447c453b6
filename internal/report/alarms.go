package report

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/report/alarm"
)

// Alarms says what to make of a monitor's results.
type Alarms struct {
	// After is how many rows in a row must be over a limit to raise an alarm.
	After int
	// Episodes writes a row for each episode, in place of the results.
	Episodes bool
}

var ErrNoEpisodes = errors.New("--episodes needs a model from `kernflow fit monitor`")

// Judge judges a monitor's rows over time.
func (c *Collector) Judge(settings Alarms) Stage {
	return func(b Batch) (_ *codec.Batch, err error) {
		if ok := alarm.HasEvidence(b.Batch); !ok && settings.Episodes {
			return nil, fmt.Errorf("%w, so %w", ErrNoEpisodes, flow.ErrDeclined)
		} else if !ok {
			c.Step = alarm.Step{}
			return b.Batch, nil
		} else if c.Step, err = c.Watch.Follow(b.Rows, c.Tally.Rows, settings.After); err != nil {
			return nil, fmt.Errorf("%w, so %w", err, flow.ErrDeclined)
		}
		c.Watch = c.Step.Next
		return c.Step.Rows, nil
	}
}

// CountAlarms also delays those of a KPCA, which has no watch to do it.
func (c *Collector) CountAlarms(settings Alarms) Stage {
	return func(b Batch) (*codec.Batch, error) {
		after := settings.After
		if c.Step.Rows != nil {
			after = 0
		}
		rows, err := c.Tally.Alarms.Delay(b.Rows, after)
		if err != nil {
			return nil, fmt.Errorf("%w, so %w", err, flow.ErrDeclined)
		}
		return rows, nil
	}
}

// ListCleared replaces a batch by the episodes that ended in it.
func (c *Collector) ListCleared(Batch) (*codec.Batch, error) {
	return alarm.Table(c.Step.Cleared, c.Fields)
}

// ListOpen takes the episodes that a job's end cuts short through the stages that write.
func (c *Collector) ListOpen(end flow.Result, stages ...Stage) (err error) {
	if end.Rows, err = alarm.Table(c.Watch.Open(), c.Fields); err != nil {
		return err
	}
	return c.pass(end, stages)
}

func LogEpisodes(step alarm.Step, log *slog.Logger) {
	for _, e := range step.Raised {
		log.Warn("alarm raised", "episode", e.Number, "group", e.Group, "row", e.First, "suspects", e.Suspects)
	}
	for _, e := range step.Cleared {
		log.Info("alarm cleared", "episode", e.Number, "group", e.Group, "row", e.Last, "suspects", e.Suspects)
	}
}
