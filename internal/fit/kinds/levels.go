package kinds

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
)

// Doubtful is the word that is a gap in most columns and a level in some. A survey's table must be read with it as a level.
const Doubtful = "NA"

const (
	// A text column that nobody named is a category if it has at most maxLevels.
	// A fit that can learn from more takes them, if they have manyLevelsRows each on average.
	maxLevels, manyLevelsRows = 100, 10
	// Past maxSpellings, a column's further cells are not looked at.
	maxSpellings = 1000
)

// levels is what a survey keeps of a column of text.
type levels struct {
	counts map[string]int
	// spans has the first and the last of the rows, from 1, in which each level was seen.
	spans map[string][2]int
	rows  int
	// gaps counts those in the rows that have any target.
	gaps    int
	tooMany bool
}

func (l *levels) addAll(c codec.Column, target []float64) {
	if l.tooMany {
		return
	}
	numbers, names := column.Number(c, column.LabelAt)
	counts, spans := make([]int, len(names)), make([][2]int, len(names))
	for i, number := range numbers {
		l.rows++
		counts[number], spans[number] = counts[number]+1, [2]int{cmp.Or(spans[number][0], l.rows), l.rows}
		if names[number] == "" && (target == nil || !math.IsNaN(target[i])) {
			l.gaps++
		}
	}
	for number, name := range names {
		if l.tooMany = len(l.counts) > maxSpellings; l.tooMany {
			return
		} else if name != "" && counts[number] > 0 {
			l.counts[name] += counts[number]
			key := column.LevelKey(name)
			l.spans[key] = [2]int{min(cmp.Or(l.spans[key][0], l.rows), spans[number][0]), max(l.spans[key][1], spans[number][1])}
		}
	}
}

// isCategory reports whether there are few levels, with two rows each on average. Names and remarks have more.
func (l *levels) isCategory(many bool) bool {
	distinct, filled := map[string]bool{}, 0
	for name, count := range l.counts {
		if name != Doubtful || l.hasCodes(true) {
			distinct[column.LevelKey(name)], filled = true, filled+count
		}
	}
	most := min(maxLevels, filled/2)
	if many {
		most = max(most, filled/manyLevelsRows)
	}
	return !l.tooMany && len(distinct) >= 2 && len(distinct) <= most
}

// isState reports whether the levels are few and come back, as those of a pump or a mode do.
// A batch's name does not, and each new one would be an alarm.
func (l *levels) isState() bool {
	const mostStates = 12
	total, longest, numbered := 0, 0, false
	for name, span := range l.spans {
		if name != column.LevelKey(Doubtful) || l.hasCodes(true) {
			rows := span[1] + 1 - span[0]
			isFlag := name == column.LevelKey("true") || name == column.LevelKey("false") // their keys are numbers
			total, longest, numbered = total+rows, max(longest, rows), numbered || !isFlag && strings.ContainsAny(name, "0123456789")
		}
	}
	comeBack := total > l.rows && 2*longest > l.rows
	return !l.tooMany && total > 0 && len(l.spans) <= mostStates && (comeBack || len(l.spans) <= 2 && !numbered)
}

var (
	region     = regexp.MustCompile(`^(EUR?|AS|AF|SA|OC|AN|AP|ME|JP|EMEA|APAC|APJ|LATAM|MEA|MENA|ANZ|ROW|ASIA)$`)
	twoLetters = regexp.MustCompile(`^[A-Z]{2}$`)
)

// hasCodes reports whether NA stands among regions, or in a feature, among other codes of two capitals.
// A wrong guess costs a feature little, but would add a class or a group.
func (l *levels) hasCodes(isFeature bool) bool {
	others, regions, pairs := 0, 0, 0
	for name := range l.counts {
		if upper := strings.ToUpper(name); name == Doubtful || name != upper && l.counts[upper] > 0 { // another spelling of a code
			continue
		}
		others++
		if region.MatchString(name) {
			regions++
		}
		if twoLetters.MatchString(name) && name != "OK" {
			pairs++
		}
	}
	return l.counts[Doubtful] > 0 && others > 0 && (2*regions >= others || isFeature && others > 1 && pairs == others)
}

// levelRules lets NA through every reader if it is a level somewhere, and makes it a gap again in the other columns.
func (s *Survey) levelRules() column.Rules {
	rules, word := column.Rules{Columns: map[string]column.Rule{}}, []string{Doubtful}
	for name, l := range s.texts {
		if l.hasCodes(slices.Contains(s.spec.Categories, name)) {
			rules.NotMissing, rules.Columns[name] = word, column.Rule{NotMissing: word}
		} else {
			rules.Columns[name] = column.Rule{Missing: word}
		}
	}
	if rules.NotMissing == nil || slices.Contains(s.spec.Rules.NotMissing, Doubtful) {
		return column.Rules{}
	}
	return rules
}
