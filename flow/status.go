package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// ModelStatus is a snapshot of one model.
type ModelStatus struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Backlog counts the batches of queries that wait or are being computed.
	Backlog       uint64 `json:"backlog"`
	SampleBatches uint64 `json:"sample_batches"`
	InputBytes    uint64 `json:"input_bytes"`
	InputLimit    int64  `json:"input_limit"`
	ResultBytes   uint64 `json:"result_bytes"`
	ResultLimit   int64  `json:"result_limit"`
	Replicas      int    `json:"replicas"`
	// Blocked says which job keeps the result stream full, if one does.
	Blocked  string      `json:"blocked,omitempty"`
	Jobs     []JobStatus `json:"jobs"`
	Failures []Failure   `json:"failures"`
}

// JobStatus is a snapshot of one job.
type JobStatus struct {
	Name string `json:"name"`
	// Waiting counts batches without a result, and Results the messages that the broker still holds.
	Waiting uint64       `json:"waiting"`
	Results uint64       `json:"results"`
	Ended   bool         `json:"ended"`
	Sinks   []SinkStatus `json:"sinks"`
}

// SinkStatus names a sink that has started on a job. It may not be running now.
type SinkStatus struct {
	Name string `json:"name"`
	Done bool   `json:"done"`

	holds uint64
}

// WorkerStatus identifies a running worker.
type WorkerStatus struct {
	ID   string `json:"id"`
	Host string `json:"host"`
	PID  int    `json:"pid"`
}

// Models returns every model, by name.
func (b *Bus) Models(ctx context.Context) ([]ModelStatus, error) {
	logs, err := b.findLogs(ctx, "*")
	if err != nil {
		return nil, err
	}
	models := []ModelStatus{}
	for _, l := range logs {
		var status *ModelStatus
		if err = l.open(ctx); err == nil {
			status, err = l.status(ctx)
		}
		if err == nil {
			models = append(models, *status)
		} else if !errors.Is(err, ErrNoModel) {
			return nil, err
		}
	}
	slices.SortFunc(models, func(a, b ModelStatus) int { return cmp.Compare(a.Name, b.Name) })
	return models, nil
}

func (l *modelLog) status(ctx context.Context) (*ModelStatus, error) {
	p, err := l.newestPointer(ctx)
	if err != nil && p.seq == 0 {
		return nil, err
	}
	input, err := l.info(ctx, l.inputName(), l.subject(">"))
	if err != nil {
		return nil, err
	}
	results, err := l.info(ctx, l.resultsName(), l.subject(">"))
	if err != nil {
		return nil, err
	}
	m := &ModelStatus{
		Name: l.model, Digest: p.Digest, SampleBatches: input.State.Subjects[l.subject("samples")], Replicas: input.Config.Replicas,
		InputBytes: input.State.Bytes, InputLimit: input.Config.MaxBytes, ResultBytes: results.State.Bytes, ResultLimit: results.Config.MaxBytes,
		Jobs: []JobStatus{}, Failures: []Failure{},
	}
	for subject, n := range input.State.Subjects {
		if job, ok := strings.CutPrefix(subject, l.subject("queries", "")); ok {
			m.addJob(job).Waiting = n
			m.Backlog += n
		}
	}
	for subject, n := range results.State.Subjects {
		m.addJob(lastToken(subject)).Results = n
	}
	if err := l.addRecords(ctx, m); err != nil {
		return nil, err
	}
	slices.SortFunc(m.Jobs, func(a, b JobStatus) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(m.Failures, func(a, b Failure) int { return cmp.Compare(a.Seq, b.Seq) })
	if m.ResultLimit > 0 && int64(m.ResultBytes)+storedSize(l.messageLimit(l.results))+headerRoom > m.ResultLimit {
		m.Blocked = m.blocker()
	}
	return m, nil
}

func (l *modelLog) addRecords(ctx context.Context, m *ModelStatus) error {
	jobs, err := listState[jobRecord](ctx, l, jobKey("*"))
	if err != nil {
		return err
	}
	for key, r := range jobs {
		if r.End > 0 || r.Source != "" || r.Released > 0 {
			m.addJob(lastToken(key)).Ended = r.End > 0
		}
	}
	sources, err := listState[progress](ctx, l, sourceKey(DefaultJob, "*"))
	if err != nil {
		return err
	} else if len(sources) > 0 {
		m.addJob(DefaultJob)
	}
	sinks, err := listState[sinkRecord](ctx, l, sinkKey("*", "*"))
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(sinks)) {
		job := m.addJob(strings.Split(key, ".")[1])
		job.Sinks = append(job.Sinks, SinkStatus{Name: lastToken(key), Done: sinks[key].Done, holds: sinks[key].Holds})
	}
	for _, pattern := range []string{failedKey("*", "*"), skippedKey("*")} {
		failures, err := listState[Failure](ctx, l, pattern)
		if err != nil {
			return err
		}
		for _, f := range failures {
			if m.Failures = append(m.Failures, f); f.Job != "" {
				m.addJob(f.Job)
			}
		}
	}
	return nil
}

func (m *ModelStatus) job(name string) *JobStatus {
	if i := slices.IndexFunc(m.Jobs, func(j JobStatus) bool { return j.Name == name }); i >= 0 {
		return &m.Jobs[i]
	}
	return nil
}

func (m *ModelStatus) addJob(name string) *JobStatus {
	if m.job(name) == nil {
		m.Jobs = append(m.Jobs, JobStatus{Name: name, Sinks: []SinkStatus{}})
	}
	return m.job(name)
}

// blocker blames the job that holds the most results.
func (m *ModelStatus) blocker() string {
	if len(m.Jobs) == 0 {
		return ""
	}
	job := slices.MaxFunc(m.Jobs, func(a, b JobStatus) int { return cmp.Compare(a.Results, b.Results) })
	cause := "has no sink; start one"
	if behind := slices.DeleteFunc(slices.Clone(job.Sinks), func(s SinkStatus) bool { return s.Done }); len(behind) > 0 {
		last := slices.MinFunc(behind, func(a, b SinkStatus) int { return cmp.Compare(a.holds, b.holds) })
		cause = fmt.Sprintf("waits for its sink %q, which is slow or has stopped; start it", last.Name)
	} else if len(job.Sinks) > 0 {
		return "" // the next housekeeping releases them
	}
	return fmt.Sprintf("the results of model %q are full, because job %q %s, or drop the job with `kernflow job rm %[1]s %[2]s`", m.Name, job.Name, cause)
}

// Workers returns the workers that answer within a quarter of a second.
func (b *Bus) Workers(ctx context.Context) ([]WorkerStatus, error) {
	return b.workers(ctx, 250*time.Millisecond)
}

func (b *Bus) workers(ctx context.Context, patience time.Duration) ([]WorkerStatus, error) {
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
	workers := []WorkerStatus{}
	for {
		reply, err := replies.NextMsgWithContext(listening)
		if err != nil {
			slices.SortFunc(workers, func(a, b WorkerStatus) int { return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.PID, b.PID)) })
			return workers, ctx.Err()
		}
		var w WorkerStatus
		if json.Unmarshal(reply.Data, &w) == nil {
			workers = append(workers, w)
		}
	}
}
