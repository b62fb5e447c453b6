package serve

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/watch/metrics"
	"github.com/kernflow/kernflow/internal/watch/page"
)

// Page says where the page of the running models is served, with /metrics and /healthz.
type Page struct {
	Address, Password string
}

// Check is for the commands that exist to show the page.
func (p Page) Check() error {
	if p.Password == "" && !page.IsLoopback(p.Address) {
		return setting.Invalidf("the page shows your data, and %s is not a loopback address; set KERNFLOW_PAGE_PASSWORD", p.Address)
	}
	return nil
}

// Handler is for a [metrics.Config].
func (p Page) Handler(log *slog.Logger) func(string, func() *client.Conn) http.Handler {
	return func(address string, conn func() *client.Conn) http.Handler {
		if p.Password != "" || page.IsLoopback(address) {
			log.Info("serving the page", "url", "http://"+address+"/")
		}
		return page.New(address, p.Password, conn)
	}
}

// Watch serves the page for any broker, until ctx ends.
func Watch(ctx context.Context, broker client.Config, at Page, to feedback.Reporter) error {
	if err := at.Check(); err != nil {
		return err
	}
	monitor, err := metrics.Start(metrics.Config{Address: at.Address, Page: at.Handler(to.Log)}, to.Log)
	if err != nil {
		return err
	}
	defer monitor.Close()
	conn, err := broker.Connect(ctx, to.Log)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // a stop is how it ends
	} else if err != nil {
		return err
	}
	defer conn.Close()
	monitor.Watch(conn)
	<-ctx.Done()
	return nil
}
