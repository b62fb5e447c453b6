package flow

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/kernflow/kernflow/internal/durable"
)

const checkpointName = "checkpoint.json"

// checkpoint is everything that a sink needs to carry on.
type checkpoint struct {
	Version int      `json:"version"`
	Of      identity `json:"of"`
	// Cursor is the last result read, and Written the last query delivered.
	Cursor  uint64 `json:"cursor"`
	Written uint64 `json:"written"`
	Marks   marks  `json:"marks"`
	// Late says that the sink joined the default job after some results had gone.
	Late   bool            `json:"late,omitempty"`
	Done   bool            `json:"done,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
}

// identity tells one life of a job from another with the same names.
type identity struct {
	Model   string `json:"model"`
	Log     string `json:"log"`
	Job     string `json:"job"`
	Removed uint64 `json:"removed"`
	Sink    string `json:"sink"`
}

func readCheckpoint(dir string) (*checkpoint, error) {
	if dir == "" {
		return nil, nil
	}
	path := filepath.Join(dir, checkpointName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var c checkpoint
	if err := json.Unmarshal(data, &c); err != nil || c.Version != 1 {
		return nil, fmt.Errorf("%s is damaged or from a newer release; upgrade, or delete its folder to start again", path)
	}
	c.Marks = c.Marks.clone()
	return &c, nil
}

// start finds the sink's place, and registers it so that no result it lacks is released.
func (s *sink) start(ctx context.Context) error {
	l, config := s.log, s.config
	job, err := l.job(ctx, config.Job)
	if err != nil {
		return err
	}
	s.at = checkpoint{Version: 1, Of: identity{l.model, l.id, config.Job, job.Removed, config.Name}, Written: job.Removed, Marks: marks{}}
	saved, err := readCheckpoint(config.Dir)
	if err != nil {
		return err
	}
	resumed := saved != nil && saved.Of == s.at.Of
	if resumed {
		s.at = *saved
	} else if saved != nil && saved.Written > saved.Of.Removed && (!saved.Done || saved.Of.Model != l.model || saved.Of.Job != config.Job) {
		return fmt.Errorf("%s holds the checkpoint of another job (%q of model %q, sink %q), or of one that was removed; choose another output, or delete that folder to start again",
			config.Dir, saved.Of.Job, saved.Of.Model, saved.Of.Sink)
	}
	// The first look spares a sink that cannot run from holding results back.
	if err := s.checkNothingReleased(ctx, resumed); err != nil {
		return err
	}
	if config.Restore != nil {
		if err := config.Restore(s.at.Output); err != nil {
			return err
		}
	}
	if err := s.register(ctx); err != nil {
		return err
	}
	if err := s.checkNothingReleased(ctx, resumed); err != nil {
		return err
	}
	if err := s.spool.load(s.at.Cursor, s.at.Written); err != nil {
		return err
	}
	return s.save()
}

func (s *sink) checkNothingReleased(ctx context.Context, resumed bool) error {
	job, err := s.log.job(ctx, s.config.Job)
	switch {
	case err != nil || job.Released <= s.at.Cursor || s.at.Done:
		return err
	case s.config.Job == DefaultJob && !resumed:
		s.log.logger.Warn("earlier results went to other sinks and are gone; starting with those that remain", "model", s.log.model)
		s.at.Cursor, s.at.Late = job.Released, true
		return nil
	}
	return fmt.Errorf("results of job %q that this sink lacks went to another sink and are gone; start all sinks before the job, or run it again after `kernflow job rm %s %[1]s`",
		s.config.Job, s.log.model)
}

func (s *sink) checkJobExists(ctx context.Context) error {
	job, err := s.log.job(ctx, s.config.Job)
	if err == nil && job.Removed != s.at.Of.Removed {
		return fmt.Errorf("job %q was removed while this sink was collecting it", s.config.Job)
	}
	return err
}

func (s *sink) register(ctx context.Context) error {
	_, err := updateState(ctx, s.log, sinkKey(s.config.Job, s.config.Name), func(r *sinkRecord) error {
		*r = sinkRecord{Holds: s.at.Cursor, Done: s.at.Done}
		return nil
	})
	return err
}

// save makes the output, the spool and then the checkpoint durable.
func (s *sink) save() (err error) {
	if s.config.Save != nil {
		if s.at.Output, err = s.config.Save(); err != nil {
			return err
		}
	}
	if s.config.Dir != "" {
		data, err := json.Marshal(s.at)
		if err != nil {
			return err
		}
		if err := s.spool.persist(); err != nil {
			return err
		}
		if err := durable.WriteFile(filepath.Join(s.config.Dir, checkpointName), bytes.NewReader(data)); err != nil {
			return err
		}
	}
	s.unsaved, s.dirty, s.committed = 0, false, time.Now()
	return s.spool.sweep()
}

// commit saves, and only then lets the broker drop the results.
func (s *sink) commit(ctx context.Context) error {
	if err := s.checkJobExists(ctx); err != nil {
		return err
	}
	if err := s.save(); err != nil {
		return err
	}
	if err := s.register(ctx); err != nil {
		return err
	}
	return s.log.releaseResults(ctx)
}
