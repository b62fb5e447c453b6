package audit

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/kernflow/kernflow/internal/base/feedback"
)

// reportSpellings names the labels, and the levels of each category, that are likely one word written in two ways.
func (s *survey) reportSpellings(to feedback.Reporter) {
	const advice = "if they mean the same, spell them alike"
	if pairs := alikePairs(slices.Sorted(maps.Keys(s.labels))); pairs != "" {
		to.Noticef("column %q has the labels %s, which count as different classes; %s", s.spec.Label, pairs, advice)
	}
	for _, name := range slices.Sorted(maps.Keys(s.levels)) {
		if pairs := alikePairs(slices.Sorted(slices.Values(s.levels[name]))); pairs != "" {
			to.Noticef("column %q has the levels %s, which count as different ones; %s", name, pairs, advice)
		}
	}
}

// flagNumbers is how a workbook's boolean cells are read.
var flagNumbers = map[string]string{"false": "0", "true": "1"}

// alikePairs lists the names that differ only in case, Unicode form, a final full stop, or how a number is written.
func alikePairs(names []string) string {
	first := map[string]string{}
	var pairs []string
	for _, name := range names {
		key := strings.TrimSuffix(strings.ToLower(norm.NFKC.String(name)), ".")
		// Above 2⁵³, different whole numbers can parse to the same.
		if v, err := strconv.ParseFloat(name, 64); err == nil && math.Abs(v) < 0x1p53 {
			key = number(cmp.Or(v, 0))
		}
		key = cmp.Or(flagNumbers[key], key)
		if other, seen := first[key]; !seen {
			first[key] = name
		} else if norm.NFC.String(other) == norm.NFC.String(name) { // these look the same unless escaped
			pairs = append(pairs, fmt.Sprintf("%+.40q beside %+.40q", other, name))
		} else {
			pairs = append(pairs, fmt.Sprintf("%.40q beside %.40q", other, name))
		}
	}
	if len(pairs) > maxNamed {
		pairs = append(pairs[:maxNamed], fmt.Sprintf("and %d more", len(pairs)-maxNamed))
	}
	return strings.Join(pairs, ", ")
}
