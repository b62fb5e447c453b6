package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// WorkerStatus identifies a running worker.
type WorkerStatus struct {
	ID   string `json:"id"`
	Host string `json:"host"`
	PID  int    `json:"pid"`
}

// workerReport is a worker's reply to a ping.
type workerReport struct {
	WorkerStatus
	// Only names the worker's models, unless it serves all.
	Only []string `json:"only,omitempty"`
	// Declined has the models that it cannot load, by name.
	Declined map[string]declineReport `json:"declined,omitempty"`
	// Feeds says why it cannot join the feeds of some models, by name.
	Feeds    map[string]string `json:"feeds,omitempty"`
	Problems []string          `json:"problems,omitempty"`
	Store    string            `json:"store,omitempty"`
}

type declineReport struct {
	Pointer uint64 `json:"pointer"`
	Reason  string `json:"reason"`
}

func (r workerReport) serves(model string) bool {
	return len(r.Only) == 0 || slices.Contains(r.Only, model)
}

func answered(reports []workerReport, id string) bool {
	return slices.ContainsFunc(reports, func(r workerReport) bool { return r.ID == id })
}

func (w *worker) replyToPing(msg *nats.Msg) {
	host, _ := os.Hostname()
	report := workerReport{
		WorkerStatus: WorkerStatus{ID: w.id, Host: host, PID: os.Getpid()},
		Only:         w.config.Models, Declined: map[string]declineReport{}, Feeds: map[string]string{}, Problems: w.Stuck(), Store: w.StoreFault(),
	}
	w.mu.Lock()
	for name, m := range w.served {
		if d := m.declined.Load(); d != nil {
			report.Declined[name] = declineReport{d.pointer, wire.ShortReason(d.reason)}
		}
		if problem := m.problem.Load(); problem != nil {
			report.Problems = append(report.Problems, *problem)
		}
		if runner := m.feed.Load(); runner != nil {
			if problem := runner.Problem(); problem != "" {
				report.Feeds[name] = problem
			}
		}
	}
	w.mu.Unlock()
	body, _ := json.Marshal(report)
	_ = msg.Respond(body) // the asker times out
}

// Workers returns the workers that answer within a quarter of a second.
func (b *Bus) Workers(ctx context.Context) ([]WorkerStatus, error) {
	reports, err := b.pingWorkers(ctx, pingTimeout)
	return workerStatuses(reports), err
}

const pingTimeout = 250 * time.Millisecond

func workerStatuses(reports []workerReport) []WorkerStatus {
	workers := make([]WorkerStatus, len(reports))
	for i, r := range reports {
		workers[i] = r.WorkerStatus
	}
	return workers
}

// pingWorkers broadcasts a ping, and gathers the replies until the timeout.
func (b *Bus) pingWorkers(ctx context.Context, timeout time.Duration) (reports []workerReport, err error) {
	replies, err := b.client.Conn.SubscribeSync(b.client.Conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }()
	if err := b.client.Conn.PublishRequest(wire.WorkersSubject, replies.Subject, nil); err != nil {
		return nil, err
	}
	listening, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		reply, err := replies.NextMsgWithContext(listening)
		if err != nil {
			slices.SortFunc(reports, func(a, b workerReport) int { return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.PID, b.PID)) })
			return reports, ctx.Err()
		}
		var r workerReport
		if json.Unmarshal(reply.Data, &r) == nil {
			reports = append(reports, r)
		}
	}
}

// pingRounds is how many pings, half a second apart, a worker must miss to count as
// dead. They span the time that clients take to reconnect after an outage.
const pingRounds = 6

// pingUntil pings up to pingRounds times, and reports whether the replies to one satisfied found.
func (w *worker) pingUntil(ctx context.Context, found func([]workerReport) bool) (bool, error) {
	for round := 0; round < pingRounds; round++ {
		reports, err := w.bus.pingWorkers(ctx, 2*pingTimeout)
		if ctx.Err() != nil || w.Conn.IsClosed() {
			return false, cmp.Or(err, nats.ErrConnectionClosed)
		} else if found(reports) {
			return true, nil
		}
		if !answered(reports, w.id) {
			round = -1 // without its own reply, this worker is cut off, so the count starts again
			_ = jet.Sleep(ctx, pingTimeout)
		}
	}
	return false, nil
}
