package model

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
)

// state is what a stack has learned. Each layer fills and reads its own fields.
// The exported ones, here and in the types below them, are stored by encoding/gob under their names.
type state struct {
	// samples are the live samples that still count, oldest first. Its Batch is nil if there are none.
	samples samples
	// Samples has them as an Arrow stream, only while the state is stored.
	Samples []byte
	// Labels is the correction's, with an entry for each sample.
	Labels []labelState
	// outdated says that their errors are from the other side of a refit, and would give a bias that no longer holds.
	outdated bool
	// Cases has the samples with their names as an Arrow stream, if the model explains itself. CaseCount is how many there have been.
	Cases     []byte
	CaseCount int
	// Guard is nil if the guard is as it was fitted.
	Guard *drift.Guard[[]byte]
	// Groups has the state of each group that has learned anything, and Name is such a group's.
	Groups []state
	Name   string
	// Targets has that of each of several targets that has learned anything.
	Targets []targetState
}

// snapshot is a state, with the columns that give its parts their meaning.
type snapshot struct {
	Target, By string
	State      state
	Refits     int
	// History is the digest of the samples that its model was fitted on.
	History  uint64
	Overlaps []overlap
	// Words are those that a yes/no target's 0 and 1 stand for, if it has any.
	Words []string
}

const (
	snapshotMagic   = "KFSNAP"
	snapshotVersion = 1
)

// Snapshot returns what the model has learned since it was fitted or read, or nil if that is nothing.
func (m *Model) Snapshot() ([]byte, error) {
	var s state
	if err := m.stack().snapshot(&s); err != nil || s.isEmpty() && m.overlaps == nil {
		return nil, err
	}
	err := s.walk(func(s *state) (err error) {
		if s.samples.Batch != nil {
			s.Samples, err = codec.Encode(s.samples.Batch)
			s.samples.Batch = nil // frees a copy of all samples
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	stored := bytes.NewBuffer(append([]byte(snapshotMagic), snapshotVersion))
	err = gob.NewEncoder(stored).Encode(snapshot{m.Target, m.By, s, m.Refits, m.historyDigest(), m.overlaps, m.Words()})
	return stored.Bytes(), err
}

// Restore returns the model with what a snapshot holds, of this release or any earlier one. Call it on a model as it was fitted or read.
//
// The snapshot may be another model's, if its samples have the columns that this one needs. Those that this one cannot use,
// such as an unknown group's, are left out, and so are those that it was fitted on.
// A snapshot from a later release gives an error that wraps [errors.ErrUnsupported].
func (m *Model) Restore(ctx context.Context, stored []byte) (*Model, error) {
	if len(stored) == 0 {
		return m, nil
	} else if !m.Learns() {
		return nil, errCannotLearn
	}
	from, err := m.readSnapshot(stored)
	if err != nil {
		return nil, err
	}
	if m.Targets == nil && from.State.Targets != nil {
		return m.Restore(ctx, from.State.snapshotOf(m.Target))
	} else if m.Targets != nil {
		return m.restoreEach(ctx, from, stored)
	}
	if !column.SameWords(from.Words, m.Words()) {
		return nil, fmt.Errorf("their classes are %q, and its own are %q", from.Words, m.Words())
	}
	s, overlaps := from.State, from.Overlaps
	// A model's own snapshot must come back just as it was, even with a live sample that repeats a fitted one.
	ofOtherFit := from.History != 0 && from.History != m.historyDigest()
	if ofOtherFit {
		if err := s.putBack(overlaps); err != nil {
			return nil, fmt.Errorf("the snapshot is damaged: %w", err)
		}
	}
	if from.Target != m.Target || from.By != m.By { // the errors and ranges are those of other labels
		rows, err := s.allSamples(from.By)
		if err != nil {
			return nil, err
		}
		s = state{samples: samples{Batch: rows}}
	}
	if ofOtherFit {
		if overlaps, err = m.takeOverlaps(&s); err != nil {
			return nil, err
		}
	}
	_ = s.walk(func(s *state) error {
		s.outdated = from.Refits != m.Refits
		return nil
	})
	stack, err := m.stack().restore(ctx, s)
	if err != nil {
		return nil, err
	}
	restored := m.after(stack, update{})
	restored.overlaps = overlaps
	return restored, nil
}

func (m *Model) readSnapshot(stored []byte) (s snapshot, err error) {
	body, current := bytes.CutPrefix(stored, []byte(snapshotMagic))
	switch {
	case !current:
		s, err = readArrowSnapshot(stored, m.Spec)
	case len(body) == 0:
		err = errors.New("it is cut short")
	case body[0] != snapshotVersion:
		return s, tooNew(fmt.Sprintf("the snapshot has format version %d, and this release reads up to %d; upgrade kernflow", body[0], snapshotVersion))
	default:
		if err = gob.NewDecoder(bytes.NewReader(body[1:])).Decode(&s); err != nil {
			break
		}
		err = s.State.walk(func(s *state) (err error) {
			if s.Samples != nil {
				s.samples.Batch, err = codec.Decode(s.Samples)
			}
			return err
		})
	}
	if err != nil {
		return s, fmt.Errorf("the snapshot is damaged: %w", err)
	}
	return s, nil
}

func (s *state) isEmpty() bool {
	return s.samples.Batch == nil && s.Guard == nil && s.Groups == nil && s.Targets == nil
}

// walk visits a state and those of its groups.
func (s *state) walk(visit func(*state) error) error {
	err := visit(s)
	for i := 0; i < len(s.Groups) && err == nil; i++ {
		err = s.Groups[i].walk(visit)
	}
	return err
}

// withSamples returns a state whose batches have been changed. They must keep their rows.
func (s *state) withSamples(change func(*codec.Batch) (*codec.Batch, error)) (state, error) {
	changed := *s
	err := changed.walk(func(s *state) (err error) {
		s.Groups = slices.Clone(s.Groups)
		if s.samples.Batch != nil {
			s.samples.Batch, err = change(s.samples.Batch)
		}
		return err
	})
	return changed, err
}

// allSamples returns the samples of all groups, with their names in the column by. It returns nil if there are none.
func (s *state) allSamples(by string) (*codec.Batch, error) {
	var batches []*codec.Batch
	for _, group := range s.Groups {
		if rows := group.samples.Batch; rows != nil {
			named, err := codec.NewBatch(append(rows.Columns(), codec.Strings(by, slices.Repeat([]string{group.Name}, rows.Rows()), nil))...)
			if err != nil {
				return nil, err
			}
			batches = append(batches, named)
		}
	}
	if batches == nil {
		return s.samples.Batch, nil
	}
	return codec.Concat(batches...)
}
