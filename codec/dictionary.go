package codec

import (
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

// A dictionary this small is kept whole, so that categories keep their unused
// levels and their order. A larger one is cut down to the entries in use.
const (
	smallDictionaryEntries = 256
	smallDictionaryBytes   = 4096
)

func isSmall(dictionary *vector) bool {
	if dictionary.length > smallDictionaryEntries {
		return false
	}
	_, total := weigh(dictionary)
	return total <= smallDictionaryBytes
}

// gatherDictionary gives the parts one dictionary, and renumbers their indices.
func gatherDictionary(out *vector, parts []rowRange) error {
	var sources []*vector
	renumbered := map[*vector]map[int]int{}
	eachValue(parts, func(_ int, v *vector, row int) {
		source := &v.children[0]
		entries := renumbered[source]
		if entries == nil {
			entries = map[int]int{}
			sources, renumbered[source] = append(sources, source), entries
		}
		entries[v.index(row)] = 0
	})
	typ := out.typ.(*arrow.DictionaryType)
	m := merger{unify: len(sources) > 1, byText: map[string]int{}}
	for _, source := range sources {
		m.add(source, renumbered[source])
	}
	w, largest := width(typ), m.size-1
	if arrow.IsUnsignedInteger(typ.IndexType.ID()) {
		largest /= 2
	}
	out.data = newBuffer(out.length * w)
	if len(sources) > 1 && !fits(largest, w) {
		return errOverflow
	}
	eachValue(parts, func(at int, v *vector, row int) {
		putInt(out.data, w, at, renumbered[&v.children[0]][v.index(row)])
	})
	values, err := gather(typ.ValueType, m.kept)
	out.children = []vector{values}
	return err
}

// merger chooses the entries of a new dictionary.
type merger struct {
	kept   []rowRange
	size   int
	unify  bool // equal values from several dictionaries share an entry
	byText map[string]int
}

// add takes the entries that are the keys of used, and sets their new numbers.
func (m *merger) add(source *vector, used map[int]int) {
	entries := slices.Sorted(maps.Keys(used))
	if _, nested := source.typ.(arrow.NestedType); nested {
		// Nested entries can share items, which picking them singly would multiply.
		span := rowRange{source, entries[0], entries[len(entries)-1] + 1}
		for _, entry := range entries {
			used[entry] = m.size + entry - span.from
		}
		m.kept, m.size = append(m.kept, span), m.size+span.rows()
		return
	}
	if isSmall(source) {
		entries = entries[:0]
		for entry := range source.length {
			entries = append(entries, entry)
		}
	}
	for _, entry := range entries {
		if m.unify {
			key := entryKey(source, entry)
			if earlier, seen := m.byText[key]; seen {
				used[entry] = earlier
				continue
			}
			m.byText[key] = m.size
		}
		used[entry] = m.size
		m.kept, m.size = appendRange(m.kept, rowRange{source, entry, entry + 1}), m.size+1
	}
}

func entryKey(v *vector, i int) string {
	switch holder, _ := v.resolve(i); {
	case holder == nil:
		return ""
	case v.typ.ID() == arrow.BOOL:
		return string(v.appendText(nil, i))
	}
	return "=" + string(v.bytes(i))
}

// withoutDictionaries replaces every dictionary in a type by its values' type,
// and returns t itself if there is none.
func withoutDictionaries(t arrow.DataType) arrow.DataType {
	if d, ok := t.(*arrow.DictionaryType); ok {
		return withoutDictionaries(d.ValueType)
	}
	nested, ok := t.(arrow.NestedType)
	if !ok {
		return t
	}
	fields, changed := nested.Fields(), false
	for i, f := range fields {
		if plain := withoutDictionaries(f.Type); plain != f.Type {
			fields[i], changed = arrow.Field{Name: f.Name, Type: plain, Nullable: f.Nullable}, true
		}
	}
	if !changed {
		return t
	}
	switch t := t.(type) {
	case *arrow.ListType:
		return arrow.ListOfField(fields[0])
	case *arrow.LargeListType:
		return arrow.LargeListOfField(fields[0])
	case *arrow.ListViewType:
		return arrow.ListViewOfField(fields[0])
	case *arrow.LargeListViewType:
		return arrow.LargeListViewOfField(fields[0])
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOfField(t.Len(), fields[0])
	case *arrow.MapType:
		pair := fields[0].Type.(*arrow.StructType)
		return arrow.MapOf(pair.Field(0).Type, pair.Field(1).Type)
	case *arrow.RunEndEncodedType:
		return arrow.RunEndEncodedOf(t.RunEnds(), fields[1].Type)
	case arrow.UnionType:
		return arrow.UnionOf(t.Mode(), fields, t.TypeCodes())
	}
	return arrow.StructOf(fields...)
}
