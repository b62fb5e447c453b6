package flow_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/kernflow/kernflow/flow"
)

func (r *rig) journal(c *client, batchRows int) (*flow.Journal, *flow.Producer) {
	r.t.Helper()
	p, err := c.NewProducer(r.ctx, flow.ProducerConfig{Model: "m", Job: "j", BatchRows: batchRows})
	r.check(err)
	j, err := p.OpenJournal(r.ctx, "feed")
	r.check(err)
	return j, p
}

// 100,000 rows take more than one record.
func TestJournalHasRowsAndPositionOrNeither(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		cutAt    string
		rows     int
		position string
	}{
		{"PUB kernflow.m.state.source", 4, ""}, {"Kernflow-Batch: 1", 4, "after"}, {"Kernflow-Batch: 2", 4, "after"}, {"", 4, "after"},
		{`"position"`, 100_000, ""}, {"Kernflow-Batch: 2", 100_000, "after"},
	} {
		t.Run(fmt.Sprint(c.cutAt, " ", c.rows), func(t *testing.T) {
			r, m, xs := newRig(t), echo{Name: "a"}, upTo(c.rows)
			r.push(m)
			link := r.connect()
			first, _ := r.journal(link, c.rows/2)
			if c.cutAt == "" {
				r.check(first.Send(r.ctx, []byte("after"), column(xs...)))
			} else {
				link.cutAt.Store(&c.cutAt)
				sending := r.background(func(ctx context.Context) error { return first.Send(ctx, []byte("after"), column(xs...)) })
				r.until("the link is cut", func() bool { return link.cutAt.Load() == nil })
				sending.stop()
				r.wantIs(sending.wait(), context.Canceled)
				sending.err = nil
			}
			second, producer := r.journal(r.connect(), c.rows)
			if got := string(second.Position()); got != c.position {
				t.Fatalf("the position is %q, want %q", got, c.position)
			} else if got == "" {
				xs = nil
			}
			r.check(second.Send(r.ctx, []byte("end"), column(-1)))
			r.check(producer.Finish(r.ctx))
			r.startWorker()
			r.wantRows(r.collect("j"), m.answers(append(xs, -1)...))
		})
	}
}

func TestJournalBelongsToItsNewestProducer(t *testing.T) {
	r := newRig(t)
	r.push(echo{Name: "a"})
	first, _ := r.journal(r.connect(), 0)
	r.check(first.Send(r.ctx, []byte("1"), column(1)))
	r.check(first.Settle(r.ctx))
	r.journal(r.connect(), 0)
	r.wantError(first.Send(r.ctx, []byte("2"), column(2)), "taken over")
	if waiting := r.status().Backlog; waiting != 1 {
		t.Errorf("%d batches wait, want 1", waiting)
	}
}
