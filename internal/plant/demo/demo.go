// Package demo runs a plant's file on a simulated column, whose product drifts, and which then has a fault.
package demo

import (
	"bytes"
	"cmp"
	"context"
	_ "embed" // for the plant's file
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/plant"
	"github.com/kernflow/kernflow/internal/plant/config"
	"github.com/kernflow/kernflow/internal/service/broker"
	"github.com/kernflow/kernflow/internal/service/events"
	"github.com/kernflow/kernflow/internal/service/serve"
)

//go:embed kernflow.yaml
var file []byte

// Run prints the page's address, and then each event, until ctx ends. It moves the process into a temporary folder, which it removes.
func Run(ctx context.Context, page serve.Page, out io.Writer) error {
	if err := page.Check(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "kernflow-demo-")
	if err != nil {
		return err
	}
	defer func() {
		_ = os.Chdir(os.TempDir()) // Windows keeps the working folder
		_ = os.RemoveAll(dir)
	}()
	if err := os.Chdir(dir); err != nil {
		return err
	}
	c := &column{rng: rand.New(rand.NewPCG(1, 1))}
	history := append([]byte(header), c.next(historyRows)...)
	if err := cmp.Or(os.WriteFile("kernflow.yaml", file, 0o600), os.WriteFile("history.csv", history, 0o600), os.WriteFile("sensors.csv", []byte(header), 0o600)); err != nil {
		return err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	up := plant.Up{
		File: &config.Reader{Path: "kernflow.yaml", Title: "the demo's file"}, Page: page, Broker: broker.Config{Store: "store", SyncEvery: time.Hour},
		Ready: func(url string) {
			fmt.Fprintf(out, "Open %s\nA simulated column drifts in %d seconds, a refit then mends its soft sensor, and a fault comes in %d.\n"+
				"It runs the kernflow.yaml in %s. Ctrl-C stops it, and removes that folder.\n", url, driftStarts, faultStarts, dir)
			tasks.Go(func() error { return simulate(ctx, c, out) })
		},
	}
	tasks.Go(func() error {
		_, err := up.Run(ctx, feedback.Discard)
		return err
	})
	return tasks.Wait()
}

// simulate adds a second's rows at a time, and prints the events that have come meanwhile.
func simulate(ctx context.Context, c *column, out io.Writer) error {
	sensors, err := os.OpenFile("sensors.csv", os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer sensors.Close()
	clock := time.NewTicker(time.Second)
	defer clock.Stop()
	for start, printed := time.Now(), 0; ; {
		if _, err := sensors.Write(c.next(rowsPerSecond)); err != nil {
			return err
		}
		all, _ := os.ReadFile("events.jsonl") // there is none before the first event
		for line := range bytes.Lines(all[min(printed, len(all)):]) {
			var e events.Event
			if line[len(line)-1] == '\n' && json.Unmarshal(line, &e) == nil {
				printed += len(line)
				fmt.Fprintf(out, "%3.0f s  %s\n", time.Since(start).Seconds(), e.Text)
			}
		}
		select {
		case <-clock.C:
		case <-ctx.Done():
			return nil
		}
	}
}
