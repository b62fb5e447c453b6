package page

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/words"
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
	History  *live.History  `json:"history,omitempty"`
}

// views builds the page's JSON. All browsers share one recent reading of the broker's status.
type views struct {
	conn    func() *client.Conn
	reading singleflight.Group
	last    atomic.Pointer[reading]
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
	if conn == nil || !conn.IsConnected() {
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
	if last.Store != "" {
		o.Problems = append(o.Problems, live.Problem{Text: last.Store, Urgent: true})
	}
	for _, problem := range last.Problems {
		o.Problems = append(o.Problems, live.Problem{Text: "a worker is stuck " + problem + "; see its log"})
	}
	for _, m := range last.Models {
		m.Jobs = nil
		o.Models = append(o.Models, modelView{ModelStatus: m, Problems: problemsOf(m, last.time)})
	}
	return o
}

// detail is the overview of one model, read afresh, with its history. It has no model if there is none of that name.
func (v *views) detail(ctx context.Context, name string) overview {
	o := v.overview()
	o.Models = slices.DeleteFunc(o.Models, func(m modelView) bool { return m.Name != name })
	if o.Stale != "" || len(o.Models) == 0 {
		return o
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	m, state, err := v.conn().Recorded(ctx, name)
	if errors.Is(err, flow.ErrNoModel) {
		o.Models = nil
	} else if err != nil {
		o.Stale = "the broker is slow to answer"
	} else {
		listed := o.Models[0]
		m.Blocked, m.Warnings, m.Workers, m.Jobs = listed.Blocked, listed.Warnings, listed.Workers, newestJobs(m.Jobs)
		o.Read, o.Models[0] = time.Now(), modelView{m, problemsOf(m, time.Now()), new(live.HistoryOf(state))}
	}
	return o
}

// newestJobs returns the jobs to list, with those that have not ended first.
func newestJobs(jobs []flow.JobStatus) []flow.JobStatus {
	const most = 20
	open := slices.DeleteFunc(slices.Clone(jobs), func(j flow.JobStatus) bool { return j.Ended })
	jobs = append(open, slices.DeleteFunc(jobs, func(j flow.JobStatus) bool { return !j.Ended })...)
	return jobs[:min(len(jobs), most)]
}

func problemsOf(m flow.ModelStatus, now time.Time) (problems []live.Problem) {
	if m.Blocked != "" {
		problems = append(problems, live.Problem{Text: m.Blocked, Urgent: true})
	} else if len(m.Workers) == 0 && m.Backlog == 0 { // with a backlog, a warning says it
		problems = append(problems, live.Problem{Text: "no worker serves it; start a `worker`", Urgent: true})
	}
	problems = append(problems, live.Of(m).Problems(now)...)
	for _, warning := range m.Warnings {
		problems = append(problems, live.Problem{Text: warning, Urgent: len(m.Workers) == 0})
	}
	if len(m.Notes) > 0 {
		const longest = 160
		problems = append(problems, live.Problem{Text: fmt.Sprintf("%.*s; see its view, and check the source", longest, strings.Split(m.Notes[0], ";")[0])})
	}
	if m.Failed > 0 {
		problems = append(problems, live.Problem{Text: fmt.Sprintf("%s failed or lost rows; see the reasons in its view, and mend the source", words.Plural(m.Failed, "batch"))})
	}
	return problems
}
