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

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report"
	"github.com/kernflow/kernflow/internal/report/alarm"
	"github.com/kernflow/kernflow/internal/service"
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
}

// checkpoint is what a sink gives flow to store.
type checkpoint struct {
	output.State
	report.Progress
	// Remote is the last row that went to a server, if that is where they go.
	Remote *remote.Position `json:"remote,omitempty"`
}

// destination is a file, or another server.
type destination interface {
	// stages returns those that prepare a batch, and the one that writes it. isResult tells the model's own columns.
	stages(ctx context.Context, isResult func(name string) (bool, error)) (prepare []report.Stage, write report.Stage)
	Restore(ctx context.Context, saved *checkpoint) error
	Save(to *checkpoint) error
	FollowRotation() (bool, error)
	Finish(context.Context) error
	Close()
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

// Run returns when the job has ended, or for the default job, when ctx has.
func (s Sink) Run(ctx context.Context, to feedback.Reporter) (report.Progress, error) {
	dirIsOurs := s.Out.IsStdout() && s.State == ""
	config := flow.SinkConfig{Model: s.Model, Job: s.Job, Name: s.Name, Guest: dirIsOurs && s.Name == ""}
	out, err := s.open(&config, to)
	if err != nil {
		return report.Progress{}, err
	}
	defer out.Close()
	c := &report.Collector{Fields: column.Standard}
	err = s.collect(ctx, config, c, out, to)
	switch {
	case s.Job == flow.DefaultJob && ctx.Err() != nil && errors.Is(err, context.Canceled):
		return c.Progress, nil
	case err != nil:
		return c.Progress, err
	}
	if err = out.Finish(ctx); err == nil && dirIsOurs {
		err = os.RemoveAll(config.Dir)
	}
	return c.Progress, err
}

// open also settles the sink's name and folder.
func (s Sink) open(config *flow.SinkConfig, to feedback.Reporter) (_ destination, err error) {
	if words.IsURL(s.Out.Path) || s.Table != "" {
		out, err := s.openRemote(to)
		if err != nil {
			return nil, err
		}
		config.Name = cmp.Or(s.Name, out.link.Kind)
		config.Dir, err = s.stateDir(config.Name)
		return out, err
	}
	config.Name = cmp.Or(s.Name, "default")
	if config.Dir, err = s.stateDir(config.Name); err != nil {
		return nil, err
	}
	out, err := output.NewResumable(output.ResumableConfig{Target: s.Out, Overwrite: s.Overwrite, Endless: s.Job == flow.DefaultJob}, config.Dir, to)
	return fileDestination{out, config.Dir}, err
}

type fileDestination struct {
	*output.Resumable
	dir string
}

func (f fileDestination) stages(_ context.Context, isResult func(string) (bool, error)) ([]report.Stage, report.Stage) {
	return []report.Stage{func(b report.Batch) (*codec.Batch, error) {
		rows, err := f.Align(b.Batch, b.Varying, isResult)
		if _, changed := errors.AsType[output.ColumnsChanged](err); changed {
			return nil, fmt.Errorf("the columns changed at batch %d, %w, so %w; nothing is lost: start this sink again with --state %s and a new --out",
				b.Query, err, flow.ErrDeclined, f.dir)
		}
		return rows, err
	}}, report.WriteTo(f.Write)
}

func (f fileDestination) Restore(ctx context.Context, saved *checkpoint) error {
	if saved == nil {
		return f.Resumable.Restore(ctx, nil, 0)
	} else if saved.Remote != nil {
		return fmt.Errorf("the checkpoint in %s is that of a sink to a server; use another --state", f.dir)
	}
	return f.Resumable.Restore(ctx, &saved.State, saved.Tally.Rows)
}

func (f fileDestination) Save(to *checkpoint) (err error) {
	to.State, err = f.Resumable.Save()
	return err
}

func (s Sink) collect(ctx context.Context, config flow.SinkConfig, c *report.Collector, out destination, to feedback.Reporter) error {
	session, err := s.Start(ctx, []string{s.Model}, to)
	if err != nil {
		return err
	}
	defer session.Close()
	if server, ok := out.(*remoteDestination); ok {
		session.Monitor.AddCheck(server.link.Problem)
	}
	cancelAdvice := session.AdviseIfIdle(ctx, s.Model, s.Job, to)
	defer cancelAdvice()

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
	prepare, write := out.stages(ctx, func(name string) (bool, error) {
		err := describe()
		return slices.Contains(description.Results, name), err
	})
	if s.Stamps {
		prepare = append([]report.Stage{report.AddStamps}, prepare...)
	}
	count := []report.Stage{c.CountAlarms(s.Alarms), report.Observe(c.Tally.Add)}
	c.Stages = slices.Concat([]report.Stage{c.Judge(s.Alarms)}, prepare, count, []report.Stage{write})
	if s.Alarms.Episodes {
		c.Stages = slices.Concat([]report.Stage{c.Judge(s.Alarms)}, count, []report.Stage{c.ListCleared}, prepare, []report.Stage{write})
	}
	c.Stages = append(c.Stages, report.Observe(func(column.Rows) { report.LogEpisodes(c.Step, to.Log) }))
	var rolesOf string
	findRoles := func() error {
		if err := describe(); err != nil {
			return err
		}
		spec, err := served.SpecOf(description)
		c.Fields, rolesOf = slices.Concat(column.Standard, spec.KeyFields(description.Results)), digest
		return err
	}
	c.OnFailure = func(r flow.Result) error {
		to.Log.Error("batch failed", "seq", r.Query, "after_row", c.Tally.Rows, "reason", r.Err)
		return nil
	}

	config.Idle = out.FollowRotation
	config.Write = func(r flow.Result) error {
		cancelAdvice()
		if digest = r.Digest; r.Rows != nil && digest != rolesOf && (s.Alarms != report.Alarms{} || alarm.HasEvidence(r.Rows)) {
			if err := findRoles(); err != nil {
				return err
			}
		}
		start := time.Now()
		defer func() { session.Record("sink", s.Model, r.Rows, time.Since(start)) }()
		return c.Write(r)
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
	config.Save = func() (json.RawMessage, error) {
		saved := checkpoint{Progress: c.Progress}
		if err := out.Save(&saved); err != nil {
			return nil, err
		}
		return json.Marshal(saved)
	}
	config.Restore = func(data json.RawMessage) error {
		if data == nil {
			return out.Restore(ctx, nil)
		}
		var saved checkpoint
		if err := json.Unmarshal(data, &saved); err != nil {
			return fmt.Errorf("the checkpoint in %s is damaged: %w", config.Dir, err)
		}
		c.Progress = saved.Progress
		return out.Restore(ctx, &saved)
	}
	return session.Collect(ctx, config)
}
