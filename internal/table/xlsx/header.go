package xlsx

import (
	"slices"
	"strings"
)

// headerRows is how far down a header of several rows is looked for.
const headerRows = 50

// joinHeaders makes each header of several rows above the data one row, its last.
// It returns the number, from 1, of a row whose names changed, or 0.
func joinHeaders(head []row) (joined int) {
	for top := 0; top < len(head); top++ {
		bottom := top
		for bottom+1 < len(head) && head[bottom].isHeadingOf(head[bottom+1]) {
			bottom++
		}
		if r := head[top]; bottom == top && 2*r.values > len(r.cells) && r.hasNumber() {
			break // the data have begun
		} else if bottom == top {
			continue
		}
		names := joinNames(head[top : bottom+1])
		if !slices.Equal(names, head[bottom].cells) {
			joined = bottom + 1
		}
		clear(head[top:bottom])
		head[bottom], top = row{cells: names, values: len(names)}, bottom
	}
	return joined
}

func (r row) hasNumber() bool { return slices.ContainsFunc(r.cells, isNumber) }

// isHeadingOf reports whether the row has a cell that is merged over several names in the next.
func (r row) isHeadingOf(next row) bool {
	groups, needsNext := false, false
	for j, m := range r.merges {
		groups = groups || m != nil && j > m.left && next.cells[j] != ""
		needsNext = needsNext || m != nil && m.bottom > r.number || m == nil && r.cells[j] == "" && next.cells[j] != "" && !isNumber(next.cells[j])
	}
	// Numbers, such as years, are names only if this row cannot be the whole header.
	return groups && (!next.hasNumber() || needsNext && r.values > 1 && !r.hasNumber())
}

// joinNames names each column by its lowest cell, and puts headings in front until the names differ.
func joinNames(header []row) []string {
	last := header[len(header)-1]
	names, headings := make([]string, len(last.cells)), make([][]string, len(last.cells))
	for j := range names {
		for _, r := range slices.Backward(header) {
			m, text := r.merges[j], r.cells[j]
			if m != nil && m.top == r.number {
				text = m.value
			}
			switch {
			case text == "":
			case names[j] != "":
				headings[j] = append(headings[j], strings.TrimSpace(text))
			case m == nil, j == m.left && (m.left == m.right || m.bottom >= last.number): // a group's heading is not a name
				names[j] = text
			}
		}
	}
	for range header {
		count := map[string]int{}
		for _, name := range names {
			count[strings.TrimSpace(name)]++
		}
		for j, name := range names {
			if name = strings.TrimSpace(name); count[name] > 1 && len(headings[j]) > 0 {
				names[j], headings[j] = headings[j][0]+" "+name, headings[j][1:]
			}
		}
	}
	return names
}
