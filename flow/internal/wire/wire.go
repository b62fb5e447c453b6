// Package wire has the subjects, headers and payloads that docs/reference/wire.md describes. It talks to no server.
package wire

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/internal/base/setting"
)

// These names are documented in docs/reference/wire.md.
const (
	Version = "1"

	HeaderVersion    = "Kernflow-Version"
	headerSource     = "Kernflow-Source"
	headerBatch      = "Kernflow-Batch"
	headerKind       = "Kernflow-Kind"
	headerQuery      = "Kernflow-Query"
	headerQueryTime  = "Kernflow-Query-Time"
	headerModel      = "Kernflow-Model-Digest"
	headerLastSample = "Kernflow-Last-Sample"
	headerAttempt    = "Kernflow-Attempt"
	headerPart       = "Kernflow-Part"
	headerParts      = "Kernflow-Parts"
	headerColumns    = "Kernflow-Columns"

	columnsVary = "vary"

	KindRows  = "rows"
	KindError = "error"
	KindEnd   = "end"

	// DefaultJob is the job that never ends.
	DefaultJob = "default"

	WorkersSubject = "kernflow.workers"

	// HeaderRoom is kept free in each message, because NATS counts headers as payload.
	HeaderRoom = 1024
)

// ValidName matches a name that is safe in a subject.
var ValidName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// CheckName accepts the name of a model, job, sink or source: 1 to 64 letters,
// digits, '-' and '_'. The error calls the name by what.
func CheckName(what, name string) error {
	if !ValidName.MatchString(name) {
		return fmt.Errorf("the %s name %.80q is not allowed; use 1 to 64 letters, digits, - and _", what, name)
	}
	return nil
}

// Subject returns one of a model's subjects.
func Subject(model string, tokens ...string) string {
	return "kernflow." + model + "." + strings.Join(tokens, ".")
}

// The next two subjects are inboxes, which every client may use whatever its permissions.

// ReadySubject reaches a worker that has the model loaded.
func ReadySubject(model string) string { return nats.InboxPrefix + "kernflow.ready." + model }

// AnsweredSubject wakes a job's sinks.
func AnsweredSubject(model, job string) string {
	return nats.InboxPrefix + "kernflow.answered." + model + "." + job
}

// LastToken returns what follows the last dot.
func LastToken(subject string) string { return subject[strings.LastIndexByte(subject, '.')+1:] }

// FormatUint spells a number for a header or a key.
func FormatUint(n uint64) string { return strconv.FormatUint(n, 10) }

// Origin identifies a batch, so that its repeats count once. The zero value is a batch without identity.
type Origin struct {
	Source string
	Batch  uint64
}

// ReadOrigin checks the headers that a producer may set.
func ReadOrigin(h nats.Header) (Origin, error) {
	if v := h.Get(HeaderVersion); v != "" && v != Version {
		return Origin{}, fmt.Errorf("the message has %s %.20q, and this program reads version %s", HeaderVersion, v, Version)
	}
	source, number := h.Get(headerSource), h.Get(headerBatch)
	if source == "" && number == "" {
		return Origin{}, nil
	}
	if err := CheckName("source", source); err != nil {
		return Origin{}, fmt.Errorf("header %s: %w", headerSource, err)
	}
	batch, err := strconv.ParseUint(number, 10, 64)
	if err != nil {
		return Origin{}, fmt.Errorf("header %s is %.30q; it must be a whole number", headerBatch, number)
	}
	return Origin{source, batch}, nil
}

// Header returns the headers that ReadOrigin reads.
func (o Origin) Header() nats.Header {
	h := nats.Header{HeaderVersion: {Version}}
	if o.Source != "" {
		h.Set(headerSource, o.Source)
		h.Set(headerBatch, FormatUint(o.Batch))
	}
	return h
}

// Stamp says what an answer was computed from. The public flow.Stamp describes the fields.
type Stamp struct {
	Query      uint64
	Digest     string
	LastSample uint64
}

// Envelope is the headers of a result.
type Envelope struct {
	Stamp
	// QueryTime is when the broker stored the query, in nanoseconds since 1970, or 0.
	QueryTime   int64
	Origin      Origin
	Kind        string
	Attempt     string
	Part, Parts uint64
	Varying     bool
}

// IsVarying reports whether a message's columns may differ from the next one's.
func IsVarying(h nats.Header) bool { return h.Get(headerColumns) == columnsVary }

// WithVarying marks a header for IsVarying, if varying is set.
func WithVarying(h nats.Header, varying bool) nats.Header {
	if varying {
		h.Set(headerColumns, columnsVary)
	}
	return h
}

// Header returns the headers that ReadEnvelope reads.
func (e Envelope) Header() nats.Header {
	h := WithVarying(e.Origin.Header(), e.Varying)
	h.Set(headerKind, e.Kind)
	h.Set(headerQuery, FormatUint(e.Query))
	h.Set(headerLastSample, FormatUint(e.LastSample))
	if e.Digest != "" {
		h.Set(headerModel, e.Digest)
	}
	if e.QueryTime != 0 {
		h.Set(headerQueryTime, strconv.FormatInt(e.QueryTime, 10))
	}
	if e.Attempt != "" {
		h.Set(headerAttempt, e.Attempt)
	}
	h.Set(headerPart, FormatUint(e.Part))
	h.Set(headerParts, FormatUint(e.Parts))
	return h
}

// ReadEnvelope checks the headers of a result.
func ReadEnvelope(h nats.Header) (Envelope, error) {
	from, err := ReadOrigin(h)
	number := func(name string) uint64 {
		n, bad := strconv.ParseUint(h.Get(name), 10, 64)
		if bad != nil {
			err = cmp.Or(err, fmt.Errorf("header %s is not a whole number", name))
		}
		return n
	}
	e := Envelope{
		Stamp:  Stamp{Query: number(headerQuery), Digest: h.Get(headerModel), LastSample: number(headerLastSample)},
		Origin: from, Kind: h.Get(headerKind), Attempt: h.Get(headerAttempt), Part: number(headerPart), Parts: number(headerParts),
		Varying: IsVarying(h),
	}
	e.QueryTime, _ = strconv.ParseInt(h.Get(headerQueryTime), 10, 64) // the first release stored none
	if e.Part < 1 || e.Part > e.Parts {
		err = cmp.Or(err, fmt.Errorf("there is no part %d of %d", e.Part, e.Parts))
	}
	return e, err
}

// ErrorBody is the payload of a result of kind error. Reasons quote users' text, so they stay out of headers.
type ErrorBody struct {
	Error string `json:"error"`
}

// ErrorPayload is read by any client, so it has no advice for the command line.
func ErrorPayload(err error) []byte {
	payload, _ := json.Marshal(ErrorBody{Error: fmt.Sprintf("%.1000s", err.Error())})
	return payload
}

// ShortReason is an error's text for logs and status, with its advice for the
// command line. It is cut short, because it may quote a long name.
func ShortReason(err error) string { return fmt.Sprintf("%.1000s", setting.WithFlags(err)) }
