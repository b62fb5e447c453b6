package parquet

import (
	"slices"
	"strings"

	"github.com/kernflow/kernflow/codec"
)

// isPacked reports whether a field's values are numbers that Arrow stores just as Parquet does.
func (f *field) isPacked() bool {
	if !f.fixedSize() {
		return false
	}
	c := f.columns[0]
	return c.convert == nil && (strings.HasPrefix(c.raw, "float") || c.raw == "int32" || c.raw == "int64")
}

// readPacked makes a column of the next count values. It copies whole runs of a plain page that has no nulls.
func (c *columnReader) readPacked(name string, count int) (codec.Column, error) {
	var valid []bool
	data := make([]byte, count*c.width) // which Go aligns to any power of two that divides its length, up to 8
	for at := 0; at < count; {
		if err := c.peek(); err != nil {
			return codec.Column{}, err
		}
		c.peeked = false
		if c.definition != c.maxDefinition {
			if valid == nil {
				valid = slices.Repeat([]bool{true}, count)
			}
			valid[at] = false
			at++
			continue
		}
		value := c.nextValue()
		if value == nil {
			return codec.Column{}, errNoValue
		}
		copy(data[at*c.width:], value)
		at++
		run := min(count-at, c.left, len(c.plainValues)/c.width)
		if c.maxDefinition > 0 {
			run = c.definitions.skipEqual(c.definition, run)
		}
		c.plainValues = c.plainValues[copy(data[at*c.width:][:run*c.width], c.plainValues):]
		at, c.left = at+run, c.left-run
	}
	return codec.Packed(name, c.raw, data, valid)
}

// skipEqual passes up to count of the next numbers while it is quick to see that they equal the last, and returns how many.
func (r *runs) skipEqual(last uint64, count int) (skipped int) {
	count = int(min(uint64(count), r.left))
	switch {
	case r.packed == nil:
		skipped = count
	case r.width == 1 && last == 1 && r.packedOffset%8 == 0:
		for rest := r.packed[r.packedOffset/8:]; skipped+8 <= count && len(rest) > 0 && rest[0] == 0xff; rest = rest[1:] {
			skipped += 8
		}
		r.packedOffset += uint64(skipped)
	}
	r.left -= uint64(skipped)
	return skipped
}

// reuse returns a buffer at a new size, or another if it is far too large, so that it stays within the reader's budget.
func reuse(buffer []byte, size int) []byte {
	if size > cap(buffer) || 2*size < cap(buffer) {
		return make([]byte, size, size+size/16)
	}
	return buffer[:size]
}
