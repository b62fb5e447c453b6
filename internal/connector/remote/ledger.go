package remote

// ID is what a server says of a message, by which a [Ledger] knows it again.
type ID struct {
	// Stream names the series in which Sequence counts. A ledger is asked only about messages that have one.
	Stream   string
	Sequence uint64
	// Redelivered says that the server may have sent the message before.
	Redelivered bool
	// Detail is whatever else the subscriber's own ledger needs.
	Detail any
}

// Ledger remembers which messages were taken. If a [Subscriber] is one, its ledger is stored atomically with the rows,
// so redeliveries are dropped even after a kill. The methods are called from one goroutine, beside Subscribe.
type Ledger interface {
	// Restore comes first, with what Save gave for the last rows that the broker has. It is not called if there are none.
	Restore(saved []byte) error
	// Admit reports whether a message is new, and if so remembers it. It gets the messages in order, but not those to Skip.
	Admit(Delivery) bool
	// Save returns the ledger, in at most 200 kB.
	Save() []byte
}
