package mqtt

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/eclipse/paho.golang/packets"

	"github.com/kernflow/kernflow/internal/connector/remote"
)

// digest tells messages apart by topic and payload.
func digest(m *packets.Publish) uint64 {
	return xxhash.Sum64String(m.Topic)*31 + xxhash.Sum64(m.Payload)
}

// mark names the newest message at QoS 1 that was taken, so that it and those before it are known if they come again.
// The zero value names none.
type mark struct {
	ID     uint16 `json:"id"`
	Digest uint64 `json:"digest"`
	// Run counts the messages with consecutive packet ids that end with this one. Before a gap, one may have been missed.
	Run int `json:"run"`
}

// following returns the next packet id. They wrap around, and 0 is none.
func following(id uint16) uint16 { return id%math.MaxUint16 + 1 }

// redelivered returns the range of a resumed session's first messages that were taken before.
func (k mark) redelivered(first []*packets.Publish) (from, to int) {
	at := slices.IndexFunc(first, func(m *packets.Publish) bool { return m.Duplicate && m.PacketID == k.ID && digest(m) == k.Digest })
	if at < 0 {
		return 0, 0
	}
	for from = at; from > 0 && at-from+1 < k.Run && first[from-1].Duplicate && following(first[from-1].PacketID) == first[from].PacketID; {
		from--
	}
	return from, at + 1
}

// arrival is what the ledger needs to know of a message.
type arrival struct {
	mark mark
	// resent is set for the messages that begin a connection. It lists them all, and this one is at index.
	resent *[]*packets.Publish
	index  int
}

// ledger is the [remote.Ledger] of a session. A server sends again in order, so one mark stands for all before it.
type ledger struct {
	taken mark
	// The messages of resent in this range were taken before.
	resent   *[]*packets.Publish
	from, to int
}

func (l *ledger) Restore(saved []byte) error { return json.Unmarshal(saved, &l.taken) }

func (l *ledger) Save() []byte {
	saved, _ := json.Marshal(l.taken) // numbers cannot fail
	return saved
}

func (l *ledger) Admit(d remote.Delivery) bool {
	a := d.ID.Detail.(arrival)
	if a.resent != nil && a.resent != l.resent {
		l.from, l.to = l.taken.redelivered(*a.resent)
	}
	if l.resent = a.resent; a.resent != nil && l.from <= a.index && a.index < l.to {
		return false
	}
	l.taken = a.mark
	return true
}

// marker makes the marks of one connection.
type marker struct {
	last mark
	// reusing says that the server does not count its packet ids upwards. An id and a payload may then belong to two messages.
	reusing bool
}

// after returns the mark once a message has been taken.
func (k *marker) after(m *packets.Publish) mark {
	run := 1
	if k.last.ID != 0 && m.PacketID == following(k.last.ID) {
		run = min(k.last.Run+1, receiveMaximum)
	} else if k.last.ID != 0 && int16(m.PacketID-k.last.ID) <= 0 {
		k.reusing = true
	}
	k.last = mark{m.PacketID, digest(m), run}
	if k.reusing || m.PacketID == 1 && run == 1 { // a server that takes the lowest free id starts in the same way
		return mark{}
	}
	return k.last
}

// copies tells the copies that a server makes for each of a session's overlapping subscriptions, and sends together.
type copies struct {
	digest uint64
	// through lists the subscriptions by which the last message came.
	through []int
}

// note reports whether a message is like the last, and whether it surely is a copy of it.
func (c *copies) note(m *packets.Publish) (alike, copied bool) {
	d, through := digest(m), subscriptionOf(m)
	alike = d == c.digest
	if copied = alike && !slices.Contains(c.through, through); !copied {
		c.digest, c.through = d, c.through[:0]
	}
	c.through = append(c.through, through)
	return alike, copied
}

// subscriptionOf returns the identifier of the subscription by which a message came, or 0.
func subscriptionOf(m *packets.Publish) int {
	if id := m.Properties.SubscriptionIdentifier; id != nil {
		return *id
	}
	return 0
}
