package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/singleflight"

	"github.com/kernflow/kernflow/flow"
)

type healthCmd struct {
	Address string `arg:"" help:"The --http address of a running process."`
}

func (c *healthCmd) Run(e *env) error {
	ctx, cancel := context.WithTimeout(e.ctx, statusTimeout+3*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.Address+"/healthz", nil)
	if err != nil {
		return usageError{err}
	}
	response, err := (&http.Client{Transport: &http.Transport{}}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 2000))
		return fmt.Errorf("%s is not healthy: %s: %s", c.Address, response.Status, strings.ReplaceAll(strings.TrimSpace(string(reason)), "\n", "; "))
	}
	return nil
}

// statusCache keeps the broker's last status, so that a slow broker does not make gauges vanish, and frequent checks do not load it.
type statusCache struct {
	reading singleflight.Group
	last    atomic.Pointer[datedStatus]
}

type datedStatus struct {
	flow.Status
	read time.Time
}

const (
	statusLifetime = time.Second
	statusTimeout  = 2 * time.Second
)

// get returns nil until a status has been read.
func (c *statusCache) get(s *session) *datedStatus {
	if last := c.last.Load(); s == nil || !s.conn.IsConnected() || last != nil && time.Since(last.read) < statusLifetime {
		return last
	}
	select {
	case <-time.After(statusTimeout):
	case <-c.reading.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		status, err := s.Health(ctx)
		if err == nil {
			status.Store = cmp.Or(s.storeProblem(ctx), status.Store)
			c.last.Store(&datedStatus{status, time.Now()})
		}
		return nil, err
	}):
	}
	return c.last.Load()
}

// faults says why the process cannot do its job, if it cannot.
func (m *monitor) faults() (faults []string) {
	if m.broker != nil {
		if problem := m.broker.Problem(); problem != "" {
			return []string{problem}
		}
	}
	s := m.session.Load()
	if s == nil || !s.conn.IsConnected() {
		return []string{"not connected to the broker"}
	}
	if status := m.status.get(s); status != nil {
		faults = append(faults, status.Store)
		for _, model := range status.Models {
			if len(m.models) == 0 || slices.Contains(m.models, model.Name) {
				faults = append(faults, model.Blocked)
			}
		}
	}
	return slices.DeleteFunc(append(faults, s.Stuck()...), func(fault string) bool { return fault == "" })
}

func (m *monitor) serveHealth(w http.ResponseWriter, _ *http.Request) {
	faults := m.faults()
	if len(faults) == 0 {
		fmt.Fprintln(w, "ok")
		return
	}
	for i, fault := range faults {
		faults[i] = printable(fault)
	}
	http.Error(w, strings.Join(faults, "\n"), http.StatusServiceUnavailable)
}

// storeSubject is where `kernflow serve` says what is wrong with its store. It is an inbox, which every client may use.
const storeSubject = nats.InboxPrefix + "kernflow.store"

// storeProblem is empty also for another kind of broker.
func (s *session) storeProblem(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	reply, err := s.conn.RequestWithContext(ctx, storeSubject, nil)
	if err != nil {
		return ""
	}
	return string(reply.Data)
}
