package flow

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// adder answers with the sum of its samples, and refuses a batch with a negative one.
type adder struct {
	Learner
	sum float64
}

func numbersBatch(values ...float64) *codec.Batch {
	b, _ := codec.NewBatch(codec.Floats("x", values))
	return b
}

func (a adder) Answer(_ context.Context, queries *codec.Batch) (*codec.Batch, error) {
	return numbersBatch(slices.Repeat([]float64{a.sum}, queries.Rows())...), nil
}

func (a adder) Learn(_ context.Context, samples *codec.Batch) (Learned, error) {
	values, _ := samples.Columns()[0].Floats()
	for _, v := range values {
		if a.sum += v; v < 0 {
			return Learned{}, errors.New("negative")
		}
	}
	return Learned{Model: a, Rows: len(values)}, nil
}

func TestQueriesInTurnsKnowJustTheSamplesBeforeThem(t *testing.T) {
	turns := wire.Turns{
		Order:   []wire.Turn{{Samples: 1}, {Queries: 2, Samples: 3}, {Queries: 1, Samples: 1}, {Queries: 1, Samples: 1}},
		Queries: numbersBatch(0, 0, 0, 0), Samples: numbersBatch(1, 2, -1, 4, 8, 16),
	}
	payload, _, err := turns.Encode()
	if err != nil {
		t.Fatal(err)
	}
	results, err := answerInTurns(t.Context(), adder{}, payload)
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := results.Columns()[0].Floats(); !slices.Equal(got, []float64{1, 1, 7, 15}) {
		t.Errorf("got %v", got)
	}
	if all := learnEach(t.Context(), adder{}, turns.Samples); all.Model.(adder).sum != 31 || all.Rows != 5 || all.Rejected == nil {
		t.Errorf("a bad sample among good ones gives %+v", all)
	}
	for i := range 12 {
		damaged := slices.Clone(payload)
		damaged[i] += 100
		for _, bad := range [][]byte{damaged, payload[:i]} {
			if _, err := answerInTurns(t.Context(), adder{}, bad); err == nil {
				t.Errorf("a message that is damaged at byte %d is answered", i)
			}
		}
	}
}
