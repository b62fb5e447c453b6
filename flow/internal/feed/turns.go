package feed

import (
	"cmp"
	"context"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// Where every row has a label, rows and samples take turns, and a message for each would cost far more than the model does.
// So many turns go as two messages: the queries with the samples between them, and then those samples, for the queries to come.

// fewestSteps keeps a live row and its label in messages of their own.
const fewestSteps = 5

// gathered is the steps that may go together.
type gathered struct {
	steps []Step
	// size is that of the steps as separate messages, which is more than together.
	size, rows int
}

// gather takes a message's next step. What goes together depends only on the steps and the state, as a replay must number it alike.
func (o *output) gather(ctx context.Context, step Step) error {
	if step.Varying = step.Varying || wire.IsVarying(o.from.Header); step.Rows.Rows() == 0 || !o.state.Turns && o.isJoined() {
		return nil
	} else if !o.state.Turns {
		return o.publish(ctx, step)
	}
	g, size := &o.held.gathered, min(step.Rows.Size(), o.state.BatchBytes)
	if g.size+size > o.state.BatchBytes || g.rows+step.Rows.Rows() > min(2*o.state.BatchRows, wire.MaxBatchRows) {
		if err := o.flush(ctx); err != nil {
			return err
		}
	}
	g.steps, g.size, g.rows = append(g.steps, step), g.size+size, g.rows+step.Rows.Rows()
	return nil
}

// flush publishes the gathered steps: together if it can, and otherwise one by one.
func (o *output) flush(ctx context.Context) error {
	steps := o.held.steps
	if o.held = (hold{}); o.isJoined() {
		return nil
	} else if queries, ok := joinQueries(steps); ok {
		return o.publish(ctx, queries)
	} else if len(steps) >= fewestSteps {
		if whole, samples, varying := encodeTurns(steps); whole != nil && len(whole) <= o.state.BatchBytes {
			if err := o.send(ctx, Step{Varying: varying}, whole, true); err != nil {
				return err
			}
			return o.send(ctx, Step{Learn: true, Varying: varying}, samples, true)
		}
	}
	for _, step := range steps {
		if err := o.publish(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// isJoined reports whether the log is known to have all the message's batches.
func (o *output) isJoined() bool { return o.from.Sequence <= o.progress.joined() }

// joinQueries makes one step of several, if they are all queries of the same columns.
func joinQueries(steps []Step) (all Step, ok bool) {
	var rows []*codec.Batch
	for _, step := range steps {
		if step.Learn {
			return all, false
		}
		rows, all.Varying = append(rows, step.Rows), all.Varying || step.Varying
	}
	if len(rows) < 2 {
		return all, false
	}
	var err error
	all.Rows, err = codec.Concat(rows...)
	return all, err == nil
}

// encodeTurns returns nil if the steps are all of one kind, or those of a kind differ in their columns.
func encodeTurns(steps []Step) (whole, samplesAlone []byte, varying bool) {
	var queries, samples []*codec.Batch
	t := wire.Turns{Order: []wire.Turn{{}}}
	for _, step := range steps {
		if t.Order[len(t.Order)-1].Samples > 0 {
			t.Order = append(t.Order, wire.Turn{})
		}
		if turn := &t.Order[len(t.Order)-1]; step.Learn {
			samples, turn.Samples = append(samples, step.Rows), step.Rows.Rows()
		} else {
			queries, turn.Queries = append(queries, step.Rows), turn.Queries+step.Rows.Rows()
		}
		varying = varying || step.Varying
	}
	var failures [3]error
	t.Queries, failures[0] = codec.Concat(queries...)
	if t.Samples, failures[1] = codec.Concat(samples...); cmp.Or(failures[:]...) == nil {
		whole, samplesAlone, failures[2] = t.Encode()
	}
	if cmp.Or(failures[:]...) != nil {
		return nil, nil, false
	}
	return whole, samplesAlone, varying
}
