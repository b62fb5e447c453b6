package feed

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// state is all that decides what a feed's next message gives. A snapshot is its JSON.
type state struct {
	// Settings are the newest push's, and Pushed is when the broker stored that.
	Settings json.RawMessage `json:"settings,omitempty"`
	Pushed   time.Time       `json:"pushed"`
	// Joiner is set only in a snapshot.
	Joiner []byte `json:"joiner,omitempty"`
	// BatchRows and BatchBytes cut the steps into batches.
	BatchRows  int `json:"batch_rows"`
	BatchBytes int `json:"batch_bytes"`
	// Readings and Labels recognise repeated messages.
	Readings wire.Watermarks `json:"readings"`
	Labels   wire.Watermarks `json:"labels"`
}

// A snapshot is due after this many messages, or an eighth of the feed.
const snapshotMessages = 2000

func (j *join) snapshotDue() bool {
	return j.bytesSinceSnapshot > j.stream.CachedInfo().Config.MaxBytes/8 ||
		j.at-j.progress.Through >= snapshotMessages && time.Now().After(j.nextSnapshot)
}

// snapshot stores the state, and then removes the messages that made it.
func (j *join) snapshot(ctx context.Context) (err error) {
	s, start, saved, old := j.Streams, time.Now(), j.state, j.progress.Snapshot
	if saved.Joiner, err = jet.CatchPanic(func() ([]byte, error) {
		head, _, err := j.joiner.Save(func(name string, part []byte) error { return s.PutObject(ctx, "part-"+name, part) })
		return head, err
	}); err != nil {
		return err
	}
	data, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("join-%d-%s", j.at, rand.Text()[:12])
	if err := s.PutObject(ctx, name, data); err != nil {
		return err
	}
	j.progress.Snapshot, j.progress.Through = name, j.at
	if err := j.save(ctx); err != nil {
		return err
	}
	// Large snapshots take at most a tenth of the time.
	j.bytesSinceSnapshot, j.nextSnapshot = 0, time.Now().Add(10*time.Since(start))
	return cmp.Or(s.Purge(ctx, j.stream, s.Subject(">"), j.at), s.DeleteObject(ctx, old))
}

// restore sets the join to its last snapshot, or to the feed's start.
func (j *join) restore(ctx context.Context) error {
	j.state = state{BatchRows: wire.MaxBatchRows, BatchBytes: j.batchBytes()}
	if j.progress.Snapshot != "" {
		data, err := j.Streams.GetObject(ctx, j.progress.Snapshot)
		if err == nil {
			err = json.Unmarshal(data, &j.state)
		}
		if err != nil {
			return fmt.Errorf("its snapshot cannot be read; remove the model, and push it again (%w)", err)
		}
	}
	j.at, j.state.Readings, j.state.Labels = j.progress.Through, j.state.Readings.Clone(), j.state.Labels.Clone()
	return j.startJoiner(ctx, Start{Head: j.state.Joiner})
}

func (j *join) startJoiner(ctx context.Context, start Start) (err error) {
	start.Settings, start.Pushed = j.state.Settings, j.state.Pushed
	start.Fetch = func(name string) ([]byte, error) {
		part, err := j.Streams.GetObject(ctx, "part-"+name)
		j.fetchFailed = cmp.Or(j.fetchFailed, err)
		return part, err
	}
	j.joiner, err = jet.CatchPanic(func() (Joiner, error) { return j.NewJoiner(start) })
	j.state.Joiner = nil
	return err
}

func (j *join) batchBytes() int {
	return min(j.Streams.MessageLimit(j.Streams.Input), wire.PreferredMessageBytes)
}
