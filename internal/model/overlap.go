package model

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
)

// A new model is often fitted on an export that has the very labels which the old one learned live. When it takes
// those over, it finds them in its history and does not learn them again. It keeps them aside, for a rollback.

// overlap has the live samples of one group that the fit has too. Snapshots store it, as they do a [state].
type overlap struct {
	Group string
	Rows  int
	// Samples is an Arrow stream. Labels has an entry for each, or none.
	Samples []byte
	Labels  []labelState
}

// OverlapRows counts the live samples that the model took over and did not learn, as its fit has them already.
func (m *Model) OverlapRows() (rows int) {
	for _, own := range m.ByTarget() {
		for _, o := range own.overlaps {
			rows += o.Rows
		}
	}
	return rows
}

// historyDigest tells fits on different samples apart. It is never 0, which a snapshot of an earlier release has.
func (m *Model) historyDigest() (digest uint64) {
	for _, name := range append(m.GroupNames(), "") {
		if own := cmp.Or(m.Group(name), m); own.history != nil {
			for _, key := range rowKeys(own.history) {
				digest += key
			}
		}
	}
	return digest | 1
}

// rowKeys hashes each row of numbers and text. Numbers count to single precision, as a mean may have been summed in another order.
func rowKeys(rows *codec.Batch) []uint64 {
	keys, columns, hash := make([]uint64, rows.Rows()), rows.Columns(), fnv.New64a()
	numbers := make([][]float64, len(columns))
	for j, c := range columns {
		if c.Kind() == codec.KindFloat {
			numbers[j], _ = c.Floats()
		}
	}
	var cells []byte
	for i := range keys {
		cells = cells[:0]
		for j, c := range columns {
			if numbers[j] == nil {
				cells = c.AppendText(cells, i)
			} else if v := numbers[j][i]; v != 0 && !math.IsNaN(v) { // zeros and gaps each have several forms
				cells = binary.LittleEndian.AppendUint32(cells, math.Float32bits(float32(v)))
			} else if v == 0 {
				cells = append(cells, '0')
			}
			cells = append(cells, 0)
		}
		hash.Reset()
		hash.Write(cells)
		keys[i] = hash.Sum64()
	}
	return keys
}

// ofGroup returns a group's state, which it adds if need be. The group "" is the whole of a model without groups.
func (s *state) ofGroup(name string) *state {
	if name == "" {
		return s
	}
	at := slices.IndexFunc(s.Groups, func(own state) bool { return own.Name == name })
	if at < 0 {
		at, s.Groups = len(s.Groups), append(s.Groups, state{Name: name})
	}
	return &s.Groups[at]
}

// putBack makes the samples that an earlier model kept aside the oldest of its live ones.
func (s *state) putBack(overlaps []overlap) error {
	for _, o := range overlaps {
		own := s.ofGroup(o.Group)
		rows, err := codec.Decode(o.Samples)
		if err == nil && own.samples.Batch != nil {
			rows, err = column.Stack(column.Names(own.samples.Columns()), rows, own.samples.Batch)
		}
		if err != nil {
			return err
		}
		if own.samples.Batch, own.Labels = rows, append(o.Labels, own.Labels...); len(own.Labels) != rows.Rows() {
			own.Labels = nil // they are scored again
		}
	}
	return nil
}

// takeOverlaps removes from another model's state the samples that this one was fitted on.
func (m *Model) takeOverlaps(s *state) (overlaps []overlap, err error) {
	err = s.walk(func(s *state) error {
		own := cmp.Or(m.Group(s.Name), m)
		if own.history == nil || s.samples.Batch == nil {
			return nil
		}
		live, err := own.inStoredTypes(s.samples.Batch)
		if err != nil {
			return nil //nolint:nilerr // the layers name the column that is wrong
		}
		full := own.history.Rows() >= min(own.MostHeld(), cmp.Or(own.Report().Window, math.MaxInt))
		fitted, fresh := splitByHistory(rowKeys(live), rowKeys(own.history), full)
		if len(fitted) == 0 {
			return nil
		}
		o := overlap{Group: s.Name, Rows: len(fitted), Labels: pick(s.Labels, fitted)}
		rows, err := live.Take(fitted)
		if err == nil {
			o.Samples, err = codec.Encode(rows)
		}
		if err != nil {
			return err
		}
		overlaps, s.Labels = append(overlaps, o), pick(s.Labels, fresh)
		if s.samples.Batch, err = s.samples.Take(fresh); len(fresh) == 0 {
			s.samples.Batch = nil
		}
		return err
	})
	return overlaps, err
}

// pick returns nil if there are no labels, or a damaged snapshot has too few.
func pick(labels []labelState, places []int) (picked []labelState) {
	for _, at := range places {
		if at >= len(labels) {
			return nil
		}
		picked = append(picked, labels[at])
	}
	return picked
}

// splitByHistory returns the places of the live samples that a history has, and of the others.
// Coarse readings can be equal by chance, so it believes only a stretch with far more matches than that explains.
// full says that the fit may have had older samples than its history shows.
func splitByHistory(live, history []uint64, full bool) (fitted, fresh []int) {
	counts, twins := map[uint64]int{}, 0
	for _, key := range history {
		counts[key]++
	}
	for _, key := range history {
		twins += min(counts[key]-1, 1)
	}
	// A new row repeats the history about as often as that repeats itself. An export has most labels of its time.
	const exported, odds = 0.9, 100
	chance := min(float64(twins+1)/float64(len(history)+2), exported)
	forMatch, forMiss := math.Log(exported/chance), math.Log((1-exported)/(1-chance))
	best, evidence := math.Log(odds*float64(len(live))), 0.0
	var from, to, start int
	for i, key := range live {
		if counts[key] > 0 {
			evidence += forMatch
		} else if evidence += forMiss; evidence <= 0 {
			evidence, start = 0, i+1
		}
		if evidence > best {
			best, from, to = evidence, start, i+1
		}
	}
	reachesBack := full && float64(to-from) >= exported*float64(len(history))
	for i, key := range live {
		switch {
		case i >= from && i < to && counts[key] > 0:
			counts[key]--
			fallthrough
		case i < from && reachesBack:
			fitted = append(fitted, i)
		default:
			fresh = append(fresh, i)
		}
	}
	return fitted, fresh
}
