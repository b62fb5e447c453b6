package series

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
)

// TargetColumn says whose each sample is, if there are several targets.
const TargetColumn = "kernflow_target"

// Labelled is what a config with several targets has for each.
type Labelled struct {
	Labelling
	Groups map[string]drift.Range `json:"groups,omitempty"`
}

// AllTargets returns the Targets, or else the one or none that there is.
func (c Config) AllTargets() []string {
	if c.Targets != nil || c.Target == "" {
		return slices.Clip(c.Targets)
	}
	return []string{c.Target}
}

// LabelColumnOf is LabelColumn for one of AllTargets.
func (c Config) LabelColumnOf(target string) string {
	if at := slices.Index(c.Targets, target); at > 0 {
		return fmt.Sprint(LabelColumn, at)
	}
	return LabelColumn
}

// Together returns one config for the targets of several, which differ only in what their fits chose.
func Together(configs []Config) Config {
	all := configs[0]
	all.Features, all.Near, all.Categories, all.Lags, all.Groups = nil, nil, nil, nil, nil
	for _, c := range configs {
		all.Features, all.Near, all.Categories = column.Union(all.Features, c.Features), column.Union(all.Near, c.Near), column.Union(all.Categories, c.Categories)
		all.Lags, all.Recent, all.Rules = slices.Compact(slices.Sorted(slices.Values(slices.Concat(all.Lags, c.Lags)))), max(all.Recent, c.Recent), all.With(c.Rules)
		all.Targets, all.Each = append(all.Targets, c.Target), append(all.Each, Labelled{c.Labelling, c.Groups})
		for name := range c.Groups {
			if all.Groups == nil {
				all.Groups = map[string]drift.Range{}
			}
			all.Groups[name] = drift.Range{}
		}
	}
	return all
}

// Joiners has a Joiner for each of a config's targets, and at least one. All make the same rows, and each joins its own labels to them.
type Joiners []*Joiner

// NewJoiners starts afresh. With several targets, they do not spill.
func NewJoiners(config Config, options Options) (all Joiners) {
	if config.Targets == nil {
		return Joiners{New(config, options)}
	}
	for i, target := range config.Targets {
		own := config
		own.Target, own.Targets, own.Each, own.Groups = target, nil, nil, nil
		var labelled Labelled
		if i < len(config.Each) {
			labelled = config.Each[i]
		}
		own.Labelling = labelled.Labelling
		for name := range config.Groups { // every Joiner must know the same ones, or their rows would differ
			if own.Groups == nil {
				own.Groups = map[string]drift.Range{}
			}
			own.Groups[name] = labelled.Groups[name]
		}
		all = append(all, New(own, options))
	}
	return all
}

// SpillTo sets the Spill of a lone Joiner. Several must keep in step, and so hold their output until it is taken.
func (all Joiners) SpillTo(spill func(Output) error) {
	if len(all) == 1 {
		all[0].Spill = spill
	}
}

// Each calls a method of every Joiner.
func (all Joiners) Each(do func(*Joiner)) {
	for _, j := range all {
		do(j)
	}
}

// ReadingsFrom gives each Joiner the readings, with its own labels.
func (all Joiners) ReadingsFrom(source string, b *codec.Batch, now time.Time) error {
	if len(all) == 1 {
		return all[0].ReadingsFrom(source, b, now)
	}
	names, batches := []string{LabelColumn}, make([]*codec.Batch, len(all))
	for i := 1; i < len(all); i++ {
		names = append(names, fmt.Sprint(LabelColumn, i))
	}
	for i, j := range all {
		columns := column.Without(b, names)
		if own, ok := b.Column(names[i]); ok {
			columns = append(columns, own.Renamed(LabelColumn))
		}
		var err error
		if batches[i], err = codec.NewBatch(columns...); err == nil && j.Inline { // a label that only one refuses must stop all
			_, err = New(j.config, j.Options).read(batches[i], true)
		}
		if err != nil {
			return err
		}
	}
	var failed error
	for i, j := range all {
		failed = cmp.Or(failed, j.ReadingsFrom(source, batches[i], now))
	}
	return failed
}

// WithoutGaps returns the lines of a table of labels that have the config's target. It is for one of several targets: a
// timed line may have the labels of only some, so a gap there withdraws none.
func (c Config) WithoutGaps(b *codec.Batch) (*codec.Batch, error) {
	labels, wide := b.Column(c.Target)
	if !wide || c.Time == "" {
		return b, nil
	}
	var given []int
	for i := range labels.Len() {
		if !labels.IsNull(i) {
			given = append(given, i)
		}
	}
	return b.Take(given)
}

// Labels gives each Joiner its own.
func (all Joiners) Labels(b *codec.Batch) (failed error) {
	takers := slices.DeleteFunc(slices.Clone(all), func(j *Joiner) bool {
		_, has := find(b, append([]string{j.config.Target}, j.config.Tags...)...)
		return !has
	})
	if len(all) == 1 || len(takers) == 0 {
		return all[0].Labels(b)
	}
	for _, j := range takers {
		own, err := j.config.WithoutGaps(b)
		if err == nil {
			err = j.Labels(own)
		}
		failed = cmp.Or(failed, err)
	}
	return failed
}

// IsEmpty reports whether there is nothing to take.
func (all Joiners) IsEmpty() bool {
	return !slices.ContainsFunc(all, func(j *Joiner) bool { return !j.IsEmpty() })
}

// Take returns the rows with every target's recent labels, and all samples in the order in which they became usable.
func (all Joiners) Take() (Output, error) {
	if len(all) == 1 {
		return all[0].Take()
	}
	var first Output
	var columns []codec.Column
	var samples []*codec.Batch
	var names []string
	for i, j := range all {
		out, err := j.Take()
		if err != nil {
			return out, err
		} else if i == 0 {
			first, columns = out, out.Rows.Columns()
		} else if out.First != first.First || out.Rows.Rows() != first.Rows.Rows() {
			return out, errors.New("the targets' rows are out of step; fit a model for each target")
		}
		for _, name := range j.config.RecentLabels() {
			recent, _ := out.Rows.Column(name)
			columns = append(slices.DeleteFunc(columns, func(c codec.Column) bool { return c.Name() == name }), recent)
		}
		own, err := codec.NewBatch(append(out.Samples.Columns(), codec.Strings(TargetColumn, slices.Repeat([]string{j.config.Target}, out.Samples.Rows()), nil))...)
		if err != nil {
			return out, err
		}
		samples, names = append(samples, own), column.Union(names, column.Names(own.Columns()))
	}
	stacked, err := column.Stack(names, samples...)
	if err != nil {
		return first, err
	}
	usable, order := column.Floats(stacked, UsableColumn), make([]int, stacked.Rows())
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(usable[a], usable[b]) })
	if first.Samples, err = stacked.Take(order); err == nil {
		first.Rows, err = codec.NewBatch(columns...)
	}
	return first, err
}

// SamplesOf returns those of one target. If the batch does not say whose they are, that is all.
func SamplesOf(samples *codec.Batch, target string) (*codec.Batch, error) {
	owners, ok := samples.Column(TargetColumn)
	if !ok {
		return samples, nil
	}
	var own []int
	for i := range owners.Len() {
		if string(owners.AppendText(nil, i)) == target {
			own = append(own, i)
		}
	}
	return samples.Take(own)
}

// Continue takes over the past of the Joiners that a push has replaced. A new target starts from a copy of the first one's.
func (all Joiners) Continue(old Joiners) error {
	before := make(Joiners, len(all))
	for i, j := range all {
		if at := slices.IndexFunc(old, func(o *Joiner) bool { return o.config.Target == j.config.Target }); at >= 0 || len(all) == 1 {
			before[i] = old[max(at, 0)]
			continue
		}
		before[i] = New(old[0].config, old[0].Options)
		before[i].UseParts(old[0].shelf.fetch)
		head, err := old[0].MarshalBinary()
		if err = cmp.Or(err, before[i].Load(head)); err != nil {
			return err
		}
	}
	for i, j := range all {
		j.Continue(before[i])
	}
	return nil
}

// Save is that of each Joiner. The heads of several stand one after another, each after its length.
func (all Joiners) Save(put func(name string, part []byte) error) (heads []byte, parts []string, err error) {
	if len(all) == 1 {
		return all[0].Save(put)
	}
	for _, j := range all {
		head, own, err := j.Save(put)
		if err != nil {
			return nil, nil, err
		}
		heads, parts = append(binary.LittleEndian.AppendUint64(heads, uint64(len(head))), head...), append(parts, own...)
	}
	return heads, slices.Compact(slices.Sorted(slices.Values(parts))), nil
}

// Load is the reverse of Save.
func (all Joiners) Load(heads []byte) error {
	if len(all) == 1 {
		return all[0].Load(heads)
	}
	for _, j := range all {
		if len(heads) < 8 || binary.LittleEndian.Uint64(heads) > uint64(len(heads)-8) {
			return errors.New("the state of the join is cut short")
		}
		end := 8 + binary.LittleEndian.Uint64(heads)
		if err := j.Load(heads[8:end]); err != nil {
			return err
		}
		heads = heads[end:]
	}
	return nil
}

// Notes returns those of all Joiners, each once.
func (all Joiners) Notes() (notes []string) {
	for _, j := range all {
		notes = column.Union(notes, j.Notes())
	}
	return notes
}
