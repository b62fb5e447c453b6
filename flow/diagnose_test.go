package flow

import (
	"strings"
	"testing"
	"time"
)

func TestModelWithoutAWorkerIsBlockedOnceItsRowsHaveWaited(t *testing.T) {
	others := []workerReport{{Only: []string{"other"}}}
	for sinceDelivery, blocked := range map[time.Duration]bool{time.Second: false, time.Minute: true} {
		m := ModelStatus{Name: "m", Backlog: 1, sinceDelivery: sinceDelivery}
		m.addWorkers(others)
		if (m.Blocked != "") != blocked || !strings.Contains(m.Blocked+strings.Join(m.Warnings, ""), "no worker serves") {
			t.Errorf("after %v: blocked %q, warnings %q", sinceDelivery, m.Blocked, m.Warnings)
		}
	}
}
