// Package sink is the process that collects a job's results into a destination.
package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/connector/registry"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report"
	"github.com/kernflow/kernflow/internal/report/alarm"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/events"
	"github.com/kernflow/kernflow/internal/service/served"
	"github.com/kernflow/kernflow/internal/table/output"
)

// Sink collects a job's results into an output that survives restarts.
type Sink struct {
	service.Process
	Model, Job string
	// Name and State, the checkpoint's folder, have defaults. On standard output, a sink with neither is a guest.
	Name, State string
	Out         output.Target
	// Table is for an Out that is a URL of PostgreSQL.
	Table     string
	Overwrite bool
	Stamps    bool
	Alarms    report.Alarms
	// Events has the paths and URLs that take events.
	Events []string
	// Drain is as in [flow.SinkConfig].
	Drain <-chan struct{}
}

func (s Sink) stateDir(name string) (string, error) {
	if s.State != "" {
		return s.State, nil
	} else if !s.Out.IsStdout() && !words.IsURL(s.Out.Path) {
		return s.Out.Path + ".kernflow", nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", setting.Invalidf("a sink that writes no file needs a folder for its checkpoint; give --state (%w)", err)
	}
	return filepath.Join(cache, "kernflow", strings.Join([]string{s.Model, s.Job, name}, ".")), nil
}

// Run returns when the job has ended, or for the default job, when ctx has or the sink is drained.
func (s Sink) Run(ctx context.Context, to feedback.Reporter) (report.Progress, error) {
	dirIsOurs := s.Out.IsStdout() && s.State == ""
	target := registry.Destination{Out: s.Out, Table: s.Table, Overwrite: s.Overwrite, Model: s.Model, Job: s.Job, Name: s.Name, Endless: s.Job == flow.DefaultJob, Broker: s.Broker}
	config := flow.SinkConfig{Model: s.Model, Job: s.Job, Name: cmp.Or(s.Name, target.DefaultName()), Guest: dirIsOurs && s.Name == "", Drain: s.Drain}
	var err error
	if config.Dir, err = s.stateDir(config.Name); err != nil {
		return report.Progress{}, err
	}
	out, err := target.New(config.Dir, to)
	if err != nil {
		return report.Progress{}, err
	}
	defer out.Close()
	c := &report.Collector{Fields: column.Standard}
	err = s.collect(ctx, config, c, out, to)
	switch {
	case s.Job == flow.DefaultJob && ctx.Err() != nil && errors.Is(err, context.Canceled):
		return c.Progress, nil
	case err != nil || s.Job == flow.DefaultJob:
		return c.Progress, err
	}
	if err = out.Finish(ctx); err == nil && dirIsOurs {
		err = os.RemoveAll(config.Dir)
	}
	return c.Progress, err
}

func (s Sink) collect(ctx context.Context, config flow.SinkConfig, c *report.Collector, out connector.Destination, to feedback.Reporter) (err error) {
	session, err := s.Start(ctx, []string{s.Model}, to)
	if err != nil {
		return err
	}
	defer session.Close()
	defer session.Monitor.AddCheck(out.Problem)()
	cancelAdvice := session.AdviseIfIdle(ctx, s.Model, s.Job, to)
	defer cancelAdvice()
	outbox, finishEvents, err := s.openEvents(ctx, session, config.Dir, to)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, finishEvents()) }()

	// A push may bring other results, or another column of groups.
	var digest, described string
	var description flow.Description
	describe := func() (err error) {
		if digest != described {
			if description, err = session.Describe(ctx, s.Model); err != nil {
				return fmt.Errorf("%w, so %w", err, flow.ErrDeclined)
			}
			described = digest
		}
		return nil
	}
	write := writeTo(ctx, out, to.Log)
	prepare := []report.Stage{alignFor(out, config.Dir, func(name string) (bool, error) {
		err := describe()
		return slices.Contains(description.Results, name), err
	})}
	if s.Table != "" { // a database finds a place for each key by itself
		prepare = append([]report.Stage{spreadKeys}, prepare...)
	}
	if s.Stamps {
		prepare = append([]report.Stage{report.AddStamps}, prepare...)
	}
	count := []report.Stage{c.CountAlarms(), report.Observe(c.Tally.Add)}
	c.Stages = slices.Concat([]report.Stage{c.Judge(s.Alarms)}, prepare, count, []report.Stage{write})
	if s.Alarms.Episodes {
		c.Stages = slices.Concat([]report.Stage{c.Judge(s.Alarms)}, count, []report.Stage{c.ListCleared}, prepare, []report.Stage{write})
	}
	c.Stages = append(c.Stages, report.Observe(func(column.Rows) { report.LogEpisodes(c.Step, to.Log) }))
	var rolesOf string
	var spec model.Spec
	findRoles := func() (err error) {
		if err := describe(); err != nil {
			return err
		}
		spec, err = served.SpecOf(description)
		c.Fields, rolesOf = slices.Concat(column.Standard, spec.KeyFields(description.Results)), digest
		return err
	}
	c.OnFailure = func(r flow.Result) error {
		to.Log.Error("batch failed", "seq", r.Query, "after_row", c.Tally.Rows, "reason", r.Err)
		return nil
	}

	config.Idle = out.Idle
	config.Write = func(r flow.Result) error {
		cancelAdvice()
		if digest = r.Digest; r.Rows != nil && digest != rolesOf && (s.Alarms != report.Alarms{} || alarm.HasAlarms(r.Rows)) {
			if err := findRoles(); err != nil {
				return err
			}
		}
		start := time.Now()
		defer func() { session.Record("sink", s.Model, r.Rows, time.Since(start)) }()
		if c.Step = (alarm.Step{}); outbox == nil {
			return c.Write(r)
		} else if err := c.Write(r); err != nil {
			return err
		}
		return outbox.Add(events.OfAlarms(s.Model, spec.By, r, c.Step, isoTime(spec)))
	}
	if s.Alarms.Episodes {
		config.End = func(end flow.Result) error {
			if digest = "the last"; rolesOf == "" { // a restarted sink may have had no batch
				if err := findRoles(); err != nil {
					return err
				}
			}
			return c.ListOpen(end, append(prepare, write)...)
		}
	}
	config.Save = func() (json.RawMessage, error) { return save(out, c.Progress) }
	var log string
	config.Identify = func(id string) { log = id }
	config.Restore = func(data json.RawMessage) error { return restore(ctx, out, &c.Progress, data, config.Dir, log) }
	config.SaveParts, config.RestoreParts = keepUnits(&c.Watch)
	return session.Collect(ctx, config)
}
