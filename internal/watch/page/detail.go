package page

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/watch/live"
)

// sharedDetail is the reading of one model that all browsers share, whichever unit they look at.
type sharedDetail struct {
	reading singleflight.Group
	last    atomic.Pointer[detail]
}

type detail struct {
	status        flow.ModelStatus
	record        *live.Record
	time, expires time.Time
}

// detail is the overview of one model, with its jobs, failures and charts. It has no model if there is none of that name.
func (v *views) detail(name, unit string) overview {
	o := v.overview()
	if o.Models = slices.DeleteFunc(o.Models, func(m modelView) bool { return m.Name != name }); len(o.Models) == 0 {
		return o
	}
	found, _ := v.details.LoadOrStore(name, &sharedDetail{})
	shared := found.(*sharedDetail)
	if o.Stale == "" {
		if err := shared.refresh(v.conn(), name); errors.Is(err, flow.ErrNoModel) {
			o.Models = nil
			return o
		} else if err != nil {
			o.Stale = "the broker is slow to answer"
		}
	}
	d := shared.last.Load()
	if d == nil {
		return o
	}
	// Only the overview has asked the workers.
	m, listed := d.status, o.Models[0]
	m.Blocked, m.Warnings, m.KeyedWarnings, m.Workers = listed.Blocked, listed.Warnings, listed.KeyedWarnings, listed.Workers
	o.Read, o.Models[0] = d.time, modelView{m, live.Problems(m, d.time), d.record.View(unit, d.time)}
	return o
}

// refresh reads the model again, unless the last reading is recent.
func (s *sharedDetail) refresh(conn *client.Conn, name string) error {
	if last := s.last.Load(); last != nil && time.Now().Before(last.expires) {
		return nil
	}
	select {
	case <-time.After(patience):
		return context.DeadlineExceeded
	case done := <-s.reading.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		start := time.Now()
		status, parts, err := conn.Recorded(ctx, name)
		if err != nil {
			return nil, err
		}
		status.Jobs = newestJobs(status.Jobs)
		record, now := live.Read(parts), time.Now()
		// A lone browser asks once a second, and gets a new reading each time. A large record is read less often.
		s.last.Store(&detail{status, record, now, now.Add(min(max(900*time.Millisecond, 4*now.Sub(start)), 5*time.Second))})
		return nil, nil
	}):
		return done.Err
	}
}

// forgetDetails frees the readings of models that have gone, or that nobody has looked at for long.
func (v *views) forgetDetails(status flow.Status) {
	const keptFor = 10 * time.Minute
	v.details.Range(func(name, shared any) bool {
		last := shared.(*sharedDetail).last.Load()
		if last != nil && time.Since(last.time) > keptFor || !slices.ContainsFunc(status.Models, func(m flow.ModelStatus) bool { return m.Name == name }) {
			v.details.Delete(name)
		}
		return true
	})
}

// newestJobs returns the jobs to list, with those that have not ended first.
func newestJobs(jobs []flow.JobStatus) []flow.JobStatus {
	const most = 20
	open := slices.DeleteFunc(slices.Clone(jobs), func(j flow.JobStatus) bool { return j.Ended })
	jobs = append(open, slices.DeleteFunc(jobs, func(j flow.JobStatus) bool { return !j.Ended })...)
	return jobs[:min(len(jobs), most)]
}
