package feed

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/kernflow/kernflow/flow/internal/jet"
)

// A feed keeps its snapshots and their parts in the model's object store. Each object's name has the turn
// that wrote it, so that a worker which has lost the lease unawares never deletes what its successor wrote.
const objectName = "feed-%d-%s"

// turnOf reports which turn wrote an object, if a feed did.
func turnOf(object string) (turn uint64, ours bool) {
	n, _ := fmt.Sscanf(object, objectName, &turn, new(string))
	return turn, n == 2 || strings.HasPrefix(object, "join-") // earlier releases named no turn
}

// Owns reports whether an object is a feed's, which deletes its own.
func Owns(object string) bool {
	_, ours := turnOf(object)
	return ours
}

// putObject returns the name under which it has stored data.
func (j *join) putObject(ctx context.Context, data []byte) (string, error) {
	s, name := j.Streams, fmt.Sprintf(objectName, j.turn, rand.Text()[:12])
	if err := s.PutObject(ctx, name, data); err != nil {
		return "", cmp.Or(s.Purge(ctx, s.Objects, s.ChunkSubject(name), jet.End), err)
	}
	return name, nil
}

func (j *join) fetchPart(ctx context.Context, name string) ([]byte, error) {
	part, err := j.Streams.GetObject(ctx, j.state.Parts[name])
	if err != nil && j.fetchFailed == nil {
		j.fetchFailed = unreadable(err)
	}
	return part, err
}

// sweep deletes the objects that the recorded snapshot does not need, including those
// that a killed worker left. The state's Parts must be that snapshot's.
func (j *join) sweep(ctx context.Context) error {
	s, needed := j.Streams, map[string]bool{j.progress.Snapshot: true}
	for _, object := range j.state.Parts {
		needed[object] = true
	}
	info, err := s.Info(ctx, s.Objects, ">")
	if err != nil {
		return err
	}
	for subject := range info.State.Subjects {
		object := s.ObjectOf(subject)
		if turn, ours := turnOf(object); ours && turn <= j.turn && !needed[object] {
			if err := s.Purge(ctx, s.Objects, subject, jet.End); err != nil {
				return err
			}
		}
	}
	return nil
}
