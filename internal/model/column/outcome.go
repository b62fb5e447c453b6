package column

import (
	"cmp"
	"math"
	"regexp"
	"slices"

	"github.com/kernflow/kernflow/codec"
)

// Some words usually name the event that is asked about, and others its absence.
var (
	events   = regexp.MustCompile(`^(1|y|yes|ja|oui|s[ií]|fail.*|fault.*|defect.*|bad|ng|nok|not ok|reject.*|alarm|abnormal)$`)
	absences = regexp.MustCompile(`^(0|n|no|nein|non|ok|pass.*|good|normal|(no|not|non|without)[ _-].*)$`)
)

// eventfulness is higher for the word that is more likely the event.
func eventfulness(word string) int {
	if events.MatchString(LevelKey(word)) {
		return 1
	} else if absences.MatchString(LevelKey(word)) {
		return -1
	}
	return 0
}

// TwoWords puts the words of a yes/no target in the order of [Rule].Words. Unless one is a usual word for an event or its absence, that is the alphabet's.
func TwoWords(a, b string) []string {
	if cmp.Or(eventfulness(a)-eventfulness(b), cmp.Compare(LevelKey(a), LevelKey(b))) > 0 {
		return []string{b, a}
	}
	return []string{a, b}
}

// SameWords reports whether 0 and 1 can mean the same in two targets. One that has no words takes the other's.
func SameWords(a, b []string) bool { return a == nil || b == nil || slices.EqualFunc(a, b, SameLevel) }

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
