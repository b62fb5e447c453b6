package flow

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Description is what producers need to know about a model without loading it.
type Description struct {
	// Method names the kind of model, for people.
	Method string `json:"method,omitempty"`
	// Features are the columns that queries must have.
	Features []string `json:"features,omitempty"`
	// Target is the further column that samples must have. A model without one takes no samples.
	Target string `json:"target,omitempty"`
	// Weight is the column of the samples' weights, if they have one.
	Weight string `json:"weight,omitempty"`
	// Results are the columns that the model adds.
	Results []string `json:"results,omitempty"`
	// Keep says which query columns pass through: "all", "none", or "" for all but the features.
	Keep string `json:"keep,omitempty"`
	// Window is how many of the newest sample rows count. Older ones leave the log. Zero means all.
	Window int `json:"window,omitempty"`
	// Cost is the time for one query on one core, roughly.
	Cost time.Duration `json:"cost_ns,omitempty"`
}

// pointer is the log entry that installs a model. The description is an object
// of its own, because 60,000 feature names outgrow a message.
type pointer struct {
	Version     int    `json:"version"`
	Digest      string `json:"digest"`
	File        string `json:"file"`
	Description string `json:"description"`
	Window      int    `json:"window,omitempty"`

	seq uint64
}

func readPointer(msg *jetstream.RawStreamMsg) (pointer, error) {
	p := pointer{seq: msg.Sequence}
	if err := json.Unmarshal(msg.Data, &p); err != nil || p.Version != 1 || len(p.Digest) > 100 || p.Window < 0 {
		return pointer{seq: msg.Sequence}, fmt.Errorf("message %d on %s is no model pointer of version 1; push the model again", msg.Sequence, msg.Subject)
	}
	return p, nil
}

func (l *modelLog) newestPointer(ctx context.Context) (pointer, error) {
	msg, err := l.last(ctx, l.inputName(), l.subject("model"))
	if err != nil {
		return pointer{}, err
	}
	if msg == nil {
		return pointer{}, noModel(l.model)
	}
	return readPointer(msg)
}

func digestOf(file []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(file)) }

// PushConfig holds a model to install.
type PushConfig struct {
	Model string
	// File is handed to the workers' Load. It may have any size.
	File        []byte
	Description Description
	// Force allows the result columns to change.
	Force   bool
	Storage Storage
}

// Push installs a model, for all queries that follow it in the log. It replaces
// the earlier model and the samples learned since. It returns the file's digest.
func (b *Bus) Push(ctx context.Context, config PushConfig) (string, error) {
	storage, err := config.Storage.resolved()
	if err != nil {
		return "", err
	}
	l, err := b.ensureLog(ctx, config.Model, storage)
	if err != nil {
		return "", err
	}
	if !config.Force {
		if err := l.checkSameColumns(ctx, config.Description); err != nil {
			return "", err
		}
	}
	description, err := json.Marshal(config.Description)
	if err != nil {
		return "", err
	}
	p := pointer{Version: 1, Digest: digestOf(config.File), Window: config.Description.Window}
	if p.File, err = l.putObject(ctx, config.File); err != nil {
		return "", err
	}
	if p.Description, err = l.putObject(ctx, description); err != nil {
		return "", err
	}
	body, err := json.Marshal(p)
	if err != nil {
		return "", err
	}
	_, err = l.publish(ctx, l.inputName(), &nats.Msg{Subject: l.subject("model"), Data: body, Header: nats.Header{jetstream.MsgIDHeader: {p.File}}})
	return p.Digest, err
}

func (l *modelLog) checkSameColumns(ctx context.Context, next Description) error {
	p, err := l.newestPointer(ctx)
	if errors.Is(err, ErrNoModel) || err != nil && p.seq > 0 {
		return nil // no usable model is being replaced
	} else if err != nil {
		return err
	}
	now, err := l.describe(ctx, p)
	if err != nil {
		return err
	}
	if before, after := now.columns(), next.columns(); before != after {
		return fmt.Errorf("%w: model %q gives %.300s, and the new one %.300s", ErrColumnsChange, l.model, before, after)
	}
	return nil
}

// columns says in words what a model's results hold. Features count, because other columns pass through.
func (d Description) columns() string {
	switch d.Keep {
	case "none":
		return fmt.Sprintf("%q alone", d.Results)
	case "all":
		return fmt.Sprintf("%q after all input", d.Results)
	}
	return fmt.Sprintf("%q in place of %q", d.Results, slices.Sorted(slices.Values(d.Features)))
}

func (l *modelLog) describe(ctx context.Context, p pointer) (d Description, err error) {
	data, err := l.getObject(ctx, p.Description)
	if err != nil {
		return d, err
	}
	err = json.Unmarshal(data, &d)
	return d, err
}

// Pull returns the file that was last pushed, without the samples learned since.
func (b *Bus) Pull(ctx context.Context, model string) ([]byte, error) {
	l, p, err := b.openLog(ctx, model)
	if err != nil {
		return nil, err
	}
	return l.getObject(ctx, p.File)
}

// RemoveModel deletes a model with its samples, jobs and results.
func (b *Bus) RemoveModel(ctx context.Context, model string) error {
	l, err := b.findLog(ctx, model)
	if err != nil {
		return err
	}
	return l.remove(ctx)
}

// Describe returns the description that was last pushed.
func (b *Bus) Describe(ctx context.Context, model string) (Description, error) {
	l, p, err := b.openLog(ctx, model)
	if err != nil {
		return Description{}, err
	}
	return l.describe(ctx, p)
}
