package table

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// maxPreambleLines is the most lines that are skipped above a header that comes again.
const maxPreambleLines = 100

// firstHeader recognises a table's header when it comes again, as in files that were joined end to end.
type firstHeader struct {
	names []string
	// places has the columns of each folded name.
	places map[string][]int
	// starts says which bytes can start a name, to spare most rows a look-up.
	starts [256]bool
	// titles has the first cells of the lines above the header.
	titles map[string]bool
	// rowLabels says that the header has no cell for the first column.
	rowLabels bool
	// allText says that the rows have only words, so that one of them may well resemble the header.
	allText bool
}

func newFirstHeader(names [][]byte, l layout) *firstHeader {
	h := &firstHeader{places: map[string][]int{}, titles: l.titles, rowLabels: l.rowLabels, allText: l.cells > 0 && l.values == 0}
	for i, name := range names[:min(len(names), l.width)] {
		folded := foldCell(name)
		h.names, h.places[folded] = append(h.names, string(name)), append(h.places[folded], i)
		for _, spelling := range []string{string(name), folded, strings.ToUpper(folded)} {
			if spelling != "" {
				h.starts[spelling[0]] = true
			}
		}
	}
	for _, c := range []byte(byteOrderMark[:1] + "# ") {
		h.starts[c] = true
	}
	return h
}

const byteOrderMark = "\ufeff"

// foldCell also drops a byte-order mark, and the quotes that it hid from the scanner.
func foldCell(cell []byte) string {
	if rest, marked := bytes.CutPrefix(cell, []byte(byteOrderMark)); marked {
		cell = bytes.Trim(rest, `"`)
	}
	return foldName(string(uncommented(cell)))
}

func startsWithDigit(cell []byte) bool { return len(cell) > 0 && cell[0]-'0' <= 9 }

// matches reports whether the cells have most of the names, and no value that is not a name.
func (h *firstHeader) matches(cells [][]byte) bool {
	likely := 0
	for _, cell := range cells {
		switch {
		case len(cell) == 0:
			likely++
		case startsWithDigit(cell) && (!h.starts[cell[0]] || h.places[string(bytes.ToLower(cell))] == nil):
			return false
		case h.starts[cell[0]]:
			likely++
		}
	}
	if 2*likely < len(h.names) {
		return false
	}
	found, words := map[string]bool{}, false
	for _, cell := range cells {
		if name := foldCell(cell); name != "" && h.places[name] != nil {
			found[name], words = true, words || shapeOf([]byte(name)) == shapeWord
		} else if shapeOf(cell) == shapeValue {
			return false
		}
	}
	named := len(h.places) - min(len(h.places[""]), 1)
	switch {
	case !words: // numbers could be data, unless they follow the same empty corner
		return named > 2 && len(found) == named && h.names[0] == "" && foldCell(cells[0]) == ""
	case h.allText:
		return named > 1 && len(found) == named
	}
	return len(found) >= min(named, 2) && 2*len(found) >= named
}

// isInflux reports whether this is InfluxDB's header, whose tables each have their own tags.
func (h *firstHeader) isInflux() bool { return h.places["result"] != nil && h.places["table"] != nil }

func isInfluxAnnotation(cell []byte) bool {
	return len(cell) > 0 && cell[0] == '#' && slices.Contains([]string{"#group", "#datatype", "#default"}, string(cell))
}

// followHeader reads the rows from here on by the names in the current record.
func (d *dataRows) followHeader() error {
	h, cells := d.header, d.cells
	if d.delimiter == ' ' && string(cells[0]) == "#" {
		cells = cells[1:]
	}
	if h.rowLabels {
		cells = slices.Insert(slices.Clone(cells), 0, nil)
	}
	order, width := slices.Repeat([]int{-1}, d.columns), 0
	var added, lacking []string
	for i, cell := range cells {
		name := foldCell(cell)
		free := slices.DeleteFunc(slices.Clone(h.places[name]), func(column int) bool { return order[column] >= 0 })
		if len(free) > 0 {
			exact := slices.IndexFunc(free, func(column int) bool { return h.names[column] == string(cell) })
			order[free[max(exact, 0)]], width = i, i+1
		} else if name != "" {
			added, width = append(added, string(cell)), i+1
		}
	}
	for column, from := range order {
		if from < 0 && column >= len(h.names) {
			order[column], width = column, max(width, column+1)
		} else if from < 0 {
			lacking = append(lacking, h.names[column])
		}
	}
	if added != nil && lacking != nil && !h.isInflux() {
		// It is no bad row, as marking it would leave the later rows to be misread.
		return fmt.Errorf("%s, line %d starts another table, which has %s in place of %s; name the columns alike, or give it as a file of its own", d.in.name, d.line, listNames(added), listNames(lacking))
	}
	if d.order == nil {
		d.inform(fmt.Sprintf("line %d repeats the header, and the rows below it are read by its names", d.line))
	}
	if !slices.Equal(order, d.order) {
		noticeNames(d.inform, fmt.Sprintf("the header on line %d has new columns, which are left out", d.line), added)
		noticeNames(d.inform, fmt.Sprintf("the header on line %d lacks columns, which are empty below it", d.line), lacking)
	}
	d.order, d.headerRow, d.blanks = order, d.row, 0
	d.rowSize = rowSize{width: width, padded: max(len(cells), width+d.padded-d.width), least: min(d.least, width)}
	if d.sums != nil {
		d.sums.startTable()
	}
	if d.onHeader != nil {
		d.onHeader(cells[:min(width, len(cells))])
	}
	return nil
}

// arrange gives the current row a cell for each column, in the order of the first header.
func (d *dataRows) arrange() {
	if d.order == nil {
		for len(d.cells) < d.columns {
			d.cells = append(d.cells, nil)
		}
		d.cells = d.cells[:d.columns]
		return
	}
	written := len(d.cells)
	for _, from := range d.order {
		var cell []byte
		if from >= 0 && from < written {
			cell = d.cells[from]
		}
		d.cells = append(d.cells, cell)
	}
	d.cells = d.cells[:copy(d.cells, d.cells[written:])]
}

// canBeTitle reports whether the current record of s is unlike a row, even one that is cut short.
func (h *firstHeader) canBeTitle(s *scanner) bool {
	first := bytes.TrimPrefix(s.cells[0], []byte(byteOrderMark))
	switch {
	case h.titles[string(first)]:
		return true
	case s.fits() && (len(h.titles) == 0 || h.allText || slices.ContainsFunc(s.cells, startsWithDigit)):
		return len(first) > 0 && first[0] == '#' && !anyValue(s.cells) || s.width > 1 && len(first) == 0 && allEmpty(s.cells)
	}
	return !anyValue(s.cells) || len(h.titles) > 0 && shapeOf(first) == shapeWord && !s.fits()
}

// skipsPreamble moves to a header that comes again, if only titles stand between it and the current record.
func (d *dataRows) skipsPreamble(ctx context.Context) bool {
	if d.header == nil || d.isFeed() || startsWithDigit(d.cells[0]) || !d.header.canBeTitle(d.scanner) {
		return false
	}
	d.readAhead(ctx, footerBytes)
	rest := d.preview(d.dialect)
	for range maxPreambleLines {
		if rest.record(ctx, nil) != nil {
			break
		} else if d.header.matches(rest.cells) {
			d.inform(fmt.Sprintf("what stands from line %d to the header on line %d is skipped", d.line, rest.line))
			d.rewind(rest.start)
			return true
		} else if !d.header.canBeTitle(rest) {
			break
		}
	}
	return false
}

// isFeed says that no decision may depend on the rows after the current one, which may not have been written.
func (d *dataRows) isFeed() bool { return d.marking && !d.in.regular }

// readAhead buffers so many bytes after the current record, whose cells stay valid.
func (d *dataRows) readAhead(ctx context.Context, size int) {
	if d.end != nil || len(d.unread()) >= size {
		return
	}
	if !d.keep { // the cells go on using the old buffer
		d.data = bytes.Clone(d.data[d.start.used:])
		d.used, d.start.used = d.used-d.start.used, 0
	}
	defer func(keep bool) { d.keep = keep }(d.keep)
	d.keep = true
	d.lookAhead(ctx, time.After(linger), size)
}

// firstTable cuts the records at a header that comes again with more or fewer columns, whose rows must not set the width.
func firstTable(body []recordSummary) []recordSummary {
	for i, k := range body[:max(len(body)-1, 0)] {
		if len(k.names) < 2 || body[i+1].values == 0 || len(body[i+1].shapes) != len(k.shapes) {
			continue
		}
		for j := i + 2; j < len(body); j++ {
			shared := 0
			for name := range body[j].names {
				if k.names[name] {
					shared++
				}
			}
			if body[j].used != k.used && shared >= 2 && 2*shared >= len(k.names) {
				return body[:j]
			}
		}
	}
	return body
}
