package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/kernflow/kernflow/flow/internal/feed"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/recorder"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// ModelStatus is how one model stands.
type ModelStatus struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Backlog counts the batches of queries that wait or are being computed, and the messages of a feed that are not yet joined.
	Backlog uint64 `json:"backlog"`
	// SampleBatches counts those in the log, and not those that only a snapshot holds.
	SampleBatches uint64 `json:"sample_batches"`
	InputBytes    uint64 `json:"input_bytes"`
	InputLimit    int64  `json:"input_limit"`
	ResultBytes   uint64 `json:"result_bytes"`
	ResultLimit   int64  `json:"result_limit"`
	Replicas      int    `json:"replicas"`
	// Blocked says why the model's rows stand still or its feed discards readings, and what to do, if they do.
	Blocked string `json:"blocked,omitempty"`
	// Warnings say the same of what will block it, or slows it.
	Warnings []string `json:"warnings,omitempty"`
	// Notes are those of the model's [Joiner].
	Notes []string    `json:"notes,omitempty"`
	Jobs  []JobStatus `json:"jobs"`
	// Workers has the IDs of those that serve it.
	Workers []string `json:"workers,omitempty"`
	// Live is the last summary of the workers' [Recorder], if there is one.
	Live json.RawMessage `json:"live,omitempty"`
	// Failed counts the Failures.
	Failed   int       `json:"failed"`
	Failures []Failure `json:"failures"`
	// KeyedWarnings and KeyedNotes are Warnings and Notes, with what tells one from another over time.
	KeyedWarnings []Note `json:"-"`
	KeyedNotes    []Note `json:"-"`
	// LastFailures has the newest failure of queries, and the newest of the rest. [Bus.Health] gives them too.
	LastFailures []DatedFailure `json:"-"`

	// sinceDelivery is how long no worker has taken a batch, if some wait.
	sinceDelivery time.Duration
	feed          feed.Status
}

// DatedFailure is a Failure, with the broker's time at which it was listed.
type DatedFailure struct {
	Failure
	Time time.Time
}

func (m *ModelStatus) warn(key, text string) {
	m.Warnings, m.KeyedWarnings = append(m.Warnings, text), append(m.KeyedWarnings, Note{Key: key, Text: text, Lasting: true})
}

// JobStatus is how one job stands.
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
	// Guest is as in [SinkConfig].
	Guest bool `json:"guest,omitempty"`
	// Stalled is how long a result has waited for a sink that is not moving, or 0.
	Stalled time.Duration `json:"stalled_ns,omitempty"`
}

// Status is how a broker stands.
type Status struct {
	Models  []ModelStatus  `json:"models"`
	Workers []WorkerStatus `json:"workers"`
	// Store says why the broker cannot store anything, if a worker has found that it cannot.
	Store string `json:"store,omitempty"`
	// Problems are the calls to the broker that keep failing for workers.
	Problems []string `json:"problems,omitempty"`
}

// Status describes every model, with what the workers say of them.
func (b *Bus) Status(ctx context.Context) (Status, error) {
	return b.status(ctx, true)
}

// Health is like Status, for asking often. It leaves out the Failures, and the jobs without an unfinished sink.
func (b *Bus) Health(ctx context.Context) (Status, error) {
	return b.status(ctx, false)
}

func (b *Bus) status(ctx context.Context, details bool) (s Status, err error) {
	var reports []workerReport
	var both errgroup.Group
	both.Go(func() (err error) {
		reports, err = b.pingWorkers(ctx, pingTimeout)
		return err
	})
	s.Models, err = b.models(ctx, details)
	if err = cmp.Or(err, both.Wait()); err != nil {
		return Status{}, err
	}
	for i := range s.Models {
		s.Models[i].addWorkers(reports)
		s.Models[i].addFeed(reports)
	}
	for _, r := range reports {
		s.Problems, s.Store = append(s.Problems, r.Problems...), cmp.Or(s.Store, r.Store)
	}
	s.Workers, s.Problems = workerStatuses(reports), slices.Compact(slices.Sorted(slices.Values(s.Problems)))
	return s, nil
}

// Models returns every model, by name. Unlike Status, it does not ask the workers.
func (b *Bus) Models(ctx context.Context) ([]ModelStatus, error) { return b.models(ctx, true) }

func (b *Bus) models(ctx context.Context, details bool) ([]ModelStatus, error) {
	logs, err := b.findLogs(ctx, "*")
	if err != nil {
		return nil, err
	}
	models := make([]ModelStatus, len(logs))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(8)
	for i, l := range logs {
		reads.Go(func() error {
			if err := l.Open(ctx); err != nil {
				return jet.Ignore(err, ErrNoModel)
			}
			status, err := l.status(ctx, details)
			if err == nil {
				models[i] = *status
			}
			return jet.Ignore(err, ErrNoModel)
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	models = slices.DeleteFunc(models, func(m ModelStatus) bool { return m.Name == "" })
	slices.SortFunc(models, func(a, b ModelStatus) int { return cmp.Compare(a.Name, b.Name) })
	return models, nil
}

// statusReads bounds the records of one kind that a status reads.
const statusReads = 100

// jobTable gathers what the streams say of jobs.
type jobTable map[string]*JobStatus

func (t jobTable) job(name string) *JobStatus {
	if t[name] == nil {
		t[name] = &JobStatus{Name: name, Sinks: []SinkStatus{}}
	}
	return t[name]
}

// busiestFirst orders keys of the form kind.job..., and keeps as many as may be read.
func (t jobTable) busiestFirst(keys []string) []string {
	held := func(key string) uint64 {
		j := t.job(jobOf(key))
		return j.Waiting + j.Results
	}
	for _, key := range keys {
		held(key) // lists the job
	}
	slices.SortFunc(keys, func(a, b string) int { return cmp.Or(cmp.Compare(held(b), held(a)), cmp.Compare(a, b)) })
	return keys[:min(len(keys), statusReads)]
}

// status takes a number of requests that does not depend on how many jobs and sources there have been.
func (l *modelLog) status(ctx context.Context, details bool) (*ModelStatus, error) {
	p, err := l.newestPush(ctx)
	if err != nil && p.seq == 0 {
		return nil, err
	}
	input, err := l.Info(ctx, l.Input, l.Subject(">"))
	if err != nil {
		return nil, err
	}
	results, err := l.Info(ctx, l.Results, "")
	underPressure := err == nil && fillRatio(results) > releaseFill
	if details && err == nil || underPressure {
		results, err = l.Info(ctx, l.Results, l.Subject(">"))
	}
	if err != nil {
		return nil, err
	}
	m, jobs := &ModelStatus{
		Name: l.Model, Digest: p.Digest, SampleBatches: input.State.Subjects[l.Subject("samples")], Replicas: input.Config.Replicas,
		InputBytes: input.State.Bytes, InputLimit: input.Config.MaxBytes, ResultBytes: results.State.Bytes, ResultLimit: results.Config.MaxBytes,
		Jobs: []JobStatus{}, Failures: []Failure{},
	}, jobTable{}
	for subject, n := range input.State.Subjects {
		if job, ok := strings.CutPrefix(subject, l.Subject("queries", "")); ok {
			jobs.job(job).Waiting = n
			m.Backlog += n
		}
	}
	if p.Feed > 0 {
		if m.feed, err = feed.ReadStatus(ctx, l.Streams); err != nil {
			return nil, err
		}
		m.Backlog, m.KeyedNotes = m.Backlog+m.feed.Backlog, m.feed.Notes
		for _, note := range m.feed.Notes {
			m.Notes = append(m.Notes, note.Text)
		}
	}
	if m.Backlog > 0 {
		queue, err := l.Queue(ctx)
		if err != nil {
			return nil, err
		}
		m.sinceDelivery = jet.BrokerTime(input).Sub(*cmp.Or(queue.Delivered.Last, &queue.Created))
	}
	for subject, n := range results.State.Subjects {
		jobs.job(wire.LastToken(subject)).Results = n
	}
	if err := l.addSinks(ctx, jobs, results, details || underPressure); err != nil {
		return nil, err
	}
	if err := l.addFailures(ctx, m, jobs, details); err != nil {
		return nil, err
	}
	if m.Live, err = recorder.Summary(ctx, l.Streams); err != nil {
		return nil, err
	}
	if details {
		if err := l.addEnds(ctx, jobs); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(jobs)) {
		m.Jobs = append(m.Jobs, *jobs[name])
	}
	largestResult := jet.StoredSize(l.MessageLimit(l.Results)) + wire.HeaderRoom
	m.diagnose(m.ResultLimit > 0 && int64(m.ResultBytes)+largestResult > m.ResultLimit)
	if m.Blocked == "" && m.feed.StoreFull != "" {
		m.Blocked = fmt.Sprintf("in the feed of model %q, %s", m.Name, m.feed.StoreFull)
	}
	if !details {
		m.Jobs = slices.DeleteFunc(m.Jobs, func(j JobStatus) bool { return len(j.unfinishedSinks()) == 0 })
	}
	return m, nil
}

func (l *modelLog) addSinks(ctx context.Context, jobs jobTable, results *jetstream.StreamInfo, finishedToo bool) error {
	keys, err := l.StateKeys(ctx, sinkKey("*", "*"))
	if err != nil {
		return err
	}
	sinks, err := jet.ReadStates[sinkRecord](ctx, l.Streams, jobs.busiestFirst(keys))
	if err != nil {
		return err
	}
	for _, s := range sinks {
		job, name := sinkOf(s)
		status := SinkStatus{Name: name, Done: s.Record.Done, Guest: s.Record.Guest != ""}
		if silent := jet.BrokerTime(results).Sub(s.Time); !status.Done && status.Guest && silent > guestLease {
			continue
		} else if !status.Done && silent > stalledAfter && s.Record.Holds < results.State.LastSeq {
			oldest, err := l.Next(ctx, l.Results, l.Subject("results", job), s.Record.Holds+1)
			if err != nil {
				return err
			} else if oldest != nil && jet.BrokerTime(results).Sub(oldest.Time) > stalledAfter {
				status.Stalled = jet.BrokerTime(results).Sub(oldest.Time)
			}
		}
		jobs.job(job).Sinks = append(jobs.job(job).Sinks, status)
	}
	if !finishedToo {
		return nil
	}
	keys, err = l.StateKeys(ctx, collectedKey("*", "*"))
	for _, key := range keys {
		j, name := jobs.job(jobOf(key)), wire.LastToken(key)
		j.Ended = j.Name != DefaultJob
		if j.Ended && !slices.ContainsFunc(j.Sinks, func(s SinkStatus) bool { return s.Name == name && !s.Guest }) {
			j.Sinks = append(j.Sinks, SinkStatus{Name: name, Done: true})
		}
	}
	return err
}

func (l *modelLog) addFailures(ctx context.Context, m *ModelStatus, jobs jobTable, details bool) error {
	for _, pattern := range []string{failedKey("*", "*"), skippedKey("*")} {
		keys, err := l.StateKeys(ctx, pattern)
		if err != nil {
			return err
		}
		if m.Failed += len(keys); len(keys) == 0 {
			continue
		}
		last, err := jet.ReadStored[Failure](ctx, l.Streams, pattern)
		if err != nil {
			return err
		}
		if m.LastFailures = append(m.LastFailures, DatedFailure{last.Record, last.Time}); !details {
			continue
		}
		failures, err := jet.ReadStates[Failure](ctx, l.Streams, keys)
		if err != nil {
			return err
		}
		for _, f := range failures {
			m.Failures = append(m.Failures, f.Record)
			if f.Record.Job != "" {
				jobs.job(f.Record.Job)
			}
		}
	}
	slices.SortFunc(m.Failures, func(a, b Failure) int { return cmp.Compare(a.Seq, b.Seq) })
	return nil
}

func (l *modelLog) addEnds(ctx context.Context, jobs jobTable) error {
	if source, err := l.Next(ctx, l.State, l.Subject("state", sourceKey(DefaultJob, "*")), 1); err != nil {
		return err
	} else if source != nil {
		jobs.job(DefaultJob)
	}
	var keys []string
	for name, j := range jobs {
		if !j.Ended && name != DefaultJob {
			keys = append(keys, jobKey(name))
		}
	}
	records, err := jet.ReadStates[jobRecord](ctx, l.Streams, jobs.busiestFirst(keys))
	for _, r := range records {
		jobs.job(wire.LastToken(r.Key)).Ended = r.Record.End > 0
	}
	return err
}

const (
	// stalledAfter is how long a result may wait before its sink counts as not moving.
	stalledAfter = 3 * time.Second
	// A stalled sink is warned of after this long, or once the results are this full.
	warnAfter = time.Minute
	warnFill  = 0.25
	// Results beyond releaseFill by this much are not just waiting for the next release.
	unreleasedFill = 0.625
	fullLog        = 0.875
	// unservedAfter lets workers restart before their model counts as blocked.
	unservedAfter = 30 * time.Second
)

func (j JobStatus) unfinishedSinks() []SinkStatus {
	return slices.DeleteFunc(slices.Clone(j.Sinks), func(s SinkStatus) bool { return s.Done })
}

// diagnose says what holds a model's results back. A sink that is slow, but moves, only makes producers wait.
func (m *ModelStatus) diagnose(resultsFull bool) {
	fill := float64(m.ResultBytes) / float64(m.ResultLimit)
	jobs := slices.SortedStableFunc(slices.Values(m.Jobs), func(a, b JobStatus) int { return cmp.Compare(b.Results, a.Results) })
	var causes []Note
	for i, j := range jobs {
		if i == 0 && len(j.Sinks) == 0 && j.Results > 0 && fill > unreleasedFill {
			causes = append(causes, Note{Key: "sink/" + j.Name, Text: fmt.Sprintf("job %q has no sink; start one, or drop the job with `kernflow job rm %s %[1]s`", j.Name, m.Name)})
		}
		for _, s := range j.unfinishedSinks() {
			if s.Stalled > warnAfter || s.Stalled > 0 && fill > warnFill {
				causes = append(causes, Note{Key: "sink/" + j.Name + "/" + s.Name, Text: fmt.Sprintf("job %q has waited %v for its sink %q; start it, or retire it with `kernflow job rm %s %[1]s --sink %[3]s`",
					j.Name, s.Stalled.Round(time.Second), s.Name, m.Name)})
			}
		}
	}
	for i, cause := range causes {
		switch {
		case i == 0 && resultsFull:
			m.Blocked = fmt.Sprintf("the results of model %q are full, because %s", m.Name, cause.Text)
		case fill > warnFill:
			m.warn(cause.Key, fmt.Sprintf("the results of model %q are %.0f%% full and will block it, because %s", m.Name, 100*fill, cause.Text))
		default:
			m.warn(cause.Key, fmt.Sprintf("the results of model %q are not being written, because %s", m.Name, cause.Text))
		}
	}
}

// addWorkers says if no worker can answer the model.
func (m *ModelStatus) addWorkers(reports []workerReport) {
	var declines []Note
	for _, r := range reports {
		if d, ok := r.Declined[m.Name]; ok {
			declines = append(declines, Note{Key: "declined/" + r.ID, Text: fmt.Sprintf("worker %s on %s: %s", r.ID, r.Host, d.Reason)})
		} else if r.serves(m.Name) {
			m.Workers = append(m.Workers, r.ID)
		}
	}
	idle := fmt.Sprintf("no worker serves model %q; start a `worker`, or add the model to one's list", m.Name)
	switch {
	case len(m.Workers) > 0:
		for _, decline := range declines {
			m.warn(decline.Key, fmt.Sprintf("model %q is left to the others by %s", m.Name, decline.Text))
		}
	case len(declines) > 0:
		m.Blocked = fmt.Sprintf("no worker can load model %q, so its rows wait; %s", m.Name, declines[0].Text)
	case m.Blocked == "" && m.InputLimit > 0 && float64(m.InputBytes) > fullLog*float64(m.InputLimit):
		m.Blocked = "the log is full, and " + idle
	case m.Blocked == "" && m.Backlog > 0 && m.sinceDelivery > unservedAfter:
		m.Blocked = idle
	case m.Backlog > 0:
		m.warn("no_worker", idle)
	}
}
