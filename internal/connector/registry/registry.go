// Package registry picks the connector for a path or a URL. A new connector is added here, and to the schemes of package remote.
package registry

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"regexp"
	"strings"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/connector/file"
	"github.com/kernflow/kernflow/internal/connector/mqtt"
	"github.com/kernflow/kernflow/internal/connector/nats"
	"github.com/kernflow/kernflow/internal/connector/postgres"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/connector/webhook"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
)

// Source describes a source.
type Source struct {
	// Input has the path or URL, and the way to read it.
	Input input.Source
	// Model, Name and Learn together tell one reader's position from another's. Name may be empty.
	Model, Name string
	Learn       bool
	// Broker is kernflow's own. Its login is used for a URL of the same server.
	Broker client.Config
	// Via, if set, gives the messages of a URL in place of its server.
	Via remote.Subscriber
}

// Open reads the start of a file, or starts to subscribe.
func (s Source) Open(ctx context.Context, to feedback.Reporter) (connector.Source, error) {
	if !words.IsURL(s.Input.Path) {
		s.Input.Options.Queries = !s.Learn
		return file.OpenSource(ctx, s.Input, s.Name, to)
	}
	link, err := remote.NewLink(s.Input.Path, to.Log)
	if err != nil {
		return nil, err
	}
	subscriber := s.Via
	if subscriber == nil {
		if subscriber, err = NewSubscriber(link, s.Broker); err != nil {
			return nil, err
		}
	}
	return remote.OpenSource(ctx, link, subscriber, link.ClientName(s.Model, s.Name, s.Learn), s.Input.Options)
}

// NewSubscriber does not connect. broker is as in a [Source].
func NewSubscriber(link *remote.Link, broker client.Config) (remote.Subscriber, error) {
	switch link.Kind {
	case remote.MQTT:
		return mqtt.NewSubscriber(link), nil
	case remote.NATS:
		return nats.NewSubscriber(link, broker), nil
	}
	return nil, setting.Invalidf("ingest cannot read from PostgreSQL; pipe it the output of psql --csv")
}

// NewPublisher picks the way to send events to a path or a URL, and opens neither. title is what messages may call it.
func NewPublisher(to string, broker client.Config, log *slog.Logger) (_ remote.Publisher, title string, err error) {
	if webhookStart.MatchString(to) {
		return webhook.NewPublisher(to)
	} else if to == "" || to == "-" || lacksScheme(to) || words.IsURL(to) && !brokerStart.MatchString(to) {
		return nil, "", errEvents
	} else if !words.IsURL(to) {
		return file.NewPublisher(to), to, nil
	}
	link, err := remote.NewLink(to, log)
	var p remote.Publisher
	switch {
	case err != nil:
		return nil, "", err
	case link.Kind == remote.MQTT:
		p, err = mqtt.NewPublisher(link)
	case link.Kind == remote.NATS:
		p, err = nats.NewPublisher(link, broker, "events")
	default:
		err = errEvents
	}
	return p, link.String(), err
}

// lacksScheme reports whether a path starts with a server's name that is no folder. It would be logged whole, with any secret.
func lacksScheme(path string) bool {
	if !serverStart.MatchString(path) {
		return false
	}
	first, _, _ := strings.Cut(path, "/")
	_, err := os.Stat(first)
	return err != nil
}

var (
	serverStart = regexp.MustCompile(`^([^/]*@)?([\w-]+(\.[\w-]+)+(:\d+)?|[\w-]+:\d+|localhost)/`)
	brokerStart = regexp.MustCompile(`(?i)^(mqtts?|nats):`)
	// webhookStart also matches a URL that lacks a slash or its colon, which would otherwise be logged as a file's name.
	webhookStart = regexp.MustCompile(`(?i)^https?[:/]`)
	errEvents    = setting.Invalidf("{events} takes a file, or a URL of mqtt://, nats://, http:// or https://")
)

// Destination describes a destination.
type Destination struct {
	// Out has the path or URL.
	Out output.Target
	// Table is for PostgreSQL, and Overwrite for a file.
	Table     string
	Overwrite bool
	// Model and Job say whose results these are, and Endless that the job never ends.
	Model, Job string
	Endless    bool
	// Name is the sink's, if it was given one.
	Name string
	// Broker is as in a Source.
	Broker client.Config
}

// DefaultName is the name of a sink that was given none: default for a file, and otherwise the kind of server.
func (d Destination) DefaultName() string {
	if address, err := remote.Parse(d.Out.Path); err == nil {
		return address.Kind
	}
	return "default"
}

var errTable = setting.Invalidf("{table} and an {out} of postgres:// go together")

// New checks the settings, and touches no file or server. dir is the folder of the sink's checkpoint.
func (d Destination) New(dir string, to feedback.Reporter) (connector.Destination, error) {
	if !words.IsURL(d.Out.Path) {
		if d.Table != "" {
			return nil, errTable
		}
		return file.NewDestination(output.ResumableConfig{Target: d.Out, Overwrite: d.Overwrite, Endless: d.Endless}, dir, to)
	}
	link, err := remote.NewLink(d.Out.Path, to.Log)
	switch {
	case err != nil:
		return nil, err
	case d.Out.Format != "" && d.Out.Format != "jsonl":
		return nil, setting.Invalidf("{format} is for files, and not for a URL")
	case (link.Kind == remote.Postgres) != (d.Table != ""):
		return nil, errTable
	case link.Kind == remote.MQTT:
		return mqtt.NewDestination(link)
	case link.Kind == remote.NATS:
		return nats.NewDestination(link, d.Broker, d.Model+"."+d.Job+"."+cmp.Or(d.Name, d.DefaultName()))
	}
	return postgres.NewDestination(link, d.Table, d.Model+"."+d.Job)
}
