package page

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/service/client"
)

func noBroker() *client.Conn { return nil }

func TestWhoMaySeeThePage(t *testing.T) {
	const local, open = "127.0.0.1:9090", ":9090"
	for name, c := range map[string]struct {
		listener, password, host, given, proxy string
		want                                   int
	}{
		"on this machine":       {local, "", "localhost:9090", "", "", http.StatusOK},
		"over IPv6":             {"[::1]:9090", "", "[::1]", "", "", http.StatusOK},
		"open, no password set": {open, "", "localhost", "", "", http.StatusForbidden},
		"by another name":       {local, "", "plant.example", "", "", http.StatusForbidden},
		"through a proxy":       {local, "", "localhost", "", "1.1 proxy", http.StatusForbidden},
		"no password given":     {local, "secret", "localhost", "", "", http.StatusUnauthorized},
		"a wrong password":      {open, "secret", "plant.example", "secre", "", http.StatusUnauthorized},
		"the right password":    {open, "secret", "plant.example", "secret", "1.1 proxy", http.StatusOK},
	} {
		for _, path := range []string{"/", "/page.js", "/api/models", "/api/models/m"} {
			request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil), httptest.NewRecorder()
			request.Host = c.host
			request.Header.Set("Via", c.proxy)
			request.SetBasicAuth("anyone", c.given)
			if New(c.listener, c.password, noBroker).ServeHTTP(reply, request); reply.Code != c.want {
				t.Errorf("%s, %s: got %d, want %d", name, path, reply.Code, c.want)
			}
		}
	}
}

func TestALostBrokerLeavesTheLastReadingMarkedStale(t *testing.T) {
	v := &views{conn: noBroker}
	v.last.Store(&reading{flow.Status{Models: []flow.ModelStatus{{Name: "a"}, {Name: "b"}}}, time.Unix(100, 0)})
	o := v.detail("b", "")
	if !strings.Contains(o.Stale, "not answering") || o.Read.Unix() != 100 || len(o.Models) != 1 || o.Models[0].Name != "b" {
		t.Fatalf("got %+v", o)
	}
	if problems := o.Models[0].Problems; len(problems) != 1 || !problems[0].Urgent || !strings.Contains(problems[0].Text, "no worker") {
		t.Errorf("a model without workers has the problems %v", problems)
	}
	if _, err := json.Marshal(o); err != nil {
		t.Error(err)
	}
}

func TestAnOpenJobIsListedBeforeManyThatEnded(t *testing.T) {
	jobs := make([]flow.JobStatus, 50)
	for i := range jobs {
		jobs[i].Ended = i != 40
	}
	if listed := newestJobs(jobs); len(listed) != 20 || listed[0].Ended || !listed[1].Ended {
		t.Errorf("got %+v", listed)
	}
}
