package feed

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/lease"
)

func TestAFeedThatStandsStillIsGivenItsCause(t *testing.T) {
	now, held := time.Now(), lease.Holder{Owner: "w"}
	long := now.Add(-time.Minute)
	for want, p := range map[string]progress{
		"no worker has taken it for 1m0s": {Moved: long},
		"worker w has been at message 1":  {Moved: long, Holder: held},
		"still loading":                   {Moved: long, Holder: held, place: place{Loading: true}},
		"log has had no room":             {Moved: long, Holder: held, Full: true},
		"2 workers in a row have stopped": {Moved: long, Holder: held, Crashes: crashes{Workers: []string{"a", "b"}}},
	} {
		info := &jetstream.StreamInfo{TimeStamp: now, State: jetstream.StreamState{LastSeq: 9}}
		if got := p.status(info).Stalled; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		moving, caughtUp := p, p
		moving.Moved, caughtUp.Published = now.Add(-time.Second), batchNumber(9, lastBatch)
		if got := moving.status(info).Stalled + caughtUp.status(info).Stalled; got != "" {
			t.Errorf("a feed that moves, or has nothing to join, is given %q", got)
		}
	}
}
