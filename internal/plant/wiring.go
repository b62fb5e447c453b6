package plant

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/plant/config"
	"github.com/kernflow/kernflow/internal/service/sink"
)

// apply makes the running plant the one that a file describes.
func (r *runner) apply(ctx context.Context, plant *config.Plant) {
	parts, relays := r.relayParts(plant)
	for _, m := range plant.Models {
		parts = append(parts, r.modelParts(m, plant, relays)...)
	}
	r.plant, r.relays = plant, relays
	r.replace(ctx, parts, func() {
		for _, relay := range relays {
			relay.KeepFor(relay.readers)
		}
	})
}

// modelParts returns all that runs for one model.
func (r *runner) modelParts(m config.Model, plant *config.Plant, relays map[string]*relay) []*part {
	install := &part{name: "model " + m.Name, labels: []any{"model", m.Name}, settings: []any{recipeOf(m), m.Push, sinkNames(m)},
		run: func(ctx context.Context, to feedback.Reporter) error { return r.install(ctx, m, to) }}
	parts := []*part{install}
	// Files that end go one after another, and those to learn from first, so that the answers do not depend on timing.
	var files []*part
	for i, name := range slices.Concat(m.Learn, m.From) {
		f := feed{Model: m.Name, Name: name, Source: plant.Sources[name], Learn: i < len(m.Learn), relay: relays[name]}
		p := r.feedPart(f)
		if p.needs, p.after = install, slices.Clone(files); f.Source.Ends() {
			files = append(files, p)
		}
		parts = append(parts, p)
	}
	var drain chan struct{}
	if r.ends {
		drain = make(chan struct{})
		parts = append(parts, &part{name: "the answers of model " + m.Name, needs: install, after: files, run: func(ctx context.Context, _ feedback.Reporter) error {
			defer close(drain)
			return r.conn.AwaitAnswered(ctx, m.Name)
		}})
	}
	if m.Refit != 0 { // in a plant that ends, it follows the answers
		p := r.refitPart(m)
		if p.needs = install; r.ends {
			p.after = []*part{parts[len(parts)-1]}
		}
		parts = append(parts, p)
	}
	for _, d := range destinationsOf(m) {
		p := r.sinkPart(m.Name, d, drain)
		p.needs, parts = install, append(parts, p)
	}
	return parts
}

// destinationsOf adds a sink that writes no results: for events, so that they do not wait for a database that is down,
// and for a model without destinations, as results that nobody takes would fill the broker.
func destinationsOf(m config.Model) []config.Destination {
	if len(m.To) > 0 && len(m.Events) == 0 {
		return m.To
	}
	own := config.Destination{Settings: sink.Settings{Name: "events", Events: m.Events}}
	if len(m.To) > 0 {
		own.AlarmAfter = m.To[0].AlarmAfter
	}
	return append(slices.Clip(m.To), own)
}

func sinkNames(m config.Model) (names []string) {
	for _, d := range destinationsOf(m) {
		names = append(names, d.Name)
	}
	return names
}

func (r *runner) sinkPart(model string, d config.Destination, drain <-chan struct{}) *part {
	title, stdout := cmp.Or(d.Title, "events"), r.Stdout
	if d.Out == "" {
		stdout = io.Discard
	}
	s := d.Sink(r.process, model, flow.DefaultJob, stdout)
	s.State, s.Drain = cmp.Or(s.State, filepath.Join(r.sinksDir(), model+"."+d.Name)), drain
	return &part{
		key: "sink " + model + " " + d.Name, name: "model " + model + ", to " + title, labels: []any{"model", model, "to", title}, settings: d,
		run: func(ctx context.Context, to feedback.Reporter) error {
			progress, err := s.Run(ctx, to)
			if err == nil {
				r.totals.update(model, func(t *total) { t.written[d.Name] = progress })
			} else if r.ends {
				r.endIfBlocked(ctx, model, drain)
			}
			return err
		},
	}
}

// endIfBlocked is for a plant that ends, in which a sink has failed for good. The results that wait for it may fill the broker before all are answered.
func (r *runner) endIfBlocked(ctx context.Context, model string, answered <-chan struct{}) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		select {
		case <-answered:
		case <-ctx.Done():
		}
	}()
	for status := range r.process.Shared.Monitor.Statuses(ctx, model) {
		if status.Blocked != "" {
			r.giveUp()
			return
		}
	}
}
