package pipeline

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
	"github.com/kernflow/kernflow/internal/column"
	"github.com/kernflow/kernflow/internal/feedback"
	"github.com/kernflow/kernflow/internal/output"
	"github.com/kernflow/kernflow/internal/setting"
)

// Sink collects a job's results into an output that survives restarts.
type Sink struct {
	Process
	Model, Job string
	// Name and State, the checkpoint's folder, have defaults. On standard output, a sink with neither is a guest.
	Name, State string
	Out         output.Target
	Overwrite   bool
	Stamps      bool
	AlarmAfter  int
}

// checkpoint is what a sink gives flow to store.
type checkpoint struct {
	output.State
	Progress
}

func (s Sink) stateDir(name string) (string, error) {
	if s.State != "" {
		return s.State, nil
	} else if !s.Out.IsStdout() {
		return s.Out.Path + ".kernflow", nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", setting.Invalidf("a sink on standard output needs a folder for its checkpoint; give --state (%w)", err)
	}
	return filepath.Join(cache, "kernflow", strings.Join([]string{s.Model, s.Job, name}, ".")), nil
}

// Run returns when the job has ended, or for the default job, when ctx has.
func (s Sink) Run(ctx context.Context, to feedback.Reporter) (Progress, error) {
	dirIsOurs := s.Out.IsStdout() && s.State == ""
	config := flow.SinkConfig{Model: s.Model, Job: s.Job, Name: cmp.Or(s.Name, "default"), Guest: dirIsOurs && s.Name == ""}
	var err error
	if config.Dir, err = s.stateDir(config.Name); err != nil {
		return Progress{}, err
	}
	out, err := output.NewResumable(output.ResumableConfig{Target: s.Out, Overwrite: s.Overwrite, Endless: s.Job == flow.DefaultJob}, config.Dir, to)
	if err != nil {
		return Progress{}, err
	}
	defer out.Close()
	c := s.newCollector(out, config.Dir, to)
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

func (s Sink) newCollector(out *output.Resumable, dir string, to feedback.Reporter) *collector {
	c := &collector{fields: column.Standard}
	c.failed = func(r flow.Result) error {
		to.Log.Error("batch failed", "seq", r.Query, "after_row", c.Tally.Rows, "reason", r.Err)
		return nil
	}
	if s.Stamps {
		c.stages = append(c.stages, addStamps)
	}
	align := func(b batch) (*codec.Batch, error) {
		rows, err := out.Align(b.Batch)
		if err != nil {
			return nil, fmt.Errorf("the columns changed at batch %d, %w, so %w; nothing is lost: start this sink again with --state %s and a new --out",
				b.Query, err, flow.ErrDeclined, dir)
		}
		return rows, nil
	}
	c.stages = append(c.stages, align, c.delayAlarms(s.AlarmAfter), observe(c.Tally.Add), writeTo(out.Write))
	return c
}

func (s Sink) collect(ctx context.Context, config flow.SinkConfig, c *collector, out *output.Resumable, to feedback.Reporter) error {
	session, err := s.start(ctx, []string{s.Model}, to)
	if err != nil {
		return err
	}
	defer session.close()
	cancelAdvice := session.adviseIfIdle(ctx, s.Model, s.Job, to)
	defer cancelAdvice()
	config.Idle = out.FollowRotation
	var digest string
	config.Write = func(r flow.Result) error {
		cancelAdvice()
		if s.AlarmAfter > 0 && r.Digest != digest {
			// A push may bring another column of groups, or the first.
			d, err := session.Describe(ctx, s.Model)
			if err != nil {
				return fmt.Errorf("%w, so %w", err, flow.ErrDeclined)
			}
			digest, c.fields = r.Digest, append(slices.Clip(column.Standard), column.Field{Name: d.By, Role: column.GroupOf})
		}
		start := time.Now()
		defer func() { session.record("sink", s.Model, r.Rows, time.Since(start)) }()
		return c.write(r)
	}
	config.Save = func() (json.RawMessage, error) {
		state, err := out.Save()
		if err != nil {
			return nil, err
		}
		return json.Marshal(checkpoint{state, c.Progress})
	}
	config.Restore = func(data json.RawMessage) error {
		if data == nil {
			return out.Restore(ctx, nil, 0)
		}
		var saved checkpoint
		if err := json.Unmarshal(data, &saved); err != nil {
			return fmt.Errorf("the checkpoint in %s is damaged: %w", config.Dir, err)
		}
		c.Progress = saved.Progress
		return out.Restore(ctx, &saved.State, saved.Tally.Rows)
	}
	return session.Collect(ctx, config)
}
