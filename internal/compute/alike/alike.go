// Package alike tells when numbers differ only by rounding, and when rows are copies.
package alike

import "math"

// Slack is how far from v a number may lie and be v but for rounding: 16 units or more in the last place, which covers a
// few operations. Whole numbers, such as nanoseconds since 1970, may be counts, so steps of 1 or more get only 2 to 4 units.
func Slack(v float64) float64 {
	size := math.Abs(v)
	return max(min(0x1p-48*size, 0.5), 0x1p-51*size)
}

// Constant reports whether all values are the first but for rounding.
func Constant(values []float64) bool {
	for _, v := range values {
		if !(math.Abs(v-values[0]) <= Slack(values[0])) {
			return false
		}
	}
	return true
}

// Hash is equal for equal rows, and the same in every process, so that choices made by it can be repeated.
func Hash(row []float64) (h uint64) {
	for _, v := range row {
		if v != 0 { // 0 and -0 are equal
			h ^= math.Float64bits(v)
		}
		h += 0x9e3779b97f4a7c15 // a step of SplitMix64
		h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
		h = (h ^ h>>27) * 0x94d049bb133111eb
		h ^= h >> 31
	}
	return h
}

// FewValues is the most that a column of flags, grades or levels has.
const FewValues = 20

// Chance tells whether equal rows are separate observations that agree by chance. Its memory does not grow with the rows.
type Chance struct {
	rows   float64
	counts []map[float64]float64
	// fine says that some column has more than FewValues.
	fine bool
}

// Add counts a row.
func (c *Chance) Add(row []float64) {
	c.rows++
	for j := 0; j < len(row) && !c.fine; j++ {
		if j == len(c.counts) {
			c.counts = append(c.counts, map[float64]float64{})
		}
		c.counts[j][row[j]]++
		c.fine = len(c.counts[j]) > FewValues
	}
}

// Likely reports whether all columns have few values, in so few combinations that a row can expect a twin.
// New rows will then repeat the known ones too, and to hold out only unseen rows would misjudge a model.
func (c *Chance) Likely() bool {
	twins := c.rows - 1
	for _, counts := range c.counts {
		squares := 0.0
		for _, count := range counts {
			squares += count * count
		}
		twins *= squares / (c.rows * c.rows)
	}
	return !c.fine && twins >= 1
}
