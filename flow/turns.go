package flow

import (
	"cmp"
	"context"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// answerInTurns answers queries that carry the samples between them. The model that learns those is then dropped:
// they follow in the log, where every worker learns them.
func answerInTurns(ctx context.Context, m Model, payload []byte) (*codec.Batch, error) {
	rowsOf := func(decode func([]byte) (Decoded, error)) func([]byte) (*codec.Batch, error) {
		return func(stream []byte) (*codec.Batch, error) {
			decoded, err := decode(stream)
			return decoded.Rows, err
		}
	}
	t, err := wire.DecodeTurns(payload, rowsOf(decoderOf(m).DecodeQueries), rowsOf(decoderOf(m).DecodeSamples))
	if err != nil {
		return nil, err
	}
	var answers []*codec.Batch
	var done wire.Turn
	for _, turn := range t.Order {
		if turn.Queries > 0 {
			results, err := answerRows(ctx, m, t.Queries.Slice(done.Queries, done.Queries+turn.Queries), true)
			if err != nil {
				return nil, err
			}
			answers, done.Queries = append(answers, results), done.Queries+turn.Queries
		}
		if learner, ok := m.(Learner); ok && turn.Samples > 0 && done.Queries < t.Queries.Rows() {
			m = learnEach(ctx, learner, t.Samples.Slice(done.Samples, done.Samples+turn.Samples)).Model
		}
		if done.Samples += turn.Samples; ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return codec.Concat(answers...)
}

// learnEach learns samples that were sent together only to save messages, so one that fails costs no other.
func learnEach(ctx context.Context, m Learner, samples *codec.Batch) Learned {
	learned, err := jet.CatchPanic(func() (Learned, error) { return m.Learn(ctx, samples) })
	n := samples.Rows()
	if err == nil {
		return learned
	} else if n <= 1 || ctx.Err() != nil {
		return Learned{Model: m, Rejected: err}
	}
	first := learnEach(ctx, m, samples.Slice(0, n/2))
	second := learnEach(ctx, first.Model, samples.Slice(n/2, n))
	second.Rows, second.Rejected = first.Rows+second.Rows, cmp.Or(first.Rejected, second.Rejected)
	return second
}
