package mqtt

import (
	"testing"

	"github.com/eclipse/paho.golang/packets"
)

func TestOnlySureRedeliveriesAreDropped(t *testing.T) {
	for name, c := range map[string]struct {
		taken, again []uint16
		payload      string
		from, to     int
	}{
		"the last ones":              {taken: []uint16{1, 2, 3}, again: []uint16{2, 3, 4}, to: 2},
		"ids that wrap":              {taken: []uint16{65534, 65535, 1}, again: []uint16{65535, 1, 2}, to: 2},
		"one that never arrived":     {taken: []uint16{1, 3, 4}, again: []uint16{2, 3, 4}, from: 1, to: 3},
		"another payload":            {taken: []uint16{1, 2}, again: []uint16{1, 2}, payload: "new"},
		"a server that reuses ids":   {taken: []uint16{1, 2, 1, 2}, again: []uint16{1, 2}},
		"a server that may reuse id": {taken: []uint16{1}, again: []uint16{1}},
	} {
		var marker marker
		var last mark
		for _, id := range c.taken {
			last = marker.after(&packets.Publish{PacketID: id})
		}
		var first []*packets.Publish
		for _, id := range c.again {
			first = append(first, &packets.Publish{PacketID: id, Duplicate: true, Payload: []byte(c.payload)})
		}
		if from, to := last.redelivered(first); from != c.from || to != c.to {
			t.Errorf("%s: dropped %d to %d, want %d to %d", name, from, to, c.from, c.to)
		}
	}
}
