package numerics

import "fmt"

// Status says how far the answer for one query can be trusted. A query gets
// the largest status that applies.
type Status uint8

const (
	// OK is an answer without reservation.
	OK Status = iota
	// Extrapolated is an answer outside the samples' range in some feature.
	Extrapolated
	// RankDeficient is an answer for which the samples do not fix every slope.
	RankDeficient
	// NoSupport has no answer, because no sample has weight at the query.
	NoSupport
	// InvalidInput has no answer, because a feature is missing or not finite, or the answer overflows.
	InvalidInput
)

var statusNames = [...]string{"ok", "extrapolated", "rank_deficient", "no_support", "invalid_input"}

// String returns the name used in the status column of results.
func (s Status) String() string {
	if int(s) < len(statusNames) {
		return statusNames[s]
	}
	return fmt.Sprintf("Status(%d)", s)
}
