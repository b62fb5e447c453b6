package serve_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/internal/service/ask"
	"github.com/kernflow/kernflow/internal/service/broker"
	"github.com/kernflow/kernflow/internal/service/push"
	"github.com/kernflow/kernflow/internal/service/serve"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
	"github.com/kernflow/kernflow/internal/watch/metrics"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// addresses is a log that passes on each address that is listened on.
type addresses chan string

func (a addresses) Write(line []byte) (int, error) {
	var entry struct{ Address string }
	if json.Unmarshal(line, &entry) == nil && entry.Address != "" {
		a <- entry.Address
	}
	return len(line), nil
}

// start runs a broker that wants a token, with a worker. It returns the addresses of the broker and of the page.
func start(t *testing.T) (server, page string) {
	listening, ended := make(addresses, 16), make(chan struct{})
	to := feedback.Discard
	to.Log = slog.New(slog.NewJSONHandler(listening, nil))
	config := broker.Config{Listen: "127.0.0.1:0", Store: t.TempDir(), Token: "right", SyncEvery: time.Minute}
	go func() {
		defer close(ended)
		defer close(listening)
		if err := serve.Serve(t.Context(), config, 1, serve.Page{Address: "127.0.0.1:0"}, to); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { <-ended })
	return <-listening, <-listening
}

func table(text string) input.Source {
	source := input.Source{Path: "rows.csv"}
	source.Options.Content = []byte(text)
	return source
}

func TestAPushedModelAnswersByItsOwnRules(t *testing.T) {
	server, page := start(t)
	settings := must(recipe.Recipe{Method: "ols"}.With(map[string]any{"samples": "rows.csv", "target": "y", "missing": "-999"}))
	plan := must(training.Plan(settings, input.Format{}))
	plan.Samples = table("x,y\n1,3\n2,5\n3,7\n")
	m := must(plan.Fit(t.Context(), feedback.Discard)).Model

	var pushing push.Settings
	if err := setting.Fill(&pushing, map[string]any{"server": server, "token": "right"}); err != nil {
		t.Fatal(err)
	}
	conn := must(pushing.Broker.Connect(t.Context(), feedback.Discard.Log))
	defer conn.Close()
	must(pushing.Push(t.Context(), conn, "line", m, must(m.Encode())))

	var results bytes.Buffer
	asking := ask.Settings{Model: "line", Broker: pushing.Broker}
	try := func() error {
		return asking.Ask(t.Context(), table("x\n10\n-999\n"), output.Target{Stdout: &results}, feedback.Discard)
	}
	err := try()
	for tries := 0; err != nil && tries < 300; tries++ { // until the worker has loaded the model
		time.Sleep(100 * time.Millisecond)
		err = try()
	}
	if want := `^prediction,status\n(21|21\.0{9}\d*|20\.9{9}\d*),extrapolated\n,invalid_input\n$`; err != nil || !regexp.MustCompile(want).Match(results.Bytes()) {
		t.Errorf("got %q, %v", &results, err)
	}
	if err := metrics.CheckHealth(t.Context(), page); err != nil {
		t.Error(err)
	}
	for path, want := range map[string]string{"/": "<title>", "/metrics": "go_goroutines"} {
		reply := must(http.DefaultClient.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+page+path, nil))))
		if body := must(io.ReadAll(reply.Body)); !bytes.Contains(body, []byte(want)) {
			t.Errorf("%s has no %s", path, want)
		}
		_ = reply.Body.Close()
	}

	asking.Broker.Token = "wrong"
	if err := try(); err == nil || !strings.Contains(setting.WithFlags(err), "refused the login; check --user") {
		t.Errorf("a wrong token gives %v", err)
	}
}
