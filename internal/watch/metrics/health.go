package metrics

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/service/client"
)

// CheckHealth asks the process at an address, and returns its faults as an error.
func CheckHealth(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout+3*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/healthz", nil)
	if err != nil {
		return setting.Invalidf("%w", err)
	}
	response, err := (&http.Client{Transport: &http.Transport{}}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 2000))
		return fmt.Errorf("%s is not healthy: %s: %s", address, response.Status, strings.ReplaceAll(strings.TrimSpace(string(reason)), "\n", "; "))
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
func (c *statusCache) get(conn *client.Conn) *datedStatus { return c.getWithin(conn, statusLifetime) }

func (c *statusCache) getWithin(conn *client.Conn, lifetime time.Duration) *datedStatus {
	if last := c.last.Load(); conn == nil || !conn.IsConnected() || last != nil && time.Since(last.read) < lifetime {
		return last
	}
	select {
	case <-time.After(statusTimeout):
	case <-c.reading.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		status, err := conn.Health(ctx)
		if err == nil {
			status.Store = cmp.Or(conn.StoreProblem(ctx), status.Store)
			c.last.Store(&datedStatus{status, time.Now()})
		}
		return nil, err
	}):
	}
	return c.last.Load()
}

// Statuses gives a model's status and its time every few seconds, until ctx ends. All callers share each reading,
// and the more models there are, the rarer those come.
func (m *Monitor) Statuses(ctx context.Context, model string) iter.Seq2[flow.ModelStatus, time.Time] {
	const shortest, perModel = 3 * time.Second, 300 * time.Millisecond
	return func(yield func(flow.ModelStatus, time.Time) bool) {
		for given, lifetime := time.Now(), statusLifetime; ; {
			if status := m.status.getWithin(m.conn.Load(), lifetime); status != nil && status.read.After(given) {
				given, lifetime = status.read, max(shortest, time.Duration(len(status.Models))*perModel)
				if at := slices.IndexFunc(status.Models, func(s flow.ModelStatus) bool { return s.Name == model }); at >= 0 && !yield(status.Models[at], given) {
					return
				}
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(max(time.Until(given.Add(lifetime)), statusLifetime)):
			}
		}
	}
}

// faults says why the process cannot do its job, if it cannot.
func (m *Monitor) faults() (faults []string) {
	if m.broker != nil {
		if problem := m.broker.Problem(); problem != "" {
			return []string{problem}
		}
	}
	conn := m.conn.Load()
	if conn == nil || !conn.IsConnected() {
		return []string{"not connected to the broker"}
	}
	for check := range m.checks.Range {
		faults = append(faults, (*check.(*func() string))())
	}
	slices.Sort(faults)
	faults = slices.Compact(faults)
	if status := m.status.get(conn); status != nil {
		faults = append(faults, status.Store)
		for _, model := range status.Models {
			if len(m.models) == 0 || slices.Contains(m.models, model.Name) {
				faults = append(faults, model.Blocked)
			}
		}
	}
	return slices.DeleteFunc(append(faults, conn.Stuck()...), func(fault string) bool { return fault == "" })
}

// serveLiveness fails only for what a restart would mend. A process outlasts the outages of all others, its broker's included.
func (m *Monitor) serveLiveness(w http.ResponseWriter, _ *http.Request) {
	if conn := m.conn.Load(); conn != nil && conn.IsClosed() {
		http.Error(w, "the connection to the broker is closed for good", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (m *Monitor) serveHealth(w http.ResponseWriter, _ *http.Request) {
	faults := m.faults()
	if len(faults) == 0 {
		fmt.Fprintln(w, "ok")
		return
	}
	for i, fault := range faults {
		if m.hide != nil {
			fault = m.hide(fault)
		}
		faults[i] = words.Printable(fault)
	}
	http.Error(w, strings.Join(faults, "\n"), http.StatusServiceUnavailable)
}
