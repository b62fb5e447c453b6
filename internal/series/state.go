package series

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
)

// state is the head of what a Joiner stores. Its fields are exported for encoding/gob, and so are part of a stored format.
type state struct {
	// NextRow is the number of the next row, and NextLabel of the next label to arrive.
	NextRow, NextLabel int64
	// The rows with numbers below Pushed were made for an earlier model.
	Pushed   int64
	Groups   []*group
	Levels   []string
	Problems problems
	Habits   habits
	Timer    timer

	// Parts hold the sealed rows. They are numbered as they are started, up to LastPart.
	Parts    map[int]*part
	LastPart int
	Layouts  []layout
}

// The first byte of a stored head is its version.
const (
	wholeState   = 1
	stateInParts = 2
)

// Save puts the parts that are new, and returns the head with the names of all the parts that it needs.
// A name always stands for the same bytes. All output must have been taken.
func (j *Joiner) Save(put func(name string, part []byte) error) (head []byte, parts []string, err error) {
	if j.tidy(); j.Err() != nil {
		return nil, nil, j.Err()
	} else if parts, err = j.putParts(put); err != nil {
		return nil, nil, err
	}
	head, err = j.MarshalBinary()
	return head, parts, err
}

// Load restores a head into a new Joiner of the same config. Parts are fetched when they are needed.
func (j *Joiner) Load(head []byte) error { return j.UnmarshalBinary(head) }

// MarshalBinary returns the head, with any parts that have not been put.
func (j *Joiner) MarshalBinary() ([]byte, error) {
	stored := bytes.NewBuffer([]byte{stateInParts})
	err := gob.NewEncoder(stored).Encode(&j.state)
	return stored.Bytes(), err
}

// UnmarshalBinary is Load.
func (j *Joiner) UnmarshalBinary(head []byte) error {
	if len(head) == 0 || head[0] != wholeState && head[0] != stateInParts {
		return errors.New("the state of the join is damaged, or from a newer release")
	}
	err := gob.NewDecoder(bytes.NewReader(head[1:])).Decode(&j.state)
	if err == nil && head[0] == wholeState {
		err = j.loadWhole(head[1:])
	}
	if err != nil {
		return fmt.Errorf("the state of the join is damaged: %w", err)
	}
	j.index()
	return nil
}

// index sets what follows from the state.
func (j *Joiner) index() {
	j.wakes = nil
	for _, g := range j.Groups {
		j.indexGroup(g)
	}
	for number, level := range j.Levels {
		j.levels[level] = float64(number)
	}
	j.out.first = j.NextRow
}

// loadWhole reads the rows of the first version, which were fields of their group.
func (j *Joiner) loadWhole(stored []byte) error {
	var whole struct {
		Groups []struct {
			Rows []struct {
				Time, Number, Arrival   int64
				Label, Released, Weight float64
				Learned                 bool
			}
			Cells   []float64
			Dropped int64
			// Due has the rows' numbers.
			Due []int64
		}
	}
	if err := gob.NewDecoder(bytes.NewReader(stored)).Decode(&whole); err != nil {
		return err
	}
	for i, old := range whole.Groups {
		g := j.Groups[i]
		g.Past = past{Rows: make([]row, len(old.Rows)), Cells: old.Cells, Dropped: old.Dropped}
		for at, r := range old.Rows {
			g.Past.Rows[at] = row{r.Time, r.Number, mark{r.Arrival, r.Label, r.Released, r.Weight, r.Learned}}
		}
		for _, number := range old.Due {
			if place := j.placeNumbered(g, number); place >= 0 {
				g.Past.Due = append(g.Past.Due, dueRow{place, old.Rows[place-old.Dropped].Time})
			}
		}
	}
	return nil
}
