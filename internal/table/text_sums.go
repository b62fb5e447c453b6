package table

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"unicode"
)

const (
	// After talliedCells with no summary, rows are added up only if a suspect one comes, in a second pass.
	talliedCells = 50_000
	// footerRows is how near to the end a row counts as under the table.
	footerRows = 12
	// medianRows is the most values that are kept for a median.
	medianRows = 10_000
)

// summaryWords lower the evidence that the arithmetic must give. They never suffice in a column of labels.
var summaryWords = strings.Fields(`total totals subtotal sum average avg mean median min max minimum maximum count
	std stdev stddev sd deviation variance summe gesamt gesamtergebnis ergebnis zwischensumme mittelwert durchschnitt
	somme moyenne suma promedio media média soma totale somma totaal gemiddelde summa medel razem średnia celkem toplam
	итого всего сумма среднее 合计 总计 小计 平均 平均值 合計 総計 小計 합계 평균`)

// summaryLabel returns the first of the leading cells that has such a word.
func summaryLabel(cells [][]byte) string {
	for _, cell := range cells[:min(len(cells), 3)] {
		if startsWithDigit(cell) && startsWithDigit(cell[len(cell)-1:]) {
			continue
		}
		for word := range bytes.FieldsFuncSeq(cell, func(r rune) bool { return !unicode.IsLetter(r) }) {
			if slices.Contains(summaryWords, string(bytes.ToLower(word))) {
				return string(cell)
			}
		}
	}
	return ""
}

// tally is the statistics of one column over some rows.
type tally struct {
	n, sum, mean, squares, low, high float64
	// unit is the place of the last decimal digit, or 0 for whole numbers.
	unit   float64
	values []float64
}

func (t *tally) add(x, unit float64) {
	if t.n == 0 {
		t.low, t.high = x, x
	}
	t.n++
	step := x - t.mean
	t.sum, t.mean, t.low, t.high = t.sum+x, t.mean+step/t.n, min(t.low, x), max(t.high, x)
	t.squares += step * (x - t.mean)
	if unit < 1 && (t.unit == 0 || unit < t.unit) {
		t.unit = unit
	}
	if t.n <= medianRows {
		t.values = append(t.values, x)
	}
}

// explain reports whether x, written to the unit, is a statistic of the column, and the chance that a sample would pass for it.
// The sum is told apart only if it is far beyond the values. Statistics other than sum and mean need a hint.
func (t *tally) explain(x, unit float64, hinted bool) (chance float64, isSum, ok bool) {
	slack := unit/2 + 1e-9*math.Abs(x)
	sumSlack := slack + t.unit/2*math.Sqrt(t.n) // the rows may have been rounded after adding
	spread, largest := math.Sqrt(t.squares/max(t.n-1, 1)), max(math.Abs(t.low), math.Abs(t.high))
	near := func(statistic float64) bool { return math.Abs(x-statistic) <= slack+t.unit/2 }
	switch sum := math.Abs(x-t.sum) <= sumSlack; {
	case sum && largest > 0 && math.Abs(x) > 2*largest:
		return 2 * sumSlack / math.Abs(x) * (largest / x) * (largest / x), true, true
	case sum && (hinted || t.n > 2):
		return min(1, sumSlack/spread), false, true
	case hinted && x == t.n && (x < t.low || x > t.high):
		return min(0.1, slack/spread) / 10, false, true
	case near(t.mean), hinted && (near(spread) || near(math.Sqrt(t.squares/t.n)) || near(spread*spread) || x == t.n):
		return min(1, (slack+t.unit/2)/spread), false, true
	case !hinted:
	case x == t.low || x == t.high:
		return min(1, max(1/t.n, slack/spread)), false, true
	case t.n <= medianRows:
		slices.Sort(t.values)
		return min(1, (slack+t.unit/2)/spread), false, near((t.values[len(t.values)/2] + t.values[(len(t.values)-1)/2]) / 2)
	}
	return 1, false, false
}

// sums tells the rows that sum up others from samples.
type sums struct {
	// The tallies of each column: over all rows, since the last header, and since the last summary.
	whole, table, group []tally
	rows                int
	// empties counts each column's empty cells.
	empties []int
	// labels has those with a summary's word that samples bore, such as the grade Average.
	labels map[string]bool
	mark   byte
	// The current row's numbers, and the places of their last digits.
	numbers, units []float64

	// label is the first cell of the last sample.
	label        []byte
	afterSummary bool
	// endless says that the tallies go on past talliedCells.
	endless bool
	// lengths has a bit for each length that a first cell has had.
	lengths uint64
	// again visits the file's rows from the start. It is nil for a pipe.
	again func(visit func(cells [][]byte) bool) bool
}

func newSums(columns int, mark byte) *sums {
	n := min(columns, judgedColumns)
	return &sums{
		whole: make([]tally, n), table: make([]tally, n), group: make([]tally, n), empties: make([]int, n),
		numbers: make([]float64, n), units: make([]float64, n), labels: map[string]bool{}, mark: mark,
	}
}

func (s *sums) startTable() {
	clear(s.table)
	clear(s.group)
}

func (s *sums) read(cells [][]byte) {
	for j := range s.numbers {
		x, shown := looseNumber(cells[j], s.mark)
		if shown != 0 {
			s.mark = shown
		}
		s.numbers[j], s.units[j] = x, lastPlace(cells[j], x, s.mark)
	}
}

// lastPlace returns the place of the last digit of x as the cell writes it, such as 0.01.
func lastPlace(cell []byte, x float64, mark byte) float64 {
	end, digits := bytes.IndexByte(cell, mark)+1, 0
	for ; end > 0 && startsWithDigit(cell[end:]); end++ {
		digits++
	}
	if end < len(cell) && cell[end]|' ' == 'e' && math.Abs(x) > 0 && !math.IsInf(x, 0) {
		digits -= int(math.Floor(math.Log10(math.Abs(x))))
	}
	return math.Pow10(-digits)
}

// add counts the row that was read as a sample.
func (s *sums) add(cells [][]byte) {
	if s.afterSummary {
		clear(s.group)
	}
	s.rows, s.afterSummary, s.label = s.rows+1, false, append(s.label[:0], cells[0]...)
	for j, x := range s.numbers {
		s.empties[j] += count(len(cells[j]) == 0)
		if !math.IsNaN(x) && !math.IsInf(x, 0) {
			s.whole[j].add(x, s.units[j])
			s.table[j].add(x, s.units[j])
			s.group[j].add(x, s.units[j])
		}
	}
}

// oddCells reports whether the row has a word where all others have numbers, or nothing where they all have a label.
func (s *sums) oddCells(cells [][]byte) (word, empty bool) {
	for j, x := range s.numbers {
		word = word || math.IsNaN(x) && int(s.whole[j].n) == s.rows && shapeOf(cells[j]) == shapeWord
		empty = empty || len(cells[j]) == 0 && s.empties[j] == 0 && (j == 0 || s.whole[j].n == 0)
	}
	return word, empty
}

// chance returns how likely a sample is to agree with the tallies as well as the current row does.
// beyond says that the row has a sum that is far beyond the values.
func (s *sums) chance(tallies []tally, hinted bool) (chance float64, beyond bool) {
	chance = 1
	agree, differ, rows, rounded := 0, 0, 0.0, false
	for j, x := range s.numbers {
		t := &tallies[j]
		if math.IsNaN(x) || t.n == 0 {
			continue
		}
		p, isSum, ok := t.explain(x, s.units[j], hinted)
		if !ok {
			differ++
			continue
		}
		chance, beyond, agree, rows = chance*p, beyond || isSum, agree+1, max(rows, t.n)
		// The centre point of a designed experiment is exactly the mean, and has few digits.
		rounded = rounded || math.Abs(x-t.mean) > 1e-9*(t.high-t.low) || s.units[j] < 1e-8
	}
	switch {
	case beyond && (hinted && differ <= agree || rows >= 5 && 2*differ <= agree || differ == 0 && chance < 1e-7):
	case hinted && 3*differ <= agree:
	case differ == 0 && rows >= 8 && rounded:
	default:
		return 1, false
	}
	return chance, beyond
}

// judge says whether the row that was read is a summary wherever it stands, or only if it is under the table.
func (s *sums) judge(cells [][]byte) (anywhere, atEnd bool) {
	label := summaryLabel(cells)
	named := label != "" && !s.labels[label]
	word, empty := s.oddCells(cells)
	// A subtotal adds a word to its group's label.
	ofGroup := len(s.label) > 0 && len(cells[0]) > len(s.label) && bytes.IndexByte(cells[0], ' ') > 0 && !startsWithDigit(s.label) &&
		(bytes.HasPrefix(cells[0], s.label) || bytes.HasSuffix(cells[0], s.label))
	hinted := named || word || empty || ofGroup
	for _, tallies := range [][]tally{s.group, s.table, s.whole} {
		switch chance, beyond := s.chance(tallies, hinted || s.afterSummary); {
		case named: // a sample may be called Max, and be the tallest
			anywhere = anywhere || chance < 1e-3 || beyond || s.afterSummary && chance < 0.2
			atEnd = atEnd || chance < 0.2 && !strings.EqualFold(label, "max") && !strings.EqualFold(label, "min")
		case hinted, s.afterSummary:
			anywhere, atEnd = anywhere || chance < 1e-7 || ofGroup && chance < 1e-4 || beyond && chance < 1e-3, atEnd || chance < 1e-3 || beyond
		default:
			anywhere, atEnd = anywhere || beyond && chance < 1e-7, atEnd || chance < 1e-5 || beyond && chance < 1e-3
		}
	}
	if label != "" && !anywhere && !atEnd && len(s.labels) < medianRows {
		s.labels[label] = true
	}
	return anywhere, atEnd || named && word || s.afterSummary && word
}

// isSuspect reports whether a row that was not added up is worth a second pass over the file.
func (s *sums) isSuspect(cells [][]byte) bool {
	s.read(cells)
	large, numbers := 0, 0
	for j, x := range s.numbers {
		numbers += count(!math.IsNaN(x))
		large += count(math.Abs(x) > 10*max(math.Abs(s.whole[j].low), math.Abs(s.whole[j].high)))
	}
	word, empty := s.oddCells(cells)
	return word || empty || 2*large > numbers
}

// catchUp adds up the rows that were passed over, until there are so many.
func (s *sums) catchUp(rows int) {
	seen := 0
	s.again(func(cells [][]byte) bool {
		if seen++; seen > s.rows {
			s.read(cells)
			s.add(cells)
		}
		return seen < rows
	})
	s.endless = true
}

// isSummary reports whether the current row sums up those above it. If not, it counts the row as a sample.
func (d *dataRows) isSummary(ctx context.Context) bool {
	s := d.sums
	if !s.endless && s.rows*len(s.numbers) >= talliedCells {
		length := uint64(1) << (len(d.cells[0]) % 64)
		nearEnd := len(d.data)-d.used < footerRows*(d.used-d.start.used) && (d.end != nil || d.in.regular)
		if s.lengths&length != 0 && !nearEnd || d.isFeed() {
			return false
		}
		s.lengths |= length
		label := summaryLabel(d.cells)
		named := label != "" && !s.labels[label]
		if !named && (!nearEnd || !s.isSuspect(d.cells) || !d.isUnderTable(ctx)) {
			return false
		} else if s.again == nil {
			return named && d.isUnderTable(ctx)
		}
		s.catchUp(d.samples)
	}
	s.read(d.cells)
	if s.rows > 0 {
		if anywhere, atEnd := s.judge(d.cells); anywhere || atEnd && d.isUnderTable(ctx) {
			s.afterSummary, s.endless = true, true
			return true
		}
	}
	if d.blanks == 0 { // or else the row is scanned again
		s.add(d.cells)
	}
	return false
}

// isUnderTable reports whether few lines follow the current one, and fewer than came before it.
func (d *dataRows) isUnderTable(ctx context.Context) bool {
	if d.isFeed() {
		return false
	}
	d.readAhead(ctx, footerBytes+footerRows*(d.used-d.start.used))
	rest := d.preview(d.dialect)
	for rows := 0; rows <= min(footerRows, d.row); rows += count(anyValue(rest.cells)) {
		if err := rest.record(ctx, nil); err != nil {
			return errors.Is(err, io.EOF)
		} else if d.header != nil && d.header.matches(rest.cells) {
			return true
		}
	}
	return false
}
