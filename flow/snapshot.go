package flow

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// snapshotOf returns nil for a model that has learned nothing.
func snapshotOf(m Model) ([]byte, error) {
	if learner, ok := m.(Learner); ok {
		return jet.CatchPanic(learner.Snapshot)
	}
	return nil, nil
}

// restore replaces a version's newly loaded model by one that has a snapshot's state.
func (v *version) restore(ctx context.Context, state []byte) error {
	learner, ok := v.model.(Learner)
	if !ok {
		return errNoLearner
	}
	restored, err := jet.CatchPanic(func() (Learner, error) { return learner.Restore(ctx, state) })
	if err == nil {
		v.model = restored
	}
	return err
}

// sampleCount measures some batches of samples.
type sampleCount struct {
	Batches int64 `json:"batches"`
	Bytes   int64 `json:"bytes"`
}

// trimRecord stands in for the samples that have left the log, which are those up to the sequence Through.
type trimRecord struct {
	Through uint64          `json:"through"`
	Marks   wire.Watermarks `json:"marks"`
	// Snapshot is nil if no model needs those samples.
	Snapshot *snapshot `json:"snapshot,omitempty"`
}

// UnmarshalJSON also reads a quoted Through, as earlier releases stored it.
func (r *trimRecord) UnmarshalJSON(data []byte) error {
	type plain trimRecord
	stored := struct {
		*plain
		Through json.Number `json:"through"`
	}{plain: (*plain)(r)}
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	return json.Unmarshal([]byte(stored.Through), &r.Through)
}

// snapshot is the version whose last entry is the trim record's Through.
type snapshot struct {
	Time    time.Time `json:"time"`
	Pointer uint64    `json:"pointer"`
	// Object is zero if the model has learned nothing.
	Object     snapshotObject `json:"rows,omitzero"`
	LastSample uint64         `json:"last_sample"`
	Samples    sampleCount    `json:"samples"`
}

// snapshotObject names the object that holds a Learner's snapshot.
type snapshotObject struct {
	Name string `json:"name"`
	// ArrowParts says that an earlier release stored it, as the learned rows in several Arrow streams.
	ArrowParts bool `json:"arrow_parts,omitempty"`
}

// UnmarshalJSON also reads the bare name that earlier releases stored.
func (o *snapshotObject) UnmarshalJSON(data []byte) error {
	if o.ArrowParts = json.Unmarshal(data, &o.Name) == nil; o.ArrowParts {
		return nil
	}
	type plain snapshotObject
	return json.Unmarshal(data, (*plain)(o))
}

func (l *modelLog) trimmed(ctx context.Context) (trimRecord, error) {
	return jet.ReadState[trimRecord](ctx, l.Streams, trimKey)
}

// snapshotName includes the log sequence, by which a sweep recognises an unfinished upload as outdated.
const snapshotName = "snapshot-%d-%s"

// storeSnapshot stores a version, unless another worker has stored a later one.
func (l *modelLog) storeSnapshot(ctx context.Context, v *version) (trimRecord, error) {
	epoch := l.Epoch()
	s := &snapshot{Time: v.time, Pointer: v.pointer.seq, LastSample: v.lastSample, Samples: v.samples}
	data, err := snapshotOf(v.model)
	if err != nil {
		return trimRecord{}, err
	}
	if len(data) > 0 {
		// A worker without the right to write objects would try for ever.
		upload, cancel := context.WithTimeout(ctx, 30*time.Second+time.Duration(len(data))*20*time.Microsecond)
		defer cancel()
		s.Object.Name = fmt.Sprintf(snapshotName, v.seq, rand.Text()[:12])
		if err := l.PutObject(upload, s.Object.Name, data); err != nil {
			return trimRecord{}, errors.Join(err, l.Purge(ctx, l.Objects, l.ChunkSubject(s.Object.Name), jet.End))
		}
	}
	return jet.UpdateState(ctx, l.Streams, trimKey, func(r *trimRecord) error {
		if l.Epoch() != epoch {
			return jet.ErrOutage
		} else if r.Through < v.seq {
			*r = trimRecord{Through: v.seq, Marks: v.watermarks, Snapshot: s}
		}
		return nil
	})
}

// restore sets a version to the stored snapshot. seq is the query that the replay is heading for.
func (r *replay) restore(ctx context.Context, v *version, trimmed trimRecord, seq uint64) error {
	l, s := r.log, trimmed.Snapshot
	missing := func() error {
		now, err := l.trimmed(ctx)
		if err == nil && now.Through != trimmed.Through {
			return errTrimmed
		}
		v.model, v.broken = nil, errors.New("the snapshot of the model's samples is missing or damaged; push the model again, and discard its samples")
		return err
	}
	v.seq, v.scannedTo, v.time = trimmed.Through, trimmed.Through, s.Time
	msg, err := l.Next(ctx, l.Input, l.Subject("model"), s.Pointer)
	if err != nil {
		return err
	} else if msg == nil || msg.Sequence != s.Pointer {
		return missing()
	}
	if err := r.install(ctx, v, msg, seq); err != nil {
		return err
	}
	v.lastSample, v.samples = s.LastSample, s.Samples
	if v.broken != nil || s.Object.Name == "" {
		return nil //nolint:nilerr // the version holds the error
	}
	data, err := l.GetObject(ctx, s.Object.Name)
	if errors.Is(err, jet.ErrObjectMissing) {
		return missing()
	} else if err != nil {
		return err
	}
	if s.Object.ArrowParts {
		if data, err = joinArrowParts(data); err != nil {
			return missing()
		}
	}
	if err := v.restore(ctx, data); err != nil && ctx.Err() == nil {
		return r.models.decline(v.pointer, fmt.Errorf("the model does not take its snapshot: %w", err))
	}
	return ctx.Err()
}

// joinArrowParts makes one Arrow stream of several, each of which follows its length.
func joinArrowParts(data []byte) ([]byte, error) {
	var parts []*codec.Batch
	for len(data) > 0 {
		if len(data) < 8 || binary.LittleEndian.Uint64(data) > uint64(len(data)-8) {
			return nil, errors.New("it is cut short")
		}
		end := 8 + binary.LittleEndian.Uint64(data)
		part, err := codec.Decode(data[8:end])
		if err != nil {
			return nil, err
		}
		parts, data = append(parts, part), data[end:]
	}
	rows, err := codec.Concat(parts...)
	if err != nil {
		return nil, err
	}
	return codec.Encode(rows)
}
