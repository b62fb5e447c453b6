package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/internal/base/feedback"
)

func TestAProcessWithoutItsBrokerCountsAndIsUnhealthy(t *testing.T) {
	m, err := Start(Config{Address: "127.0.0.1:0"}, feedback.Discard.Log)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	m.RecordMessages("nox", 5, 2)
	m.Record("worker", "nox", nil, time.Second)
	get := func(path string) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		m.server.Handler.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
		return reply
	}
	for _, want := range []string{`kernflow_messages_total{model="nox",outcome="bad"} 2`, `kernflow_batches_total{model="nox",outcome="failed",stage="worker"} 1`} {
		if !strings.Contains(get("/metrics").Body.String(), want) {
			t.Errorf("there is no %s", want)
		}
	}
	if CheckHealth(t.Context(), m.server.Addr) == nil {
		t.Error("the process is healthy")
	}
	if code := get("/").Code; code != http.StatusNotFound {
		t.Errorf("the page was not asked for, and gives %d", code)
	}
}
