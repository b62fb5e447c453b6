package page

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/watch/live"
)

// overview is the first view. static/types.d.ts describes it for the browser.
type overview struct {
	// Now is the server's clock, and Read is when the broker last answered, if it has.
	Now  time.Time `json:"now"`
	Read time.Time `json:"read,omitzero"`
	// Stale says why the rest may be out of date.
	Stale    string              `json:"stale,omitempty"`
	Problems []live.Problem      `json:"problems"`
	Models   []modelView         `json:"models"`
	Workers  []flow.WorkerStatus `json:"workers"`
}

type modelView struct {
	flow.ModelStatus
	Problems []live.Problem `json:"problems"`
	History  *live.View     `json:"history,omitempty"`
}

// views builds the page's JSON. All browsers share one recent reading of the broker's status.
type views struct {
	conn    func() *client.Conn
	reading singleflight.Group
	last    atomic.Pointer[reading]
	// details has a *sharedDetail for each model whose view was asked for.
	details sync.Map
}

type reading struct {
	flow.Status
	time time.Time
}

const (
	patience = 2 * time.Second
	// A reading lasts a second, and this much more for each model, so that many models do not keep the broker busy.
	lifetimePerModel = 40 * time.Millisecond
)

// status returns the last reading, which may be nil, and why it is stale if it is.
func (v *views) status() (_ *reading, stale string) {
	conn, last := v.conn(), v.last.Load()
	if conn != nil && conn.IsRefused() {
		return last, "the broker refuses kernflow's login; start kernflow again with the right user and password, or token"
	} else if conn == nil || !conn.IsConnected() {
		return last, "the broker is not answering; check that it is running"
	} else if last != nil && time.Since(last.time) < time.Second+time.Duration(len(last.Models))*lifetimePerModel {
		return last, ""
	}
	select {
	case <-time.After(patience):
		return last, "the broker is slow to answer"
	case done := <-v.reading.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		status, err := conn.Health(ctx)
		if err == nil {
			status.Store = cmp.Or(conn.StoreProblem(ctx), status.Store)
			v.last.Store(&reading{status, time.Now()})
			v.forgetDetails(status)
		}
		return nil, err
	}):
		if done.Err != nil {
			return last, "the broker cannot be read: " + done.Err.Error()
		}
		return v.last.Load(), ""
	}
}

func (v *views) overview() overview {
	last, stale := v.status()
	o := overview{Now: time.Now(), Stale: stale}
	if last == nil {
		return o
	}
	o.Read, o.Workers = last.time, last.Workers
	o.Problems = live.BrokerProblems(last.Status)
	for _, m := range last.Models {
		m.Jobs = nil
		o.Models = append(o.Models, modelView{ModelStatus: m, Problems: live.Problems(m, last.time)})
	}
	return o
}
