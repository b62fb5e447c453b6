package codec

import (
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// A dictionary this small is kept whole, so that categories keep their unused
// levels and their order. A larger one is cut down to the entries in use.
const (
	smallDictionaryEntries = 256
	smallDictionaryBytes   = 4096
)

func isSmall(dictionary arrow.Array) bool {
	if dictionary.Len() > smallDictionaryEntries {
		return false
	}
	_, total := expandedSize(dictionary)
	return total <= smallDictionaryBytes
}

// concatDictionaries gives the parts one dictionary, and renumbers their indices.
// Arrow 17's Concatenate overwrites indices near a null, and keeps unused entries.
func concatDictionaries(typ *arrow.DictionaryType, parts []rowRange, rows int) (arrow.Array, error) {
	var sources []arrow.Array
	renumbered := map[arrow.ArrayData]map[int]int{} // for each dictionary, its entries in use
	eachValue(parts, func(_ int, a arrow.Array, row int) {
		coded := a.(*array.Dictionary)
		entries := renumbered[a.Data().Dictionary()]
		if entries == nil {
			entries = map[int]int{}
			renumbered[a.Data().Dictionary()] = entries
			sources = append(sources, coded.Dictionary())
		}
		entries[coded.GetValueIndex(row)] = 0
	})
	m := merger{unify: len(sources) > 1, byValue: map[string]int{}}
	for _, source := range sources {
		m.add(source, renumbered[source.Data()])
	}
	largest := m.size - 1
	if arrow.IsUnsignedInteger(typ.IndexType.ID()) {
		largest /= 2
	}
	if m.unify && !fits(largest, width(typ)) {
		return nil, errOverflow
	}
	indices := make([]int64, rows)
	eachValue(parts, func(at int, a arrow.Array, row int) {
		indices[at] = int64(renumbered[a.Data().Dictionary()][a.(*array.Dictionary).GetValueIndex(row)])
	})
	values, err := concat(typ.ValueType, m.kept)
	if err != nil {
		return nil, err
	}
	bitmap, nulls := concatValidity(parts, rows)
	data := newData(typ, rows, nulls, nil, bitmap, packInts(indices, width(typ)))
	data.SetDictionary(values.Data())
	return newArray(data), nil
}

// merger chooses the entries of a new dictionary.
type merger struct {
	kept    []rowRange
	size    int
	unify   bool // equal values from several dictionaries share an entry
	byValue map[string]int
}

// add takes the entries that are the keys of used, and sets their new numbers.
func (m *merger) add(source arrow.Array, used map[int]int) {
	entries := slices.Sorted(maps.Keys(used))
	if isNested(source.DataType()) {
		// Nested entries can share items, which picking them singly would multiply.
		span := rowRange{source, entries[0], entries[len(entries)-1] + 1}
		for _, entry := range entries {
			used[entry] = m.size + entry - span.from
		}
		m.kept = append(m.kept, span)
		m.size += span.rows()
		return
	}
	if isSmall(source) {
		entries = entries[:0]
		for entry := range source.Len() {
			entries = append(entries, entry)
		}
	}
	for _, entry := range entries {
		if m.unify {
			key := entryKey(source, entry)
			if earlier, seen := m.byValue[key]; seen {
				used[entry] = earlier
				continue
			}
			m.byValue[key] = m.size
		}
		used[entry] = m.size
		m.kept = appendRange(m.kept, rowRange{source, entry, entry + 1})
		m.size++
	}
}

func entryKey(a arrow.Array, i int) string {
	switch holder, _ := resolve(a, i); {
	case holder == nil:
		return ""
	case a.DataType().ID() == arrow.BOOL:
		return a.ValueStr(i)
	}
	return "=" + string(bytesAt(a, i))
}

func needsLookup(typ arrow.DataType, p rowRange) bool {
	_, coded := p.array.(*array.Dictionary)
	return coded && typ.ID() != arrow.DICTIONARY
}

// lookUp replaces indices by the values they stand for, and drops empty ranges.
func lookUp(typ arrow.DataType, parts []rowRange) (values []rowRange) {
	for _, p := range parts {
		if !needsLookup(typ, p) {
			values = appendRange(values, p)
			continue
		}
		coded := p.array.(*array.Dictionary)
		for i := p.from; i < p.to; i++ {
			value := rowRange{nil, 0, 1}
			if coded.IsValid(i) {
				entry := coded.GetValueIndex(i)
				value = rowRange{coded.Dictionary(), entry, entry + 1}
			}
			values = appendRange(values, value)
		}
	}
	return values
}
