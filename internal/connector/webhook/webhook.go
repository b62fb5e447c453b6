// Package webhook posts JSON objects to a URL. Its path and query may be secret, so no message has more than the host.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/connector/remote"
)

// NewPublisher does not connect. It also returns what messages may call the URL.
func NewPublisher(address string) (_ remote.Publisher, title string, err error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return nil, "", setting.Invalidf("a webhook's URL is not like https://host/path")
	}
	// A redirect could lead anywhere, and would turn the POST into a GET that passes for a success.
	client := &http.Client{Timeout: remote.Timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return publisher{client, address}, u.Scheme + "://" + u.Host, nil
}

type publisher struct {
	client *http.Client
	url    string
}

func (publisher) Connect(context.Context) error { return nil }
func (publisher) Close()                        {}

func (p publisher) Publish(ctx context.Context, objects []remote.Object) (confirmed int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(objects[0].JSON))
	if err != nil {
		return 0, withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := p.client.Do(request)
	if err != nil {
		return 0, withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 1<<16) // so that the connection can be used again
	if response.StatusCode == http.StatusRequestEntityTooLarge {
		return 0, remote.TooLarge(fmt.Errorf("it has %d bytes, which is over the webhook's limit", len(objects[0].JSON)))
	}
	switch code := response.StatusCode; code / 100 {
	case 2:
		return 1, nil
	case 3:
		return 0, fmt.Errorf("it answers with a redirect (%d), which is not followed; give the final URL", code)
	default:
		return 0, fmt.Errorf("it answers %d %s", code, http.StatusText(code))
	}
}

func withoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}
