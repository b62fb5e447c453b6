package vec

// Point is one vector of float32.
type Point [Width]float32

// Place lies between point At of a table and the next, at Share of the way.
type Place struct {
	At    int32
	Share float32
}

// Places is a sparse matrix: each row has the same number of places in a table.
type Places struct {
	places        []Place
	width, points int
}

// NewPlaces takes rows of width places each, which must not change.
func NewPlaces(places []Place, width int) Places {
	p := Places{places: places, width: width}
	for _, place := range places {
		if place.At < 0 {
			panic("vec: a place before the table")
		}
		p.points = max(p.points, int(place.At)+2)
	}
	return p
}

func (p Places) check(points, table []Point, rows []int32) {
	count := uint32(len(p.places) / p.width)
	for _, row := range rows {
		if uint32(row) >= count {
			panic("vec: no such row")
		}
	}
	if len(points) < len(rows) || len(table) < p.points {
		panic("vec: short operand")
	}
}

// Blend sets points[i] to the sum of the table's values at the places of rows[i].
func (p Places) Blend(points, table []Point, rows []int32) {
	if p.check(points, table, rows); active != Portable && len(rows) > 0 {
		blendAssembly(points, table, p, rows)
		return
	}
	for i, row := range rows {
		var sum Point
		for _, place := range p.places[int(row)*p.width:][:p.width] {
			low, high := &table[place.At], &table[place.At+1]
			for k := range sum {
				sum[k] += low[k] + place.Share*(high[k]-low[k])
			}
		}
		points[i] = sum
	}
}

// Spread is the transpose of Blend: it adds points[i] to the table at the places of rows[i].
func (p Places) Spread(points, table []Point, rows []int32) {
	if p.check(points, table, rows); active != Portable && len(rows) > 0 {
		spreadAssembly(points, table, p, rows)
		return
	}
	for i, row := range rows {
		for _, place := range p.places[int(row)*p.width:][:p.width] {
			low, high := &table[place.At], &table[place.At+1]
			for k, v := range &points[i] {
				low[k] += v - place.Share*v
				high[k] += place.Share * v
			}
		}
	}
}
