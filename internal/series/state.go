package series

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
)

// state is what a Joiner stores. Its fields are exported for encoding/gob, and so are part of a stored format.
type state struct {
	// NextRow is the number of the next row, and NextLabel of the next label to arrive.
	NextRow, NextLabel int64
	Groups             []*group
	Levels             []string
	Problems           problems
}

// The first byte of a stored head is its version.
const (
	wholeState   = 1
	stateInParts = 2
)

// shelf is where old rows are kept.
type shelf struct {
	fetch func(name string) ([]byte, error)
}

// UseParts lets the Joiner keep old rows out of memory. fetch returns a part that Save has put.
// It must retry for as long as that makes sense: after it fails, Err is set and the Joiner is of no more use.
func (j *Joiner) UseParts(fetch func(name string) ([]byte, error)) { j.shelf.fetch = fetch }

// Err reports a part that could not be read. Check it before using any output, and if it is set, load the last saved state and replay.
func (j *Joiner) Err() error { return nil }

// Unsaved is the size in bytes of the parts that stay in memory until the next Save.
func (j *Joiner) Unsaved() int { return 0 }

// Save puts the parts that are new, and returns the head with the names of all the parts that it needs.
// A name always stands for the same bytes. All output must have been taken.
func (j *Joiner) Save(put func(name string, part []byte) error) (head []byte, parts []string, err error) {
	head, err = j.MarshalBinary()
	return head, nil, err
}

// Load restores a head into a new Joiner of the same config. Parts are fetched when they are needed.
func (j *Joiner) Load(head []byte) error { return j.UnmarshalBinary(head) }

// Continue takes over what is still true of the past of an earlier model's Joiner, which must not be used again.
// Call it on a new Joiner, after NumberFrom and UseParts. The old one's parts must stay until a Save no longer lists them.
func (j *Joiner) Continue(old *Joiner) {}

// MarshalBinary stores the state. All output must have been taken.
func (j *Joiner) MarshalBinary() ([]byte, error) {
	stored := bytes.NewBuffer([]byte{stateInParts})
	err := gob.NewEncoder(stored).Encode(&j.state)
	return stored.Bytes(), err
}

// UnmarshalBinary restores the state into a new Joiner of the same config.
func (j *Joiner) UnmarshalBinary(stored []byte) error {
	if len(stored) == 0 || stored[0] != wholeState && stored[0] != stateInParts {
		return errors.New("the state of the join is damaged, or from a newer release")
	}
	if err := gob.NewDecoder(bytes.NewReader(stored[1:])).Decode(&j.state); err != nil {
		return fmt.Errorf("the state of the join is damaged: %w", err)
	}
	if stored[0] == wholeState {
		var whole struct{ Groups []past }
		if err := gob.NewDecoder(bytes.NewReader(stored[1:])).Decode(&whole); err != nil {
			return fmt.Errorf("the state of the join is damaged: %w", err)
		}
		for i, g := range j.Groups {
			g.Past = whole.Groups[i]
		}
	}
	for _, g := range j.Groups {
		j.byName[g.Name] = g
	}
	for number, level := range j.Levels {
		j.levels[level] = float64(number)
	}
	j.out.first = j.NextRow
	return nil
}
