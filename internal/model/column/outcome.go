package column

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
)

// events are the usual words for the outcome that is asked about, where the alphabet would put them first.
var events = []string{"1", "y", "ja", "oui", "si", "sí", "fail", "failed", "fault", "faulty", "defect", "defective", "bad", "nok", "not ok", "reject", "rejected", "alarm", "abnormal"}

// TwoWords puts the words of a yes/no target in the order of [Rule].Words. Unless just one is a usual word for an event, that is the alphabet's.
func TwoWords(a, b string) []string {
	first, second := slices.Contains(events, LevelKey(a)), slices.Contains(events, LevelKey(b))
	if first && !second || first == second && LevelKey(a) > LevelKey(b) {
		return []string{b, a}
	}
	return []string{a, b}
}

// Outcome returns 0 or 1 for one of the Words in any spelling, or for that number itself.
func (r Rule) Outcome(text string) (float64, bool) {
	for _, words := range [][]string{r.Words, {"0", "1"}} {
		if at := slices.Index(words, text); at >= 0 {
			return float64(at), true
		} else if at := slices.IndexFunc(words, func(word string) bool { return SameLevel(word, text) }); at >= 0 {
			return float64(at), true
		}
	}
	return math.NaN(), false
}

// Outcomes reads a column that has Words. A gap is NaN, and any other text is infinite.
func (r Rules) Outcomes(c codec.Column) []float64 {
	numbers, names := Number(c, r.Level)
	of, values := make([]float64, len(names)), make([]float64, len(numbers))
	for number, name := range names {
		var known bool
		if of[number], known = r.Columns[c.Name()].Outcome(name); !known && name != "" {
			of[number] = math.Inf(1)
		}
	}
	for i, number := range numbers {
		values[i] = of[number]
	}
	return values
}
