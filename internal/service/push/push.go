// Package push puts a model on a broker, for the command line and for Python.
package push

import (
	"context"
	"errors"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/served"
)

// Settings say where a model goes, and how much room it gets there.
type Settings struct {
	Force       bool          `help:"Push even if the result columns change."`
	KeepSamples bool          `help:"Have the new model learn the live samples that the old one holds."`
	InputMB     int64         `name:"input-mb" default:"512" placeholder:"N" help:"MiB for a new model's waiting queries and live samples (default 512)."`
	ResultMB    int64         `name:"result-mb" default:"256" placeholder:"N" help:"MiB for a new model's results (default 256)."`
	AckWait     time.Duration `default:"10s" placeholder:"TIME" help:"For a new model, how soon a dead worker's batch goes to another (default 10s)."`
	Copies
	Broker client.Config `embed:""`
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

// Push stores a model and its file under a name, and returns the digest.
func (c Settings) Push(ctx context.Context, conn *client.Conn, name string, m *model.Model, file []byte) (string, error) {
	digest, err := conn.Push(ctx, flow.PushConfig{
		Model: name, File: file, Description: served.Describe(m), Force: c.Force, KeepSamples: c.KeepSamples,
		Storage: flow.Storage{InputBytes: c.InputMB << 20, ResultBytes: c.ResultMB << 20, Replicas: c.Replicas, AckWait: c.AckWait},
	})
	if errors.Is(err, flow.ErrColumnsChange) {
		return "", setting.Errorf("%w; push it under another name, or give {force}, which stops running sinks at the change", err)
	}
	return digest, err
}
