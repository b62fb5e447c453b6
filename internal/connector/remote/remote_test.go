package remote_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/internal/base/setting"
	ct "github.com/kernflow/kernflow/internal/connector/connectortest"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/table/message"
)

// replay is a subscriber that delivers some payloads, and connects to nothing.
type replay []string

func (replay) Window() int { return 1 }

func (r replay) Subscribe(ctx context.Context, _ string, deliver func(remote.Delivery)) error {
	for _, payload := range r {
		deliver(remote.Delivery{Message: message.Message{Payload: []byte(payload), Topic: "t"}})
	}
	<-ctx.Done()
	return ctx.Err()
}

func TestReadingOptionsApplyToMessages(t *testing.T) {
	o := table.Options{Decimal: ',', Dates: "dmy", Missing: []string{"défaut"}}
	ct.Must(t, o.Encoding.UnmarshalText([]byte("latin1")))
	source, err := remote.OpenSource(t.Context(), ct.Link(t, "mqtt://unused/t"), replay{`{"x":"1,5"}`, `{"x":"02.01.1970"}`, "{\"x\":\"d\xe9faut\"}"}, "", o)
	ct.Must(t, err)
	into := ct.NewIntake()
	into.Expect(t, source, "1.5 86400 ~")
	if bad := into.Tally().Bad; bad != 0 {
		t.Errorf("%d messages are bad", bad)
	}
}

func TestABadMessageStopsOnlyOnRequest(t *testing.T) {
	source, err := remote.OpenSource(t.Context(), ct.Link(t, "mqtt://unused/t"), replay{`{"x":1}`, `{cut`, `{"x":2}`}, "", table.Options{StopAtBadRows: true})
	ct.Must(t, err)
	defer source.Close()
	into := ct.NewIntake()
	if err := source.Read(t.Context(), into); err == nil || !strings.Contains(err.Error(), "a bad message on t") {
		t.Errorf("got %v", err)
	}
	ct.Same(t, strings.Join(into.Stored(), " "), "1")
}

func TestOptionsForFilesAreRefused(t *testing.T) {
	for flag, o := range map[string]table.Options{
		"--delimiter": {Delimiter: ';'}, "--header": {Header: "no"}, "--skip-lines": {SkipLines: new(0)},
		"--every-row": {EveryRow: true}, "--sheet": {Sheet: "a"}, "--transpose": {Transpose: true},
	} {
		_, err := remote.OpenSource(t.Context(), ct.Link(t, "mqtt://unused/t"), replay{}, "", o)
		if !setting.IsInvalid(err) || !strings.HasPrefix(setting.WithFlags(err), flag+" is for files") {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}

func TestRetryReportsAnOutageWithoutThePassword(t *testing.T) {
	const url = "mqtt://u:hunter2@unused/a/#"
	link, problem := ct.Link(t, url), ""
	ct.Must(t, link.Retry(t.Context(), func() error {
		if problem = link.Problem(); problem == "" {
			return errors.New("no way to " + url)
		}
		return nil
	}))
	ct.Same(t, problem, "waiting for mqtt://unused/a/#: no way to mqtt://unused/a/#")
	ct.Same(t, link.Problem(), "")
	refused := errors.New("refused")
	if err := link.Retry(t.Context(), func() error { return remote.Permanent(refused) }); !errors.Is(err, refused) {
		t.Errorf("got %v", err)
	}
}

// A server keeps a position under the name, so it must never change. The digest is that of sha256sum.
func TestClientNames(t *testing.T) {
	link := ct.Link(t, "nats://unused/abc")
	ct.Same(t, link.ClientName("m", "", false), "kernflow-m-ba7816bf")
	ct.Same(t, link.ClientName("m", "lab", true), "kernflow-m-lab-labels")
}
