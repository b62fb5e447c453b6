package feed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// state is all that decides what a feed's next message gives. A snapshot is its JSON.
type state struct {
	// Settings are the newest push's, and Pushed is when the broker stored that.
	Settings json.RawMessage `json:"settings,omitempty"`
	Pushed   time.Time       `json:"pushed"`
	// Head is the joiner's, and is set only in a snapshot. Parts has the object for each of its parts' names.
	Head  []byte            `json:"joiner,omitempty"`
	Parts map[string]string `json:"parts,omitempty"`
	// BatchRows and BatchBytes cut the steps into batches.
	BatchRows  int `json:"batch_rows"`
	BatchBytes int `json:"batch_bytes"`
	// Turns allows steps to go together.
	Turns bool `json:"turns,omitempty"`
	// Busy is ahead of the last message's time during a rush.
	Busy time.Time `json:"busy,omitzero"`
	// Readings and Labels recognise repeated messages.
	Readings wire.Watermarks `json:"readings"`
	Labels   wire.Watermarks `json:"labels"`
}

const (
	// A snapshot is due after this many messages, an eighth of the feed, or once it would free mostUnsaved bytes.
	snapshotMessages = 2000
	mostUnsaved      = 8 << 20
	// While the store is full the join goes on, until it holds mostHeld bytes that belong there.
	mostHeld = 64 << 20
)

func (j *join) snapshotIfDue(ctx context.Context) error {
	rested := time.Now().After(j.nextSnapshot)
	due := j.bytesSinceSnapshot > j.stream.CachedInfo().Config.MaxBytes/8 || j.joiner.Unsaved() > mostUnsaved ||
		j.at-j.progress.Through >= snapshotMessages && rested
	if j.progress.StoreFull != "" {
		due = rested || j.joiner.Unsaved() > mostHeld
	}
	if !due || j.holds() {
		return nil
	}
	return j.snapshot(ctx)
}

// snapshot stores the state, and then removes the messages that made it and the objects that it does not need.
func (j *join) snapshot(ctx context.Context) error {
	s, start := j.Streams, time.Now()
	if j.recorded.Trying > 0 { // a death from here on is the state's doing, and not the last message's
		j.progress.place = place{Loading: true}
		if err := j.save(ctx); err != nil {
			return err
		}
	}
	var name string
	if err := j.withRoom(ctx, func() (err error) {
		name, err = j.putState(ctx)
		return err
	}); err != nil || j.progress.StoreFull != "" {
		return err
	}
	p := &j.progress
	p.Snapshot, p.Through = name, j.at
	p.SetAside = slices.DeleteFunc(p.SetAside, func(seq uint64) bool { return seq <= j.at })
	if err := j.save(ctx); err != nil {
		return err
	}
	err := cmp.Or(s.Purge(ctx, j.stream, s.Subject(">"), j.at), j.sweep(ctx))
	// Large snapshots take at most a tenth of the time.
	j.bytesSinceSnapshot, j.nextSnapshot = 0, time.Now().Add(10*time.Since(start))
	return err
}

// unload stores the joiner's new parts in the middle of a message that gives very many rows.
func (j *join) unload(ctx context.Context) error {
	if j.progress.StoreFull != "" && j.joiner.Unsaved() <= mostHeld {
		return nil
	}
	return j.withRoom(ctx, func() error {
		_, _, err := j.putParts(ctx)
		return err
	})
}

// withRoom calls put. If the store is full it records that, and tries again for as long as the joiner holds too much to go on.
func (j *join) withRoom(ctx context.Context, put func() error) error {
	for {
		err := put()
		if j.progress.StoreFull = ""; !errors.Is(err, jet.ErrStoreFull) {
			return err
		}
		j.progress.StoreFull = "no snapshot can be stored, so readings pile up until they are refused: " + err.Error()
		j.nextSnapshot = time.Now().Add(j.Term)
		if err := j.save(ctx); err != nil || j.joiner.Unsaved() <= mostHeld {
			return err
		}
		if err := cmp.Or(j.idle(ctx), jet.Sleep(ctx, j.Term)); err != nil {
			return err
		}
	}
}

// putParts stores the joiner's new parts, and returns what its Save does.
func (j *join) putParts(ctx context.Context) (head []byte, parts []string, err error) {
	head, err = jet.CatchPanic(func() (head []byte, err error) {
		head, parts, err = j.joiner.Save(func(name string, part []byte) (err error) {
			if j.state.Parts[name] == "" {
				j.state.Parts[name], err = j.putObject(ctx, part)
			}
			return err
		})
		return head, err
	})
	return head, parts, cmp.Or(j.broken(), err)
}

// putState returns the name of the new snapshot.
func (j *join) putState(ctx context.Context) (string, error) {
	head, parts, err := j.putParts(ctx)
	if err != nil {
		return "", err
	}
	listed := make(map[string]string, len(parts))
	for _, name := range parts {
		if listed[name] = j.state.Parts[name]; listed[name] == "" {
			return "", fmt.Errorf("the joiner lists the part %q, which it has not put", name)
		}
	}
	j.state.Parts = listed
	saved := j.state
	saved.Head = head
	data, err := json.Marshal(saved)
	if err != nil {
		return "", err
	}
	return j.putObject(ctx, data)
}

// restore sets the join to its last snapshot, or to the feed's start.
func (j *join) restore(ctx context.Context) error {
	j.state = state{BatchRows: wire.MaxBatchRows, BatchBytes: j.batchBytes(), Parts: map[string]string{}}
	if j.progress.Snapshot != "" {
		data, err := j.Streams.GetObject(ctx, j.progress.Snapshot)
		if err == nil {
			err = json.Unmarshal(data, &j.state)
		}
		if err != nil {
			return unreadable(err)
		}
	}
	head := j.state.Head
	j.at, j.state.Head, j.state.Readings, j.state.Labels = j.progress.Through, nil, j.state.Readings.Clone(), j.state.Labels.Clone()
	return j.startJoiner(ctx, Start{Head: head})
}

// unreadable explains a failure to read a snapshot or a part.
func unreadable(err error) error {
	if errors.Is(err, jet.ErrObjectMissing) {
		return errors.New("a part of its snapshot is missing from the broker's object store; remove the model, and push it again")
	}
	return fmt.Errorf("its snapshot cannot be read: %w", err)
}

func (j *join) startJoiner(ctx context.Context, start Start) error {
	start.Settings, start.Pushed = j.state.Settings, j.state.Pushed
	start.Fetch = func(name string) ([]byte, error) { return j.fetchPart(ctx, name) }
	joiner, err := jet.CatchPanic(func() (Joiner, error) { return j.NewJoiner(start) })
	if err != nil {
		return cmp.Or(j.fetchFailed, err)
	}
	j.joiner = joiner
	return j.broken()
}

func (j *join) batchBytes() int {
	return min(j.Streams.MessageLimit(j.Streams.Input), wire.PreferredMessageBytes)
}
