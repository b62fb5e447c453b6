package table

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/kernflow/kernflow/internal/table/scalar"
)

// The layout is inferred from this many records, or from fewer if they fill layoutBytes.
const (
	layoutRows    = 200
	minLayoutRows = 8
	layoutBytes   = 1 << 20
)

const maxUnitsRows = 3

// layout says where the table starts in a text file, and its dialect and width.
type layout struct {
	dialect
	// start is before the header, or else the first row.
	start  bookmark
	header bool
	// hasTitle says that lines above start were skipped, other than comments.
	hasTitle bool
	// titles has the first cells of those lines.
	titles map[string]bool
	// headings has the lines under the header that number the columns.
	headings []int
	rowSize
	// rowLabels says that the header has no cell for the first column, as in R's write.table.
	rowLabels bool
	// firstData is the first row with values, if rows of units may stand between it and the header.
	firstData recordSummary

	// The records that fit the width, and the cells and values in those below the header.
	fittingRows, cells, values int
	// goodRows counts the rows that fit and have a value.
	goodRows int
	// startsWithText says that the record at start has no value.
	startsWithText bool
	// firstCells is the width of the first record.
	firstCells int
	// complete says that enough records were seen, so more input would not change the guess.
	complete bool
	// tooWide says that the first record has too many cells.
	tooWide bool
	// amounts says that a record starts with a cell like "12 kg".
	amounts bool
}

// guessLayout tries each delimiter on the buffered text. A later one wins only if it is
// no worse in fitting rows and in the share of values, and better in one of them.
func guessLayout(s *scanner, o Options) layout {
	if o.Delimiter != 0 {
		return tryDelimiter(s, o.Delimiter, o)
	}
	var best layout
	for _, delimiter := range []byte{'\t', ';', ',', '|', ' '} {
		if next := tryDelimiter(s, delimiter, o); next.tooWide {
			return layout{dialect: next.dialect, start: s.mark()}
		} else if max(next.padded, next.firstCells) > 1 && (best.delimiter == 0 || next.betterThan(best)) {
			best = next
		}
	}
	// A one-column file can look delimited: by spaces in its name, decimal commas, units or timestamps.
	single := tryDelimiter(s, noDelimiter, o)
	weak := single.values > 0 && (best.firstCells == 1 || best.values == 0) || best.delimiter == ' ' && best.values == 0
	if best.delimiter == 0 || best.padded == 1 && best.header || weak && single.betterThan(best) || best.delimiter == ' ' && best.firstCells == 1 && best.padded == 2 && single.amounts {
		return single
	}
	return best
}

func (l layout) betterThan(other layout) bool {
	share := cmp.Compare(l.values*max(other.cells, 1), other.values*max(l.cells, 1))
	return l.fittingRows >= other.fittingRows && share >= 0 && (l.fittingRows > other.fittingRows || share > 0)
}

func tryDelimiter(s *scanner, delimiter byte, o Options) layout {
	l := layout{dialect: dialect{delimiter: delimiter}, start: s.mark()}
	head, unsplit := l.summariseHead(s.preview(l.dialect))
	if unsplit > 0 && bytes.Contains(s.unread(), []byte(`\"`)) {
		escaped := dialect{delimiter: delimiter, backslash: true}
		if other, fewer := l.summariseHead(s.preview(escaped)); fewer < unsplit {
			head, l.dialect = other, escaped
		}
	}
	l.amounts = delimiter == noDelimiter && slices.ContainsFunc(head, func(k recordSummary) bool {
		_, unit, ok := scalar.CutUnit([]byte(k.first))
		return ok && unit != "" && scalar.IsUsualUnit(unit)
	})
	l.fit(head, o)
	return l
}

// fit finds the header and the rows among the first records.
func (l *layout) fit(head []recordSummary, o Options) {
	body := firstTable(withoutComments(head, l.delimiter, o))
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
		start = l.findHeader(body, first)
		if o.SkipLines != nil && start > 0 {
			start, l.rowLabels = 0, false
		}
	}
	top := body[start]
	l.start, l.hasTitle, l.startsWithText = top.start, start > 0, top.values == 0
	l.header = o.Header == "yes" || o.Header == "" && (top.words > 0 || top.first == "" && top.numbered || headsColumns(body[start:]) || top.quoted && start+1 < len(body) && !body[start+1].quoted)
	l.rowLabels = l.rowLabels && l.header
	l.titles = map[string]bool{}
	for _, k := range body[:start] {
		if k.first != "" {
			l.titles[k.first] = true
		}
	}
	switch {
	case l.rowLabels:
	case !l.header && o.MarkBadRows && first >= 0: // the first row may be bad, so use the usual width
		l.width = l.padded
	case !l.header, !l.canBeHeader(top):
		l.width, l.padded = len(top.shapes), len(top.shapes)
	default:
		l.width, l.padded = max(l.width, top.used), max(l.padded, len(top.shapes))
	}
	if l.header && !o.marksPipe {
		l.least = l.leastCells(body[start+1:])
		if !o.EveryRow && (!o.MarkBadRows || o.SkipUnits) {
			if next := l.findHeadings(body[start+1:]); next > 0 {
				first = start + 1 + next
			}
		}
		if !o.EveryRow && (!o.MarkBadRows || o.SkipUnits) && first > start && first-start-1 <= maxUnitsRows {
			l.firstData = body[first]
		}
	}
	l.countRows(body[start:])
}

// leastCells returns the width of rows that omit their last cells, or 0. A width must be common, as a rare one is damage.
func (l *layout) leastCells(rows []recordSummary) (least int) {
	counts := map[int]int{}
	for _, k := range rows {
		counts[len(k.shapes)] += min(k.values, 1)
	}
	for cells, count := range counts {
		if l.delimiter != ' ' && cells > 1 && cells < cmp.Or(least, l.width) && (count == len(rows) || count >= max(3, len(rows)/10)) {
			least = cells
		}
	}
	return least
}

// countRows counts the rows, cells and values that fit the layout.
func (l *layout) countRows(table []recordSummary) {
	for i, k := range table {
		if i == 0 && l.header {
			l.fittingRows++
		} else if len(k.shapes) >= cmp.Or(l.least, l.width) && len(k.shapes) <= l.padded && k.used <= l.width && len(k.shapes) > 0 {
			l.fittingRows++
			l.cells += l.width
			l.values += k.values
			l.goodRows += min(k.values, 1)
		}
	}
}

// withoutComments drops comments and empty rows. It keeps a comment that heads the columns, as NumPy writes one.
func withoutComments(head []recordSummary, delimiter byte, o Options) (body []recordSummary) {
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

// usualWidth returns the most common width. Records count by their values, as titles and notes have few.
func usualWidth(body []recordSummary) (width int) {
	weights := map[int]int{}
	for _, k := range body {
		weights[len(k.shapes)] += 1 + 2*k.values
		if weights[len(k.shapes)] >= weights[width] {
			width = len(k.shapes)
		}
	}
	return width
}

// firstDataRow returns the first record that has values where the later ones do, or -1.
func firstDataRow(body []recordSummary, width int) int {
	rows := slices.DeleteFunc(slices.Clone(body), func(k recordSummary) bool { return len(k.shapes) != width || k.values == 0 })
	// A value outweighs one word, so that a stray word leaves a row as data.
	score := [...]int{shapeValue: 3, shapeWord: -2}
	scores := make([]int, width)
	for _, k := range rows[len(rows)/2:] {
		for j, s := range k.shapes {
			scores[j] += score[s]
		}
	}
	return slices.IndexFunc(body, func(k recordSummary) bool {
		if len(k.shapes) != width || k.values == 0 {
			return false
		}
		sum := 0
		for j, s := range k.shapes {
			if scores[j] > 0 {
				sum += score[s]
			}
		}
		return sum > 0
	})
}

func (l *layout) canBeHeader(k recordSummary) bool {
	return len(k.shapes) >= l.width && k.used <= l.padded
}

// findHeader returns the record with the most names above the data. The first wins a tie,
// unless an empty line follows it. Without a header, only clear titles are skipped.
func (l *layout) findHeader(body []recordSummary, first int) int {
	if k := body[first-1]; l.delimiter != ' ' && k.words == k.used && k.used > l.padded && (first == 1 || body[first-2].words < k.words) {
		return first - 1 // the rows omit their last cells
	}
	header, most, afterGap := -1, l.width/2, false
	for i, k := range body[:first] {
		names := k.words + k.values
		if names > 0 && k.first == "" {
			names++
		}
		afterGap = afterGap || k.start.gap > 0
		if l.canBeHeader(k) && (names > most || names == most && afterGap && header >= 0) {
			header, most, afterGap = i, names, false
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
	if slices.ContainsFunc(body[:first], func(k recordSummary) bool { return k.words != 1 || k.values > 0 || len(k.shapes) == 0 }) {
		return 0
	}
	return first
}

// hasRowLabels reports whether the first cells could be R's row names. It rejects those that
// may be half of a split value: "1" of "1,5", or the date of "2024-01-31 14:30".
func (l *layout) hasRowLabels(rows []recordSummary) bool {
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

// shape is what a cell looks like.
type shape int8

const (
	shapeEmpty shape = iota
	shapeMissing
	shapeValue // a number or a date
	shapeWord
)

func shapeOf(cell []byte) shape {
	switch kind := scalar.Parse(cell).Kind; {
	case len(cell) == 0:
		return shapeEmpty
	case kind == scalar.Missing || string(cell) == "?" || string(cell) == ".": // a dash may be a unit
		return shapeMissing
	case kind != scalar.Word || valueTypeOf(cell) == timeType || hasSign(cell):
		return shapeValue
	}
	return shapeWord
}

// recordSummary is what a record looks like. One that could not be split has no shapes.
type recordSummary struct {
	start  bookmark
	shapes []shape
	// used is the width without empty cells at the end.
	used, values, words int
	first               string
	quoted, comment     bool
	// numbered says that the cells after the first are 0, 1, 2 and so on, as pandas names columns.
	numbered bool
	// numbers has those of the first cells, or NaN.
	numbers []float64
	// names has the folded first cells of a record with no value.
	names map[string]bool
}

func summarise(s *scanner) recordSummary {
	k := recordSummary{start: s.start, first: string(s.cells[0]), quoted: s.quoted, comment: s.looksLikeComment(), numbered: len(s.cells) > 1}
	for i, cell := range s.cells {
		k.shapes = append(k.shapes, shapeOf(cell))
		k.numbered = k.numbered && (i == 0 || string(cell) == strconv.Itoa(i-1))
		switch k.shapes[i] {
		case shapeEmpty:
			continue
		case shapeValue:
			k.values++
		case shapeWord:
			k.words++
		case shapeMissing:
		}
		k.used = i + 1
	}
	if k.values == 0 && k.words > 1 {
		k.names = map[string]bool{}
	}
	for _, cell := range s.cells[:min(len(s.cells), judgedColumns)] {
		if k.values > 0 {
			x, _ := looseNumber(cell, s.likelyMark())
			k.numbers = append(k.numbers, x)
		} else if k.names != nil && len(cell) > 0 {
			k.names[foldCell(cell)] = true
		}
	}
	return k
}

// summariseHead returns the first records, and how many of them could not be split.
func (l *layout) summariseHead(s *scanner) (head []recordSummary, unsplit int) {
	from, rows := s.used, 0
	for rows < layoutRows && (rows < minLayoutRows || s.used-from < layoutBytes) && s.used-from < maxRowBytes {
		err := s.record(context.Background(), nil)
		if err == nil {
			head = append(head, summarise(s))
		} else if errors.Is(err, s.end) {
			return head, unsplit
		} else {
			l.tooWide = l.tooWide || len(head) == 0 && errors.Is(err, errTooWide)
			head = append(head, recordSummary{start: s.start, words: 1, used: 1})
			unsplit++
			if !s.marking {
				_ = s.skipLine() // the next record reports any error
			}
		}
		s.gap = 0
		if !head[len(head)-1].comment || len(head) > 100*layoutRows {
			rows++
		}
	}
	l.complete = true
	return head, unsplit
}
