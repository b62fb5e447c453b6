// Package push puts a model on a broker, for the command line and for Python.
package push

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/served"
	"github.com/kernflow/kernflow/internal/watch/live"
)

// Swap says what a new model may cost of the one that it replaces.
type Swap struct {
	Force          bool `help:"Push even if the results lose columns."`
	DiscardSamples bool `xor:"samples" help:"Start the new model without the live samples. By default it learns them, and the push fails if it cannot."`
	KeepSamples    bool `xor:"samples" help:"Learn the live samples that the new model can use, even if those are not all, or its file has some already."`
}

// Settings say where a model goes, and how much room it gets there.
type Settings struct {
	Swap
	InputMB  int64         `name:"input-mb" default:"512" placeholder:"N" help:"MiB for a new model's waiting queries and live samples (default 512)."`
	ResultMB int64         `name:"result-mb" default:"256" placeholder:"N" help:"MiB for a new model's results (default 256)."`
	AckWait  time.Duration `default:"10s" placeholder:"TIME" help:"For a new model, how soon a dead worker's batch goes to another (default 10s)."`
	Copies
	Broker client.Config `embed:""`
	// Origin and Replaces are as in a [flow.PushConfig].
	Origin   flow.Origin `kong:"-"`
	Replaces string      `kong:"-"`
}

// Copies also belongs to the commands that push a model for one job.
type Copies struct {
	Replicas int `env:"KERNFLOW_REPLICAS" enum:"1,2,3,4,5" default:"1" placeholder:"N" help:"Copies of a new model's streams in a cluster (default 1)."`
}

// Check finds the settings that are wrong whatever the model.
func (c Settings) Check(name string) error {
	if err := service.CheckNames("model", name); err != nil {
		return err
	}
	if min(c.InputMB, c.ResultMB) < 1 || max(c.InputMB, c.ResultMB) > 1<<30 {
		return setting.Invalidf("{input-mb} and {result-mb} must be from 1 to %d", 1<<30)
	}
	return nil
}

// Outcome is what a push did.
type Outcome struct {
	Digest string
	// Kept and Discarded count the live samples, as far as they could be counted in time.
	Kept, Discarded int
	// Fitted counts those of the kept ones that the new fit has too, and that it therefore does not learn again.
	Fitted int
}

// LiveError returns a model's RMSE on its recent labels, or 0 if that is not to be had soon.
func LiveError(ctx context.Context, conn *client.Conn, name string) float64 {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	status, _, _ := conn.Recorded(ctx, name)
	if s := live.Of(status); s != nil && s.IsOf(status.Digest) && s.RMSE != nil {
		return *s.RMSE
	}
	return 0
}

// Push stores a model and its file under a name.
func (c Settings) Push(ctx context.Context, conn *client.Conn, name string, m *model.Model, file []byte) (Outcome, error) {
	return c.offer(ctx, conn, name, m, file, conn.Push)
}

// Refusal returns the error with which Push would refuse a model, and changes nothing.
func (c Settings) Refusal(ctx context.Context, conn *client.Conn, name string, m *model.Model, file []byte) error {
	_, err := c.offer(ctx, conn, name, m, file, func(ctx context.Context, config flow.PushConfig) (string, error) {
		return "", conn.CheckPush(ctx, config)
	})
	return err
}

func (c Settings) offer(ctx context.Context, conn *client.Conn, name string, m *model.Model, file []byte,
	push func(context.Context, flow.PushConfig) (string, error)) (o Outcome, err error) {
	config := flow.PushConfig{
		Model: name, File: file, Description: served.Describe(m), Force: c.Force, DiscardSamples: c.DiscardSamples,
		Storage: flow.Storage{InputBytes: c.InputMB << 20, ResultBytes: c.ResultMB << 20, Replicas: c.Replicas, AckWait: c.AckWait},
		Origin:  c.Origin, Replaces: c.Replaces, LiveError: LiveError(ctx, conn, name),
	}
	config.Description.Turns = m.Series != nil && !model.IsFirstFormat(file) // a worker that reads no later format knows no turns
	config.Origin.By, config.Origin.Promised = cmp.Or(c.Origin.By, "push"), m.Promised()
	old := c.liveModel(ctx, conn, name)
	if old != nil && heldBy(old) > 0 {
		if o, config.DiscardSamples, err = c.takeOver(ctx, conn, name, old, m, file); err != nil {
			return o, err
		}
	}
	o.Digest, err = push(ctx, config)
	if errors.Is(err, flow.ErrSamplesUnusable) && old != nil && heldBy(old) == 0 {
		config.DiscardSamples = true // the log has only samples that were discarded before, or were incomplete
		o.Digest, err = push(ctx, config)
	}
	switch {
	case errors.Is(err, flow.ErrColumnsChange):
		return o, setting.Errorf("%w; push it under another name, or give {force}, which stops the running sinks that cannot do without them", err)
	case errors.Is(err, flow.ErrSamplesUnusable):
		return o, setting.Errorf("%w; "+adviceToDiscard, err, name)
	}
	return o, err
}
