package flow

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// Stamp says what an answer was computed from.
type Stamp struct {
	// Query is the query's sequence in the model's log. It is 0 for [Bus.Ask].
	Query uint64
	// Digest identifies the model file.
	Digest string
	// LastSample is the sequence of the last batch that the model learned, or 0.
	LastSample uint64
}

// Result is the answer to a batch of queries, or a part of one.
type Result struct {
	Stamp
	// Rows is nil if Err says why.
	Rows *codec.Batch
	Err  error
	// Time is when the broker stored the query. It is zero in the results of the first release.
	Time time.Time
	// Varying says that the columns which pass through may differ from batch to batch, as the keys of JSON do.
	Varying bool
}

func resultOf(e wire.Envelope) Result {
	r := Result{Stamp: Stamp(e.Stamp), Varying: e.Varying}
	if e.QueryTime != 0 {
		r.Time = time.Unix(0, e.QueryTime)
	}
	return r
}

func readResult(e wire.Envelope, payload []byte) Result {
	r := resultOf(e)
	if e.Kind == wire.KindRows {
		r.Rows, r.Err = codec.Decode(payload)
		return r
	}
	var body wire.ErrorBody
	if json.Unmarshal(payload, &body) != nil || body.Error == "" {
		body.Error = fmt.Sprintf("the result is of the kind %.30q, and gives no reason", e.Kind)
	}
	r.Err = errors.New(body.Error)
	// This reason mentions a setting, which the command line spells as a flag.
	if prefix, ok := strings.CutSuffix(body.Error, errPoisonModel.Error()); ok {
		r.Err = fmt.Errorf("%s%w", prefix, errPoisonModel)
	}
	return r
}
