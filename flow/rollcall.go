package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

// WorkerStatus identifies a running worker.
type WorkerStatus struct {
	ID   string `json:"id"`
	Host string `json:"host"`
	PID  int    `json:"pid"`
}

// workerReport is a worker's answer to a roll call.
type workerReport struct {
	WorkerStatus
	// Snapshots is false for the workers of releases that know none.
	Snapshots bool `json:"snapshots,omitempty"`
	// Only names the worker's models, unless it serves all.
	Only []string `json:"only,omitempty"`
	// Declined has the models that it cannot load, by name.
	Declined map[string]declineReport `json:"declined,omitempty"`
	Problems []string                 `json:"problems,omitempty"`
	Store    string                   `json:"store,omitempty"`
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

func (w *worker) introduce(msg *nats.Msg) {
	host, _ := os.Hostname()
	report := workerReport{
		WorkerStatus: WorkerStatus{ID: w.id, Host: host, PID: os.Getpid()},
		Snapshots:    true, Only: w.config.Models, Declined: map[string]declineReport{}, Problems: w.Stuck(), Store: w.link.recentStoreFault(),
	}
	w.mu.Lock()
	for name, m := range w.served {
		if d := m.declined.Load(); d != nil {
			report.Declined[name] = declineReport{d.pointer, shortReason(d.reason)}
		}
		if problem := m.problem.Load(); problem != nil {
			report.Problems = append(report.Problems, *problem)
		}
	}
	w.mu.Unlock()
	body, _ := json.Marshal(report)
	_ = msg.Respond(body) // the asker times out
}

// Workers returns the workers that answer within a quarter of a second.
func (b *Bus) Workers(ctx context.Context) ([]WorkerStatus, error) {
	reports, err := b.rollCall(ctx, rollCallTime)
	return identities(reports), err
}

const rollCallTime = 250 * time.Millisecond

func identities(reports []workerReport) []WorkerStatus {
	workers := make([]WorkerStatus, len(reports))
	for i, r := range reports {
		workers[i] = r.WorkerStatus
	}
	return workers
}

func (b *Bus) rollCall(ctx context.Context, patience time.Duration) (reports []workerReport, err error) {
	replies, err := b.conn.SubscribeSync(b.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }()
	if err := b.conn.PublishRequest(workersSubject, replies.Subject, nil); err != nil {
		return nil, err
	}
	listening, cancel := context.WithTimeout(ctx, patience)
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

// rollCalls is how many calls, half a second apart, a worker must miss to count as
// dead. They span the time that clients take to reconnect after an outage.
const rollCalls = 6

// anyRollCall reports whether the answers to one of several roll calls satisfy found.
func (w *worker) anyRollCall(ctx context.Context, found func([]workerReport) bool) (bool, error) {
	for calls := 0; calls < rollCalls; calls++ {
		reports, err := w.rollCall(ctx, 2*rollCallTime)
		if ctx.Err() != nil || w.conn.IsClosed() {
			return false, cmp.Or(err, nats.ErrConnectionClosed)
		} else if found(reports) {
			return true, nil
		}
		if !answered(reports, w.id) {
			calls = -1 // a worker that cannot hear itself is in an outage, and starts again
			_ = sleep(ctx, rollCallTime)
		}
	}
	return false, nil
}
