package events

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/internal/base/feedback"
	ct "github.com/kernflow/kernflow/internal/connector/connectortest"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/service/client"
)

func TestAnEventThatIsTooLargeHoldsUpNoOther(t *testing.T) {
	taken := make(chan string, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var e Event
		if json.NewDecoder(http.MaxBytesReader(w, r.Body, 1000)).Decode(&e) != nil {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		taken <- e.Key
	}))
	defer hook.Close()
	senders, err := NewSenders([]string{hook.URL}, client.Config{}, feedback.Discard.Log)
	ct.Must(t, err)
	dir, long := t.TempDir(), strings.Repeat("n", 2000)
	outbox, err := Open(dir, senders)
	ct.Must(t, err)
	ct.Must(t, outbox.Add([]Event{{Key: "a"}, {Key: "b", Text: long}, {Key: "c"}}))
	ct.Must(t, outbox.Close(time.Minute))

	ct.Same(t, <-taken+<-taken, "ac")
	if kept, err := os.ReadFile(filepath.Join(dir, remote.RefusedFile)); !strings.Contains(string(kept), long) {
		t.Errorf("the file has %q (%v)", kept, err)
	}
}
