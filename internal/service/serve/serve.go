// Package serve runs the processes that show the page: a broker with workers, and a watcher.
package serve

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/broker"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/worker"
	"github.com/kernflow/kernflow/internal/watch/metrics"
)

// StartBroker starts a standing broker, and says where it listens.
func StartBroker(config broker.Config, to feedback.Reporter) (*broker.Broker, error) {
	config.Logger = to.Log
	server, err := broker.Start(config)
	if errors.Is(err, broker.ErrOpen) {
		return nil, setting.Invalidf("%w; set NATS_TOKEN, or NATS_USER and NATS_PASSWORD, or demand a login in --config, or give --no-auth", err)
	} else if err == nil && !config.NoPort {
		to.Log.Info("broker ready", "address", server.Address())
	}
	return server, err
}

// Serve runs a broker, with some workers in the same process, until ctx ends.
func Serve(ctx context.Context, config broker.Config, workers int, at Page, to feedback.Reporter) error {
	server, err := StartBroker(config, to)
	if err != nil {
		return err
	}
	defer server.Stop()
	monitor, err := metrics.Start(metrics.Config{Address: at.Address, Own: server, Page: at.Handler(to.Log)}, to.Log)
	if err != nil {
		return err
	}
	defer monitor.Close()
	tasks, ctx := errgroup.WithContext(ctx)
	conn, err := client.Config{User: config.User, Password: config.Password, Token: config.Token}.Embedded(server, to.Log)
	if err == nil {
		defer conn.Close()
		monitor.Watch(conn)
	} else if workers > 0 || at.Address != "" {
		return errors.New("this process cannot log in to its own broker; give it a --user or --token that --config allows, or --workers 0")
	}
	for range workers {
		tasks.Go(func() error {
			return worker.Worker{Grace: time.Minute}.Work(ctx, &service.Session{Conn: conn, Monitor: monitor}, to)
		})
	}
	<-ctx.Done()
	return tasks.Wait()
}
