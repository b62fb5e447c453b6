package flow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/internal/base/setting"
)

// The names in this file are documented in docs/wire.md.
const (
	wireVersion = "1"

	headerVersion    = "Kernflow-Version"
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

	kindRows  = "rows"
	kindError = "error"
	kindEnd   = "end"

	workersSubject = "kernflow.workers"

	// headerRoom is kept free in each message, because NATS counts headers as payload.
	headerRoom = 1024
)

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// CheckName accepts the name of a model, job, sink or source: 1 to 64 letters,
// digits, '-' and '_'. The error calls the name by what.
func CheckName(what, name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("the %s name %.80q is not allowed; use 1 to 64 letters, digits, - and _", what, name)
	}
	return nil
}

func subject(model string, tokens ...string) string {
	return "kernflow." + model + "." + strings.Join(tokens, ".")
}

// The next two are inboxes, which every client may use whatever its permissions.

// readySubject reaches a worker that has the model loaded.
func readySubject(model string) string { return nats.InboxPrefix + "kernflow.ready." + model }

// answeredSubject wakes a job's sinks.
func answeredSubject(model, job string) string {
	return nats.InboxPrefix + "kernflow.answered." + model + "." + job
}

func lastToken(subject string) string { return subject[strings.LastIndexByte(subject, '.')+1:] }

func formatUint(n uint64) string { return strconv.FormatUint(n, 10) }

// origin identifies a batch, so that its repeats count once. The zero value is a batch without identity.
type origin struct {
	source string
	batch  uint64
}

// readOrigin checks the headers that a producer may set.
func readOrigin(h nats.Header) (origin, error) {
	if v := h.Get(headerVersion); v != "" && v != wireVersion {
		return origin{}, fmt.Errorf("the message has %s %.20q, and this program reads version %s", headerVersion, v, wireVersion)
	}
	source, number := h.Get(headerSource), h.Get(headerBatch)
	if source == "" && number == "" {
		return origin{}, nil
	}
	if err := CheckName("source", source); err != nil {
		return origin{}, fmt.Errorf("header %s: %w", headerSource, err)
	}
	batch, err := strconv.ParseUint(number, 10, 64)
	if err != nil {
		return origin{}, fmt.Errorf("header %s is %.30q; it must be a whole number", headerBatch, number)
	}
	return origin{source, batch}, nil
}

func (o origin) header() nats.Header {
	h := nats.Header{headerVersion: {wireVersion}}
	if o.source != "" {
		h.Set(headerSource, o.source)
		h.Set(headerBatch, formatUint(o.batch))
	}
	return h
}

// Stamp says what an answer was computed from.
type Stamp struct {
	// Query is the query's sequence in the model's log. It is 0 for [Bus.Ask].
	Query uint64
	// Digest identifies the model file.
	Digest string
	// LastSample is the sequence of the last batch that the model learned, or 0.
	LastSample uint64
}

// envelope is the headers of a result.
type envelope struct {
	Stamp
	// queryTime is when the broker stored the query, in nanoseconds since 1970, or 0.
	queryTime   int64
	origin      origin
	kind        string
	attempt     string
	part, parts uint64
	varying     bool
}

func isVarying(h nats.Header) bool { return h.Get(headerColumns) == columnsVary }

func withVarying(h nats.Header, varying bool) nats.Header {
	if varying {
		h.Set(headerColumns, columnsVary)
	}
	return h
}

func (e envelope) header() nats.Header {
	h := withVarying(e.origin.header(), e.varying)
	h.Set(headerKind, e.kind)
	h.Set(headerQuery, formatUint(e.Query))
	h.Set(headerLastSample, formatUint(e.LastSample))
	if e.Digest != "" {
		h.Set(headerModel, e.Digest)
	}
	if e.queryTime != 0 {
		h.Set(headerQueryTime, strconv.FormatInt(e.queryTime, 10))
	}
	if e.attempt != "" {
		h.Set(headerAttempt, e.attempt)
	}
	h.Set(headerPart, formatUint(e.part))
	h.Set(headerParts, formatUint(e.parts))
	return h
}

func readEnvelope(h nats.Header) (envelope, error) {
	from, err := readOrigin(h)
	number := func(name string) uint64 {
		n, bad := strconv.ParseUint(h.Get(name), 10, 64)
		if bad != nil {
			err = cmp.Or(err, fmt.Errorf("header %s is not a whole number", name))
		}
		return n
	}
	e := envelope{
		Stamp:  Stamp{Query: number(headerQuery), Digest: h.Get(headerModel), LastSample: number(headerLastSample)},
		origin: from, kind: h.Get(headerKind), attempt: h.Get(headerAttempt), part: number(headerPart), parts: number(headerParts),
		varying: isVarying(h),
	}
	e.queryTime, _ = strconv.ParseInt(h.Get(headerQueryTime), 10, 64) // older workers give none
	if e.part < 1 || e.part > e.parts {
		err = cmp.Or(err, fmt.Errorf("there is no part %d of %d", e.part, e.parts))
	}
	return e, err
}

// errorBody is the payload of a result of kind error. Reasons quote users' text, so they stay out of headers.
type errorBody struct {
	Error string `json:"error"`
}

// errorPayload is read by any client, so it has no advice for the command line.
func errorPayload(err error) []byte {
	payload, _ := json.Marshal(errorBody{Error: fmt.Sprintf("%.1000s", err.Error())})
	return payload
}

// shortReason is an error's text for logs and status, with its advice for the
// command line. It is cut short, because it may quote a long name.
func shortReason(err error) string { return fmt.Sprintf("%.1000s", setting.WithFlags(err)) }

// maxSources bounds the sources whose repeats are recognised.
const maxSources = 1024

// watermarks holds the newest batch number of each source. A source has one publish
// in flight, so a number at or below its watermark is a duplicate.
type watermarks map[string]watermark

type watermark struct {
	Batch uint64 `json:"batch"`
	// Seq is the batch's place in the log. The source that has been silent longest is forgotten first.
	Seq uint64 `json:"seq"`
}

func (m watermarks) clone() watermarks {
	copied := make(watermarks, len(m))
	maps.Copy(copied, m)
	return copied
}

func (m watermarks) repeats(o origin) bool {
	last, known := m[o.source]
	return known && o.batch <= last.Batch
}

// admit reports whether a batch is new, and if so records it.
func (m watermarks) admit(o origin, seq uint64) bool {
	if o.source == "" {
		return true
	}
	if m.repeats(o) {
		return false
	}
	m[o.source] = watermark{Batch: o.batch, Seq: seq}
	if len(m) > maxSources {
		delete(m, slices.MinFunc(slices.Collect(maps.Keys(m)), func(a, b string) int { return cmp.Compare(m[a].Seq, m[b].Seq) }))
	}
	return true
}
