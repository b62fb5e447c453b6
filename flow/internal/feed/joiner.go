package feed

import (
	"encoding/json"
	"time"

	"github.com/kernflow/kernflow/codec"
)

// Joiner turns the readings and labels of a feed into queries and samples. What it gives must depend only on the
// messages so far, and not on when it was saved, because another worker repeats them after a crash.
type Joiner interface {
	// Join takes one message, and gives emit its steps one at a time. It must return at once if emit fails; the Joiner
	// is then not used again. Any other error says what was skipped of the message, and is listed among the failures.
	Join(m Message, emit func(Step) error) error
	// Err is set once the Joiner cannot go on, as after a damaged part. The message is then tried again from the last Save.
	Err() error
	// Due is the broker's time from which a Tick would change something, or zero. After that Tick it must be later, or zero.
	Due() time.Time
	// Problem is a sentence while the join stands still or discards readings, and otherwise empty. It fails health checks.
	Problem() string
	// Notes are sentences for the model's status.
	Notes() []Note
	// Unsaved is how many bytes of memory a Save would free.
	Unsaved() int
	// Save returns a small head, from which a new Joiner carries on, and the names of all the parts that it needs.
	// It first puts those that it has not put or been started with. A name always stands for the same bytes.
	// It is also called from within emit, to free memory, and that head is not used. After a failed put it is called again.
	Save(put func(name string, part []byte) error) (head []byte, parts []string, err error)
}

// Note is a sentence for a model's status.
type Note struct {
	// Key stays the same while the figures in Text change. It is empty for a note that only explains another.
	Key  string `json:"key,omitempty"`
	Text string `json:"text"`
	// Group is set if the note is about that one alone.
	Group string `json:"group,omitempty"`
	// Lasting says that the note goes when its cause does. The others count what has happened.
	Lasting bool `json:"lasting,omitempty"`
	// Changed is the broker's time at which Text became what it is. A Joiner leaves it out.
	Changed time.Time `json:"changed,omitzero"`
}

// Start is what a Joiner is made from.
type Start struct {
	// Settings are the pushed model's. They are nil for a model that joins nothing, but replaced one that did.
	Settings json.RawMessage
	// Pushed is when the broker stored the push.
	Pushed time.Time
	// Head is what Save returned, or nil at a push.
	Head []byte
	// Old is set at a push, to the Joiner of the replaced model. It is not used again, and its parts stay for as long as Save lists them.
	Old Joiner
	// Fetch returns a part that was put. It waits out an outage. If it fails, the Joiner is not used again, and no message is skipped.
	Fetch func(name string) ([]byte, error)
}

// Kind says what a Message is.
type Kind int

// The kinds of message.
const (
	Readings Kind = iota
	Labels
	// Tick only tells the time. The feed writes one when a Joiner's Due has passed.
	Tick
	// Replaced is a Joiner's last message, for a push. It completes the rows that wait for more readings.
	Replaced
	// Sent says that the senders have no more for now, so no row need wait for further readings.
	Sent
)

// Message is one message of a feed.
type Message struct {
	Kind Kind
	// Payload is set for Readings and Labels, and so is Source if the producer has a name.
	Payload []byte
	Source  string
	// Next is set for Replaced, to the Settings that the next Joiner starts with.
	Next json.RawMessage
	// Stored is when the broker stored the message.
	Stored time.Time
}

// Step is some queries for the default job, or if Learn is set, samples.
type Step struct {
	Rows  *codec.Batch
	Learn bool
	// Varying says that the columns may differ from the next step's.
	Varying bool
}
