package mqtt

import (
	"context"
	"crypto/rand"
	"strings"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/connector/remote"
)

// NewDestination publishes each row to a topic.
func NewDestination(link *remote.Link) (connector.Destination, error) {
	if strings.ContainsAny(link.Topic, "+#") {
		return nil, setting.Invalidf("%s has a wildcard; a sink publishes to one topic", link)
	}
	return remote.Publishing(link, &publisher{link: link}), nil
}

type publisher struct {
	link   *remote.Link
	client paho.Client
}

func (p *publisher) Connect(ctx context.Context) error {
	if p.client != nil && p.client.IsConnectionOpen() {
		return nil
	}
	p.client, _ = newClient(p.link, "kernflow"+rand.Text()[:15], func(*paho.ClientOptions) {})
	return await(ctx, p.client.Connect())
}

func (p *publisher) Publish(ctx context.Context, rows []remote.Object) (confirmed int, err error) {
	var tokens []paho.Token
	for _, row := range rows[:min(len(rows), window)] {
		tokens = append(tokens, p.client.Publish(p.link.Topic, atLeastOnce, false, row.JSON))
	}
	for i, token := range tokens {
		if err := await(ctx, token); err != nil {
			return i, err
		}
	}
	return len(tokens), nil
}

func (p *publisher) Close() {
	if p.client != nil {
		p.client.Disconnect(100)
		p.client = nil
	}
}
