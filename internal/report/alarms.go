package report

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/report/alarm"
)

// Alarms has the settings for a monitor's results.
type Alarms struct {
	// After is how many rows in a row must be over a limit to raise an alarm.
	After int
	// Episodes writes a row for each episode, in place of the results.
	Episodes bool
}

// ErrNoEpisodes says that a table of episodes was asked of a model that is not a monitor.
var ErrNoEpisodes = errors.New("--episodes needs a model from `kernflow fit monitor`")

// Judge is the stage that raises, delays and clears alarms. It passes on the results of a model that has none.
func (c *Collector) Judge(settings Alarms) Stage {
	return func(b Batch) (_ *codec.Batch, err error) {
		if settings.Episodes && !alarm.HasStatistics(b.Batch) {
			return nil, fmt.Errorf("%w, so %w", ErrNoEpisodes, flow.ErrDeclined)
		}
		c.resumeStreaks()
		c.Step, err = c.Watch.Follow(b.Rows, c.Tally.Rows, settings.After)
		if errors.Is(err, alarm.ErrNoAlarms) && settings.After == 0 {
			return b.Batch, nil
		} else if err != nil {
			return nil, fmt.Errorf("%w, so %w", err, flow.ErrDeclined)
		}
		c.Watch = c.Step.Next
		return c.Step.Rows, nil
	}
}

// resumeStreaks reads an older checkpoint, which kept a KPCA's rows over a limit in the tally.
func (p *Progress) resumeStreaks() {
	a := &p.Tally.Alarms
	if a.Streak > 0 && len(a.Streaks) == 0 {
		a.Streaks = map[string]int{"": a.Streak}
	}
	if len(a.Streaks) > 0 && p.Watch.Units == nil {
		p.Watch = alarm.Resume(a.Streaks)
	}
	a.Streak, a.Streaks = 0, nil
}

// CountAlarms is the stage that tallies the alarms that Judge has raised.
func (c *Collector) CountAlarms() Stage { return Observe(c.Tally.Alarms.Add) }

// ListCleared replaces a batch by the episodes that ended in it.
func (c *Collector) ListCleared(Batch) (*codec.Batch, error) {
	return alarm.Table(c.Step.Cleared, c.Fields)
}

// ListOpen sends the episodes that are still open at a job's end through the given stages.
func (c *Collector) ListOpen(end flow.Result, stages ...Stage) (err error) {
	if end.Rows, err = alarm.Table(c.Watch.Open(), c.Fields); err != nil {
		return err
	}
	return c.pass(end, stages)
}

// LogEpisodes logs each alarm that a batch raised or cleared.
func LogEpisodes(step alarm.Step, log *slog.Logger) {
	for _, e := range step.Raised {
		log.Warn("alarm raised", "episode", e.Number, "group", e.Group, "row", e.First, "suspects", e.Suspects, "reading", e.Reading)
	}
	for _, e := range step.Cleared {
		log.Info("alarm cleared", "episode", e.Number, "group", e.Group, "row", e.Last, "suspects", e.Suspects, "reading", e.Reading)
	}
}
