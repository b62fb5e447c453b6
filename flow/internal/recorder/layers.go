package recorder

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/kernflow/kernflow/flow/internal/delta"
	"github.com/kernflow/kernflow/flow/internal/jet"
)

// What does not fit the checkpoint is in the model's object store. Each object's name has the revision of the checkpoint
// that its writer continued. Once that is replaced, an object that the new one does not name will never be named.
const objectName = "live-%d-%s"

func revisionOf(object string) (revision uint64, ours bool) {
	n, _ := fmt.Sscanf(object, objectName, &revision, new(string))
	return revision, n == 2
}

// Owns reports whether an object is a recorder's, which deletes its own.
func Owns(object string) bool {
	_, ours := revisionOf(object)
	return ours
}

// read returns the newest checkpoint and its parts. A damaged one counts as empty, as the figures can only start again.
func read(ctx context.Context, s *jet.Streams) (last jet.Stored[checkpoint], _ delta.State, err error) {
	for tried := uint64(0); ; tried = last.Revision {
		if last, err = jet.ReadStored[checkpoint](ctx, s, checkpointKey); err != nil && last.Revision == 0 {
			return last, delta.State{}, err
		}
		state, err := delta.Load(last.Record.Parts, func(layer string) ([]byte, error) { return s.GetObject(ctx, layer) })
		if !errors.Is(err, jet.ErrObjectMissing) && !errors.Is(err, delta.ErrDamaged) {
			return last, state, err
		} else if last.Revision == tried { // so no newer checkpoint has had the layer deleted
			return last, delta.State{}, nil
		}
	}
}

// partsOf adds the state of an earlier release, as the part without a name.
func partsOf(c checkpoint, state delta.State) map[string][]byte {
	if c.State != nil {
		return map[string][]byte{"": c.State}
	}
	return state.Parts()
}

func (r *Recorder) putLayer(ctx context.Context, layer []byte) (string, error) {
	s, name := r.config.Streams, fmt.Sprintf(objectName, r.revision, rand.Text()[:12])
	r.swept = false
	if err := s.PutObject(ctx, name, layer); err != nil {
		return "", cmp.Or(s.Purge(ctx, s.Objects, s.ChunkSubject(name), jet.End), err)
	}
	return name, nil
}

// sweep deletes the objects that the checkpoint just stored does not need, including those that a killed worker left.
func (r *Recorder) sweep(ctx context.Context) error {
	s := r.config.Streams
	info, err := s.Info(ctx, s.Objects, ">")
	if err != nil {
		return err
	}
	for subject := range info.State.Subjects {
		object := s.ObjectOf(subject)
		if revision, ours := revisionOf(object); ours && revision < r.revision && !slices.Contains(r.checkpoint.Parts.Layers, object) {
			if err := s.Purge(ctx, s.Objects, subject, jet.End); err != nil {
				return err
			}
		}
	}
	return nil
}
