package table

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
)

// The layout is told from this many records, or from fewer if they fill layoutBytes.
const (
	layoutRows      = 200
	leastLayoutRows = 8
	layoutBytes     = 1 << 20
)

// layout says where the table is in a text file, and how it is spelled.
type layout struct {
	dialect
	// start is before the header, or else the first row.
	start  bookmark
	header bool
	// titled says that lines above start were skipped, other than comments.
	titled bool
	rowSize
	// rowLabels says that the header has no cell for the first column, as in R's write.table.
	rowLabels bool

	// The evidence: the records that fit, and the cells and values in those below the header.
	fitting, cells, values int
	// good counts the rows that fit and have a value.
	good int
	// wordsOnTop says that the record at start has no value.
	wordsOnTop bool
	// firstCells is the width of the first record.
	firstCells int
	// complete says that more text would not be looked at.
	complete bool
	// tooWide says that the first record has too many cells.
	tooWide bool
}

// guessLayout tries each delimiter on what has been read ahead. An earlier one
// stays unless a later one fits as many rows and finds as many values, and more of either.
func guessLayout(s *scanner, o Options) layout {
	if o.Delimiter != 0 {
		return tryDelimiter(s, o.Delimiter, o)
	}
	var best layout
	for _, delimiter := range []byte{'\t', ';', ',', '|', ' '} {
		if next := tryDelimiter(s, delimiter, o); next.tooWide {
			return layout{dialect: next.dialect, start: s.mark()}
		} else if max(next.padded, next.firstCells) > 1 && (best.delimiter == 0 || next.beats(best)) {
			best = next
		}
	}
	// One column may have spaces in its name, and decimal commas or timestamps below it.
	single := tryDelimiter(s, noDelimiter, o)
	doubtful := single.values > 0 && (best.firstCells == 1 || best.values == 0) || best.delimiter == ' ' && best.values == 0
	if best.delimiter == 0 || best.padded == 1 && best.header || doubtful && single.beats(best) {
		return single
	}
	return best
}

func (l layout) beats(other layout) bool {
	share := cmp.Compare(l.values*max(other.cells, 1), other.values*max(l.cells, 1))
	return l.fitting >= other.fitting && share >= 0 && (l.fitting > other.fitting || share > 0)
}

func tryDelimiter(s *scanner, delimiter byte, o Options) layout {
	l := layout{dialect: dialect{delimiter: delimiter}, start: s.mark()}
	head, faults := l.sketchHead(s.preview(l.dialect))
	if faults > 0 && bytes.Contains(s.unread(), []byte(`\"`)) {
		escaped := dialect{delimiter: delimiter, backslash: true}
		if other, fewer := l.sketchHead(s.preview(escaped)); fewer < faults {
			head, l.dialect = other, escaped
		}
	}
	l.fit(head, o)
	return l
}

// fit finds the header and the rows among the first records.
func (l *layout) fit(head []sketch, o Options) {
	body := withoutComments(head, l.delimiter, o)
	if len(body) == 0 {
		return
	}
	l.firstCells = len(body[0].shapes)
	l.padded = usualWidth(body)
	first, start := firstDataRow(body, l.padded), 0
	for _, k := range body[max(first, 0):] {
		if len(k.shapes) == l.padded {
			l.width = max(l.width, k.used)
		}
	}
	if first > 0 {
		if start = l.findHeader(body, first); o.SkipLines != nil && start > 0 {
			start, l.rowLabels = 0, false
		}
	}
	top := body[start]
	l.start, l.titled, l.wordsOnTop = top.start, start > 0, top.values == 0
	l.header = o.Header == "yes" || o.Header == "" && (top.words > 0 || top.first == "" && top.counting || top.quoted && start+1 < len(body) && !body[start+1].quoted)
	switch l.rowLabels = l.rowLabels && l.header; {
	case l.rowLabels:
	case !l.header && o.MarkBadRows && first >= 0: // the first row has no more say than the others
		l.width = l.padded
	case !l.header, !l.canHead(top):
		l.width, l.padded = len(top.shapes), len(top.shapes)
	default:
		l.width, l.padded = max(l.width, top.used), max(l.padded, len(top.shapes))
	}
	l.weigh(body[start:])
}

// weigh gathers the evidence from the table's first records.
func (l *layout) weigh(table []sketch) {
	for i, k := range table {
		if i == 0 && l.header {
			l.fitting++
		} else if len(k.shapes) >= l.width && len(k.shapes) <= l.padded && k.used <= l.width && len(k.shapes) > 0 {
			l.fitting, l.cells, l.values = l.fitting+1, l.cells+l.width, l.values+k.values
			l.good += min(k.values, 1)
		}
	}
}

// withoutComments drops comments and empty rows. It keeps a comment that heads the columns, as NumPy writes one.
func withoutComments(head []sketch, delimiter byte, o Options) (body []sketch) {
	for i, k := range head {
		switch {
		case k.used == 0, len(body) > 0 && k.comment:
		case !k.comment, i == 0 && o.SkipLines != nil:
			body = append(body, k)
		case i+1 < len(head) && !head[i+1].comment && head[i+1].values > 0 && o.Header != "no":
			if delimiter == ' ' && k.first == "#" {
				k.shapes, k.used, k.words = k.shapes[1:], k.used-1, k.words-1
			}
			if k.used == head[i+1].used && (k.used > 1 || k.words == 1 && !bytes.ContainsAny(uncommented([]byte(k.first)), " :")) {
				body = append(body, k)
			}
		}
	}
	return body
}

// usualWidth weighs each record by its values, as titles and notes have few.
func usualWidth(body []sketch) (width int) {
	weights := map[int]int{}
	for _, k := range body {
		if weights[len(k.shapes)] += 1 + 2*k.values; weights[len(k.shapes)] >= weights[width] {
			width = len(k.shapes)
		}
	}
	return width
}

// firstDataRow returns the first record that has values where the later ones do, or -1.
func firstDataRow(body []sketch, width int) int {
	rows := slices.DeleteFunc(slices.Clone(body), func(k sketch) bool { return len(k.shapes) != width || k.values == 0 })
	// A value outweighs one word, so that a stray word leaves a row as data.
	lead := [...]int{shapeValue: 3, shapeWord: -2}
	leads := make([]int, width)
	for _, k := range rows[len(rows)/2:] {
		for j, s := range k.shapes {
			leads[j] += lead[s]
		}
	}
	return slices.IndexFunc(body, func(k sketch) bool {
		if len(k.shapes) != width || k.values == 0 {
			return false
		}
		sum := 0
		for j, s := range k.shapes {
			if leads[j] > 0 {
				sum += lead[s]
			}
		}
		return sum > 0
	})
}

func (l *layout) canHead(k sketch) bool { return len(k.shapes) >= l.width && k.used <= l.padded }

// findHeader returns the fullest record above the data: of equals the first, unless an empty line follows it.
// With no such record, it skips only lines that are clearly titles.
func (l *layout) findHeader(body []sketch, first int) int {
	header, most, parted := -1, l.width/2, false
	for i, k := range body[:first] {
		names := k.words + k.values
		if names > 0 && k.first == "" {
			names++
		}
		parted = parted || k.start.gap > 0
		if l.canHead(k) && (names > most || names == most && parted && header >= 0) {
			header, most, parted = i, names, false
		}
	}
	for i := first - 1; i >= 0 && most < l.width && l.width == l.padded; i-- {
		if k := body[i]; len(k.shapes) == l.width-1 && k.used == len(k.shapes) && k.words > 0 && l.hasRowLabels(body[first:]) {
			l.rowLabels = true
			return i
		}
	}
	if header >= 0 {
		return header
	}
	if slices.ContainsFunc(body[:first], func(k sketch) bool { return k.words != 1 || k.values > 0 || len(k.shapes) == 0 }) {
		return 0
	}
	return first
}

// hasRowLabels says whether the first cells could be R's row names. A bare number
// before a comma is more likely the start of a decimal, and before a space a date is a timestamp's.
func (l *layout) hasRowLabels(rows []sketch) bool {
	seen := map[string]bool{}
	for _, k := range rows {
		_, notWhole := strconv.Atoi(k.first)
		if len(k.shapes) == l.width && (seen[k.first] || !k.quoted && k.shapes[0] != shapeWord && (notWhole != nil || l.delimiter == ',')) {
			return false
		}
		seen[k.first] = true
	}
	return true
}
