package flow

import (
	"context"

	"github.com/kernflow/kernflow/codec"
)

// Model answers queries. It must be immutable, and safe for concurrent use.
type Model interface {
	// Answer returns one row for each query row. An error fails the batch.
	Answer(ctx context.Context, queries *codec.Batch) (*codec.Batch, error)
}

// Learner is a Model that takes samples. Workers store snapshots of it and
// remove the samples from the log, which so neither fills nor takes long to replay.
type Learner interface {
	Model
	// Learn makes a new model. An error skips the batch. All workers must
	// decide alike, so the outcome may depend only on the model and the samples.
	Learn(ctx context.Context, samples *codec.Batch) (Learned, error)
	// Snapshot returns all that the model has learned since it was loaded, in any format, or nil if that is nothing.
	Snapshot() ([]byte, error)
	// Restore returns a newly loaded model with what a snapshot holds.
	// After a push, the snapshot is that of the model before it.
	Restore(ctx context.Context, snapshot []byte) (Learner, error)
}

// Learned is the outcome of learning one batch.
type Learned struct {
	Model Learner
	// Rows counts the samples that the model took.
	Rows int
	// Rejected, if set, says which samples the model held back. It is listed among the failures.
	Rejected error
	// Scores, if set, returns the model's errors on up to n of the batch's newest samples, for the [Recorder].
	Scores func(ctx context.Context, n int) (*codec.Batch, error)
}

// Decoder is a Model that reads its messages itself. Those of any other model must be Arrow.
type Decoder interface {
	Model
	DecodeQueries(payload []byte) (Decoded, error)
	DecodeSamples(payload []byte) (Decoded, error)
}

// Decoded is what a message holds.
type Decoded struct {
	Rows *codec.Batch
	// Varying is passed on as [Result.Varying].
	Varying bool
	// Rejected, if set, says which rows are unusable. It fails a request, and for samples it is listed among the failures.
	Rejected error
	// Reply, if set, encodes the answer to a request, in place of Arrow.
	Reply func(results *codec.Batch) []byte
}

// StoredAnswerer is a Model that has more to tell sinks, which get all results in order, than it has to tell [Bus.Ask].
type StoredAnswerer interface {
	Model
	// AnswerStored takes the place of Answer for the queries of a job.
	AnswerStored(ctx context.Context, queries *codec.Batch) (*codec.Batch, error)
}

// decoderOf returns a model's own Decoder, or one for Arrow.
func decoderOf(m Model) Decoder {
	if d, ok := m.(Decoder); ok {
		return d
	}
	return arrowDecoder{m}
}

type arrowDecoder struct{ Model }

func (arrowDecoder) DecodeQueries(payload []byte) (Decoded, error) {
	rows, err := codec.Decode(payload)
	return Decoded{Rows: rows}, err
}

func (d arrowDecoder) DecodeSamples(payload []byte) (Decoded, error) { return d.DecodeQueries(payload) }
