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
)

// Recaller is a Learner that can give its samples back. Workers then store
// snapshots of them and trim the log, so that it neither fills nor takes long to replay.
type Recaller interface {
	Learner
	// Learned returns the rows that still count of those learned since the model was
	// loaded, oldest first, or nil. The loaded model that learns them must be this one again.
	Learned() (*codec.Batch, error)
}

// learnedRows returns nil for a model that has none to give.
func learnedRows(m Model) (*codec.Batch, error) {
	if recaller, ok := m.(Recaller); ok {
		return catchPanic(recaller.Learned)
	}
	return nil, nil
}

// sampleCount measures some batches of samples.
type sampleCount struct {
	Batches int64 `json:"batches"`
	Bytes   int64 `json:"bytes"`
}

// trimRecord stands in for the samples that have left the log.
type trimRecord struct {
	Through uint64
	Marks   watermarks
	// Snapshot is nil if no model needs those samples.
	Snapshot *snapshot
}

// snapshot is the version whose last entry is the trim record's Through.
type snapshot struct {
	Time    time.Time `json:"time"`
	Pointer uint64    `json:"pointer"`
	// Rows names the object with the learned rows, if there are any.
	Rows       string      `json:"rows,omitempty"`
	LastSample uint64      `json:"last_sample"`
	Samples    sampleCount `json:"samples"`
}

type storedTrimRecord[N any] struct {
	Through  N          `json:"through"`
	Marks    watermarks `json:"marks"`
	Snapshot *snapshot  `json:"snapshot,omitempty"`
}

// MarshalJSON quotes the number if there is a snapshot. Workers from before
// snapshots cannot read that, and so leave the model alone rather than answer without its samples.
func (r trimRecord) MarshalJSON() ([]byte, error) {
	var through any = r.Through
	if r.Snapshot != nil {
		through = formatUint(r.Through)
	}
	return json.Marshal(storedTrimRecord[any]{through, r.Marks, r.Snapshot})
}

func (r *trimRecord) UnmarshalJSON(data []byte) error {
	var stored storedTrimRecord[json.Number]
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	r.Marks, r.Snapshot = stored.Marks, stored.Snapshot
	return json.Unmarshal([]byte(stored.Through), &r.Through)
}

func (l *modelLog) trimmed(ctx context.Context) (trimRecord, error) {
	return readState[trimRecord](ctx, l, trimKey)
}

// snapshotName includes the log sequence, by which a sweep recognises an unfinished upload as outdated.
const snapshotName = "snapshot-%d-%s"

// storeSnapshot records a version, unless another worker has recorded a later one.
func (l *modelLog) storeSnapshot(ctx context.Context, v *version) (trimRecord, error) {
	epoch := l.epoch()
	s := &snapshot{Time: v.time, Pointer: v.pointer.seq, LastSample: v.lastSample, Samples: v.samples}
	rows, err := learnedRows(v.model)
	if err != nil {
		return trimRecord{}, err
	}
	if rows != nil {
		data, err := encodeSnapshot(rows)
		if err != nil {
			return trimRecord{}, err
		}
		// A worker without the right to write objects would try for ever.
		upload, cancel := context.WithTimeout(ctx, 30*time.Second+time.Duration(len(data))*20*time.Microsecond)
		defer cancel()
		s.Rows = fmt.Sprintf(snapshotName, v.seq, rand.Text()[:12])
		if err := l.putObject(upload, s.Rows, data); err != nil {
			return trimRecord{}, errors.Join(err, l.purge(ctx, l.objects, l.chunkSubject(s.Rows), endOfLog))
		}
	}
	return updateState(ctx, l, trimKey, func(r *trimRecord) error {
		if l.epoch() != epoch {
			return errOutage
		} else if r.Through < v.seq {
			*r = trimRecord{Through: v.seq, Marks: v.watermarks, Snapshot: s}
		}
		return nil
	})
}

// restore makes a version of a snapshot, on the way to the query seq.
func (r *replay) restore(ctx context.Context, v *version, trimmed trimRecord, seq uint64) error {
	l, s := r.log, trimmed.Snapshot
	missing := func() error {
		now, err := l.trimmed(ctx)
		if err == nil && now.Through != trimmed.Through {
			return errTrimmed
		}
		v.model, v.broken = nil, errors.New("the snapshot of the model's samples is missing or damaged; push the model again")
		return err
	}
	v.seq, v.scannedTo, v.time = trimmed.Through, trimmed.Through, s.Time
	msg, err := l.next(ctx, l.input, l.subject("model"), s.Pointer)
	if err != nil {
		return err
	} else if msg == nil || msg.Sequence != s.Pointer {
		return missing()
	}
	if err := r.install(ctx, v, msg, seq); err != nil {
		return err
	}
	v.lastSample, v.samples = s.LastSample, s.Samples
	if v.broken != nil || s.Rows == "" {
		return nil //nolint:nilerr // the version holds the error
	}
	data, err := l.getObject(ctx, s.Rows)
	if err != nil && !errors.Is(err, errObjectMissing) {
		return err
	}
	rows, err := decodeSnapshot(data)
	if err != nil {
		return missing()
	}
	if _, err := learnRows(ctx, v, rows); err != nil && ctx.Err() == nil {
		return &declinedModel{v.pointer.seq, fmt.Errorf("the model does not take its snapshot: %w", err)}
	}
	return ctx.Err()
}

// encodeSnapshot gives Arrow streams of a message's size, each after its length.
func encodeSnapshot(rows *codec.Batch) ([]byte, error) {
	parts, err := encodeParts(rows, 1<<30)
	data := make([]byte, 0, rows.Size()+len(parts)*(8+rows.Slice(0, 0).Size()))
	for i, part := range parts {
		data, parts[i] = append(binary.LittleEndian.AppendUint64(data, uint64(len(part))), part...), nil
	}
	return data, err
}

func decodeSnapshot(data []byte) (*codec.Batch, error) {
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
	return codec.Concat(parts...)
}
