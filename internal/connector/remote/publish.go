package remote

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/table/message"
)

// Position is a place among a job's results: after some rows of a query. The zero value is the start.
type Position struct {
	Query uint64 `json:"query"`
	// Time is when the broker stored the query, in nanoseconds. It tells a model's log from an earlier one with the same sequences.
	Time int64 `json:"time"`
	Rows int64 `json:"rows"`
}

func (p Position) key(row int) string {
	return fmt.Sprintf("%d-%d-%d", p.Time, p.Query, p.Rows+int64(row))
}

// Rows are some results, and the place before them.
type Rows struct {
	*codec.Batch
	From Position
	// Varying says that a column's type may differ in later batches.
	Varying bool
}

func (r Rows) part(from, to int) Rows {
	r.Batch, r.From.Rows = r.Slice(from, to), r.From.Rows+int64(from)
	return r
}

// Writer takes a job's results in order. After a restart it may be given some again.
type Writer interface {
	// Open connects. The server must have all rows up to a position, if it can tell.
	Open(ctx context.Context, written Position) error
	// Write returns once the server has the rows.
	Write(ctx context.Context, rows Rows) error
	Close()
}

// Writer checks the address, and does not connect. table is for PostgreSQL, and source names the job there.
func (l *Link) Writer(table, source string) (Writer, error) {
	switch {
	case l.Kind == Postgres:
		return newPostgres(l, table, source)
	case table != "":
		return nil, ErrTable
	case l.Kind == MQTT && !strings.ContainsAny(l.Topic, "+#"):
		return &messageWriter{l, &mqttPublisher{link: l}}, nil
	case l.Kind == NATS && !strings.ContainsAny(l.Topic, "*>"):
		return &messageWriter{l, &natsPublisher{link: l}}, nil
	}
	return nil, setting.Invalidf("%s has a wildcard; a sink publishes to one topic", l)
}

// ErrTable refuses a table without a database, and the reverse.
var ErrTable = setting.Invalidf("--table and an --out of postgres:// go together")

type keyed struct {
	key    string
	object []byte
}

type publisher interface {
	// connect does nothing while there is a connection.
	connect(context.Context) error
	// publish sends some of the first rows, and returns how many the server has confirmed.
	publish(context.Context, []keyed) (confirmed int, err error)
	close()
}

// messageWriter publishes a JSON object for each row.
type messageWriter struct {
	link *Link
	publisher
}

func (w *messageWriter) Open(ctx context.Context, _ Position) error {
	return w.link.retry(ctx, func() error { return w.connect(ctx) })
}

func (w *messageWriter) Write(ctx context.Context, rows Rows) error {
	keys, unsent := make([]string, rows.Rows()), make([]keyed, rows.Rows())
	for i := range keys {
		keys[i] = rows.From.key(i)
	}
	objects := message.ObjectsOf(append(withoutKey(rows.Batch), codec.Strings(message.KeyColumn, keys, nil)))
	for i, key := range keys {
		unsent[i] = keyed{key, objects.Append(nil, i)}
	}
	return w.link.retry(ctx, func() error {
		err := w.connect(ctx)
		for confirmed := 0; err == nil && len(unsent) > 0; unsent = unsent[confirmed:] {
			confirmed, err = w.publish(ctx, unsent)
		}
		if err != nil {
			w.close()
		}
		return err
	})
}

func (w *messageWriter) Close() { w.close() }

// withoutKey renames the key of another sink's rows, which has passed through.
func withoutKey(b *codec.Batch) []codec.Column {
	columns := b.Columns()
	if at := slices.IndexFunc(columns, func(c codec.Column) bool { return c.Name() == message.KeyColumn }); at >= 0 {
		name := message.KeyColumn
		for taken := true; taken; _, taken = b.Column(name) {
			name = "input_" + name
		}
		columns[at] = columns[at].Renamed(name)
	}
	return columns
}
