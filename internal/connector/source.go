// Package connector defines where ingest gets rows, a [Source], and where a sink puts results, a [Destination].
//
// The packages file, mqtt, nats and postgres implement them, remote has what the servers share, and registry picks one
// by its path or URL. docs/reference/connections.md says what each can lose or repeat.
package connector

import (
	"context"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model"
)

// Source is a file, a pipe or a subscription, open for reading.
type Source interface {
	Origin() Origin
	// Check fails if the source cannot give the model's columns, as far as that shows without taking a row.
	Check(ctx context.Context, m Model) error
	// Read gives all rows to the intake, in order, and acknowledges them only after Store has returned.
	// It returns nil at the end of the input. A live source returns nil once ctx has ended and what had arrived is stored.
	Read(ctx context.Context, into Intake) error
	// Problem says why the source is out of reach, or is empty. It is safe for concurrent use.
	Problem() string
	Close()
}

// Origin says how a source carries on after a restart.
type Origin struct {
	// Name is the key under which the broker counts the source's rows, to skip those it has. Empty means that it skips none.
	Name string
	// Immutable says that one Name always stands for the same rows.
	Immutable bool
	// Live says that the source never ends, its server keeps its position, and its columns may change between batches.
	Live bool
}

// Intake is the way into the broker. ingest implements it.
type Intake interface {
	// Model waits until there is a model. A live source asks before each batch, because a push may replace it.
	Model(ctx context.Context) (Model, error)
	// Fits fails if a row is over the broker's byte limit, for which Store would fail for good.
	Fits(rows *codec.Batch) error
	// Store returns once the broker has the rows. Call Model first.
	Store(ctx context.Context, rows *codec.Batch) error
	// Count adds to the totals that the user is shown.
	Count(Tally)
}

// Journal is an [Intake] that also keeps a live source's position, atomically with the rows. Call Model first.
type Journal interface {
	Intake
	// Resume returns the position that was last stored under a name, or nil. It comes before the other two.
	Resume(ctx context.Context, name string) ([]byte, error)
	// StoreAt is like Store, and also stores the position that follows the rows.
	StoreAt(ctx context.Context, position []byte, batches ...*codec.Batch) error
	// Settle tidies up after StoreAt. A source calls it when it is idle, and before it stops.
	Settle(ctx context.Context) error
}

// Model says which rows a source must give.
type Model struct {
	// Spec has the columns, and the stored rules for missing values.
	Spec model.Spec
	// Results are the names of the columns that the model adds.
	Results []string
	// Groups are the values of Spec.By that the model was fitted with.
	Groups []string
	// Learn says that the rows are samples or labels, and not queries or readings.
	Learn bool
	// Feed says that the rows are readings or labels of a series, which the workers join.
	Feed bool
	// BatchRows is the best number of rows for one call of Store.
	BatchRows int
	// Revision changes when a push changes any of the above.
	Revision int
}

// Tally counts what a source met.
type Tally struct {
	// Messages counts those that were read whole, and Bad those that were marked or left out.
	Messages, Bad int
	// Incomplete counts the samples that the model will drop for a missing value.
	Incomplete int
}
