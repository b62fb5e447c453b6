package series

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// A live Joiner keeps only each group's newest rows in memory. It seals the others into blocks, and packs the blocks
// of all groups into parts, which its caller stores. A part never changes: a label is noted beside its block.

// sizes are in bytes, except where they say otherwise.
type sizes struct {
	// A block has from leastRows to mostRows, so that one of each group's takes about allBlocks in memory.
	leastRows, mostRows, allBlocks int
	// part is the size at which a part is full.
	part int
	// opened and fetched bound the caches of blocks and parts.
	opened, fetched int
}

var usualSizes = sizes{leastRows: 64, mostRows: 4096, allBlocks: 12 << 20, part: 1 << 20, opened: 64 << 20, fetched: 16 << 20}

const (
	// rowBytes is the size of a row without its cells.
	rowBytes = 56
	// mostChanges is how many of a block's marks may stay in the head.
	mostChanges = 4
)

// shelf gets sealed rows back.
type shelf struct {
	sizes
	fetch  func(name string) ([]byte, error)
	blocks cache[*block, *stretch]
	parts  cache[string, []byte]
	err    error
}

// block says where some sealed rows are.
type block struct {
	// Place, Time and Number are those of the first of Count rows.
	Place, Time, Number int64
	Count               int
	// Layout is the index of its columns among the state's Layouts.
	Layout      int
	Rows, Marks extent
	// Changes has the marks that are newer than those in Marks, by place.
	Changes map[int64]mark
}

// extent is some bytes of a part. It has none if Size is 0.
type extent struct{ Part, Start, Size int }

type part struct {
	Name string
	Size int
	// Bytes is nil once the part has been stored.
	Bytes []byte
}

// layout has, for each of a row's cells, the column of a block that holds it, or -1. A push changes it, and leaves the blocks alone.
type layout struct {
	Width   int
	Columns []int
}

func (b *block) change(place int64, m mark) {
	if b.Changes == nil {
		b.Changes = map[int64]mark{}
	}
	b.Changes[place] = m
}

// UseParts lets the Joiner keep old rows out of memory. fetch returns a part that Save has put.
// It must retry for as long as that makes sense: after it fails, Err is set and the Joiner is of no more use.
func (j *Joiner) UseParts(fetch func(name string) ([]byte, error)) {
	j.shelf.fetch, j.shelf.sizes = fetch, usualSizes
}

// Err reports a part that could not be read. Check it before using any output, and if it is set, load the last saved state and replay.
func (j *Joiner) Err() error { return j.shelf.err }

// Unsaved is the size in bytes of the parts that stay in memory until the next Save.
func (j *Joiner) Unsaved() (size int) {
	for n := j.LastPart; j.Parts[n] != nil && j.Parts[n].Bytes != nil; n-- {
		size += j.Parts[n].Size
	}
	return size
}

// unsealed is how many of the newest rows stay in memory, so that making a row fetches nothing.
func (j *Joiner) unsealed() int { return j.longest + 2 }

// seal makes a block of the oldest rows in memory, if there are enough.
func (j *Joiner) seal(p *past) {
	s, width := &j.shelf, j.width()
	n := min(max(s.allBlocks/len(j.Groups)/(rowBytes+8*width), s.leastRows), s.mostRows)
	if len(p.Rows) < n+j.unsealed() || j.config.Target == "" {
		return
	}
	sealed := 0
	for ; len(p.Rows)-sealed >= n+j.unsealed(); sealed += n {
		rows := p.Rows[sealed:][:n]
		b := &block{Place: p.Dropped, Time: rows[0].Time, Number: rows[0].Number, Count: n, Layout: j.currentLayout()}
		b.Rows = j.shelve(packRows(rows, p.Cells[sealed*width:][:n*width]))
		j.shelveMarks(b, rows)
		p.Sealed, p.Dropped = append(p.Sealed, b), p.Dropped+int64(n)
	}
	p.Rows, p.Cells = dropFirst(p.Rows, sealed), dropFirst(p.Cells, sealed*width)
}

// dropFirst uses a slice's memory again, unless that is far more than it took to hold.
func dropFirst[T any](list []T, n int) []T {
	if cap(list) > 2*len(list) || n > 1<<20 {
		return slices.Clone(list[n:])
	}
	return slices.Delete(list, 0, n)
}

func (j *Joiner) currentLayout() int {
	current := layout{Width: j.width()}
	for column := range current.Width {
		current.Columns = append(current.Columns, column)
	}
	if n := len(j.Layouts); n == 0 || j.Layouts[n-1].Width != current.Width || !slices.Equal(j.Layouts[n-1].Columns, current.Columns) {
		j.Layouts = append(j.Layouts, current)
	}
	return len(j.Layouts) - 1
}

// shelveMarks stores the marks of all a block's rows: in a part, unless they are few.
func (j *Joiner) shelveMarks(b *block, rows []row) {
	b.Marks, b.Changes = extent{}, nil
	for at, r := range rows {
		if r.Mark.Arrival > 0 {
			b.change(b.Place+int64(at), r.Mark)
		}
		if len(b.Changes) > mostChanges {
			b.Marks, b.Changes = j.shelve(packMarks(rows)), nil
			return
		}
	}
}

// shelve adds some bytes to the newest part, or starts another.
func (j *Joiner) shelve(data []byte) extent {
	p := j.Parts[j.LastPart]
	if p == nil || p.Bytes == nil || p.Size >= j.shelf.part {
		if j.Parts == nil {
			j.Parts = map[int]*part{}
		}
		p, j.LastPart = &part{}, j.LastPart+1
		j.Parts[j.LastPart] = p
	}
	p.Bytes, p.Size = append(p.Bytes, data...), p.Size+len(data)
	return extent{j.LastPart, p.Size - len(data), len(data)}
}

func (j *Joiner) bytesOf(e extent) ([]byte, error) {
	s, p := &j.shelf, j.Parts[e.Part]
	if s.err != nil {
		return nil, s.err
	} else if p == nil || p.Bytes == nil && s.fetch == nil {
		return nil, errors.New("its part is not at hand")
	}
	data := p.Bytes
	if data == nil {
		data = s.parts.get(p.Name)
	}
	if data == nil {
		var err error
		if data, err = s.fetch(p.Name); err != nil {
			return nil, err
		} else if len(data) != p.Size {
			return nil, fmt.Errorf("part %s has %d bytes, and should have %d", p.Name, len(data), p.Size)
		}
		s.parts.put(p.Name, data, len(data), s.fetched)
	}
	return data[e.Start:][:e.Size], nil
}

// open returns a block's rows. If they cannot be read it sets Err, and returns blank ones so that the caller can run to its end.
func (j *Joiner) open(b *block) *stretch {
	if s := j.shelf.blocks.get(b); s != nil {
		return s
	}
	s := &stretch{b.Place, slices.Repeat([]row{{b.Time, b.Number, unmarked}}, b.Count), make([]float64, b.Count*j.width())}
	if err := j.unpack(b, s); err != nil {
		j.shelf.err = cmp.Or(j.shelf.err, fmt.Errorf("the rows that wait for labels cannot be read: %w", err))
	}
	j.shelf.blocks.put(b, s, b.Count*(rowBytes+8*j.width()), j.shelf.opened)
	return s
}

func (j *Joiner) unpack(b *block, s *stretch) error {
	data, err := j.bytesOf(b.Rows)
	if err != nil {
		return err
	}
	stored := j.Layouts[b.Layout]
	cells, err := unpackRows(data, s.rows, stored.Width)
	if err != nil {
		return err
	}
	s.cells = pickColumns(cells, b.Count, stored.Columns)
	if b.Marks.Size > 0 {
		if data, err = j.bytesOf(b.Marks); err != nil {
			return err
		} else if err := unpackMarks(data, s.rows); err != nil {
			return err
		}
	}
	for place, m := range b.Changes {
		s.rows[place-b.Place].Mark = m
	}
	return nil
}

// pickColumns returns some columns of a table that is stored row by row. The column -1 has gaps.
func pickColumns(cells []float64, rows int, columns []int) []float64 {
	picked, width := make([]float64, 0, rows*len(columns)), len(cells)/max(rows, 1)
	for at := range rows {
		for _, column := range columns {
			if column < 0 {
				picked = append(picked, math.NaN())
			} else {
				picked = append(picked, cells[at*width+column])
			}
		}
	}
	return picked
}

// unseal takes the newest block back into memory.
func (j *Joiner) unseal(p *past) {
	n := len(p.Sealed) - 1
	s := j.open(p.Sealed[n])
	p.Sealed, p.Dropped, p.Rows, p.Cells = p.Sealed[:n], s.first, slices.Concat(s.rows, p.Rows), slices.Concat(s.cells, p.Cells)
}

// unsealLags brings back the rows that should be in memory, as after a push with longer lags.
func (j *Joiner) unsealLags(p *past) {
	for len(p.Sealed) > 0 && len(p.Rows) < j.unsealed() {
		j.unseal(p)
	}
}

// tidy moves the labels that have piled up beside blocks into parts, and forgets the parts that no block needs.
func (j *Joiner) tidy() {
	used := map[int][]*extent{}
	for _, g := range j.Groups {
		for _, b := range g.Past.Sealed {
			if len(b.Changes) > mostChanges {
				j.shelveMarks(b, j.open(b).rows)
			}
			used[b.Rows.Part] = append(used[b.Rows.Part], &b.Rows)
			if b.Marks.Size > 0 {
				used[b.Marks.Part] = append(used[b.Marks.Part], &b.Marks)
			}
		}
	}
	// A group that has stopped keeps its rows. They must not keep the expired ones of others, with which they share parts.
	const sparse, mostRepacked = 8, 16
	repacked, last := 0, j.LastPart
	for _, n := range slices.Sorted(maps.Keys(j.Parts)) {
		size := 0
		for _, e := range used[n] {
			size += e.Size
		}
		if p := j.Parts[n]; size > 0 && size < p.Size/sparse && p.Bytes == nil && repacked < mostRepacked {
			j.repack(used[n])
			repacked, size = repacked+1, 0
		}
		if size == 0 && n != last || size == 0 && j.Parts[n].Bytes == nil {
			delete(j.Parts, n)
		}
	}
}

func (j *Joiner) repack(extents []*extent) {
	for _, e := range extents {
		data, err := j.bytesOf(*e)
		if err != nil {
			j.shelf.err = err
			return
		}
		*e = j.shelve(data)
	}
}

// putParts stores the new parts, and names all.
func (j *Joiner) putParts(put func(name string, part []byte) error) (names []string, err error) {
	for _, n := range slices.Sorted(maps.Keys(j.Parts)) {
		p := j.Parts[n]
		if p.Bytes != nil {
			// Two workers may save at once, and must not write over each other's parts.
			name := rand.Text()[:16]
			if err := put(name, p.Bytes); err != nil {
				return nil, err
			}
			p.Name, p.Bytes = name, nil
		}
		names = append(names, p.Name)
	}
	return names, nil
}

// cache keeps what was used lately, in two generations. When the young one is full, the old one goes.
type cache[K comparable, V any] struct {
	young, old map[K]sized[V]
	size, most int
}

type sized[V any] struct {
	value V
	size  int
}

// get returns the zero value for a key that it lacks.
func (c *cache[K, V]) get(key K) V {
	found, ok := c.young[key]
	if !ok {
		if found, ok = c.old[key]; ok {
			c.put(key, found.value, found.size, c.most)
		}
	}
	return found.value
}

func (c *cache[K, V]) put(key K, value V, size, most int) {
	if c.most = most; c.young == nil || c.size+size > most/2 {
		c.old, c.young, c.size = c.young, map[K]sized[V]{}, 0
	}
	c.young[key], c.size = sized[V]{value, size}, c.size+size
}
