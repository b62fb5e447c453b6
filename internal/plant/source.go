package plant

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/connector/registry"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/plant/config"
)

// relay is the one subscription of a source, which all its models read from the broker.
type relay struct {
	*remote.Relay
	link *remote.Link
	// client is its name on the server, and spool on the broker.
	client, spool string
	readers       []string
}

// feed is one source going into one model.
type feed struct {
	Model, Name string
	Source      config.Source
	Learn       bool
	// relay is nil for a file.
	relay *relay
}

func readerName(model string, learn bool) string { return fmt.Sprint(model, " ", learn) }

// relayParts returns the subscriptions that some model takes. Those that run already stay the same.
func (r *runner) relayParts(plant *config.Plant) (parts []*part, relays map[string]*relay) {
	relays = map[string]*relay{}
	for _, name := range plant.Used() {
		source := plant.Sources[name]
		if !source.IsSubscription() {
			continue
		}
		var readers []string
		replicas := 1
		for _, m := range plant.Models {
			for i, used := range slices.Concat(m.Learn, m.From) {
				if used == name {
					readers, replicas = append(readers, readerName(m.Name, i < len(m.Learn))), max(replicas, m.Push.Replicas)
				}
			}
		}
		s := r.relays[name]
		if before := r.plant.Sources[name]; s == nil || before.From != source.From || before.Source != source.Source {
			s = r.newRelay(name, source, replicas)
		}
		relays[name], s.readers = s, readers
		parts = append(parts, &part{name: "source " + name, labels: []any{"source", name}, settings: identity(s), run: func(ctx context.Context, _ feedback.Reporter) error {
			subscriber, err := registry.NewSubscriber(s.link, r.process.Broker)
			if err != nil {
				return err
			}
			defer r.process.Shared.Monitor.AddCheck(s.link.Problem)()
			return s.Run(ctx, subscriber)
		}})
	}
	return parts, relays
}

// identity stands for a relay among a part's settings, which are compared in depth.
func identity(s *relay) string { return fmt.Sprintf("%p", s) }

func (r *runner) newRelay(name string, source config.Source, replicas int) *relay {
	link := &remote.Link{Address: source.Address, Log: r.to.Log.With("source", name)}
	s := &relay{link: link, client: link.ClientName(name, source.Source, false)}
	s.spool = fmt.Sprintf("%.40s-%.6x", name, sha256.Sum256([]byte(link.Kind+" "+link.Server.Host+" "+s.client)))
	s.Relay = remote.NewRelay(link, s.client, func(ctx context.Context) (remote.Spool, error) { return r.conn.OpenSpool(ctx, s.spool, replicas) })
	return s
}

func (r *runner) feedPart(f feed) *part {
	key := "from"
	if f.Learn {
		key = "learn"
	}
	return &part{
		name: fmt.Sprintf("model %s, %s %s", f.Model, key, f.Name), labels: []any{"model", f.Model, key, f.Name},
		settings: []any{f.Source.From, f.Source.Settings, identity(f.relay)},
		run: func(ctx context.Context, to feedback.Reporter) error {
			in := f.Source.Ingest(r.process, f.Source.From, f.Model)
			if in.Learn = f.Learn; f.relay != nil {
				in.Source, in.Subscriber = f.relay.spool, f.relay.Reader(readerName(f.Model, f.Learn), to.Log)
			}
			done, err := in.Run(ctx, to)
			r.totals.update(f.Model, func(t *total) { t.sent[sentKey{f.Name, f.Learn}] += done.Sent })
			return err
		},
	}
}
