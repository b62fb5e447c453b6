package codec

import (
	"slices"
	"testing"
)

func TestNestedColumnsSurviveTheWire(t *testing.T) {
	pairs := must(Structs("pair", []Column{Strings("k", []string{"a", "b", "c"}, nil), Floats("v", []float64{1, 2, 3})}, []bool{true, true, true}))
	for asMap, want := range map[bool][]string{
		false: {`[{"k":"a","v":1},{"k":"b","v":2}]`, "", `[{"k":"c","v":3}]`},
		true:  {`[{"key":"a","value":1},{"key":"b","value":2}]`, "", `[{"key":"c","value":3}]`},
	} {
		lists := must(Lists("l", pairs, []int32{0, 2, 2, 3}, []bool{true, false, true}, asMap))
		read := must(Decode(must(Encode(must(NewBatch(lists)))))).Columns()[0]
		var got []string
		for i := range read.Len() {
			got = append(got, string(read.AppendText(nil, i)))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNestedColumnsRefuseWrongParts(t *testing.T) {
	one := Floats("x", []float64{1})
	nullKey := must(Structs("pair", []Column{Strings("k", []string{""}, []bool{false}), one}, []bool{true}))
	for name, build := range map[string]func() (Column, error){
		"a short member":   func() (Column, error) { return Structs("s", []Column{one}, []bool{true, true}) },
		"a far offset":     func() (Column, error) { return Lists("l", one, []int32{0, 2}, nil, false) },
		"a map of numbers": func() (Column, error) { return Lists("l", one, []int32{0, 1}, nil, true) },
		"a null key":       func() (Column, error) { return Lists("l", nullKey, []int32{0, 1}, nil, true) },
	} {
		if _, err := build(); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestCountComparesValuesAsText(t *testing.T) {
	words := []string{"ok", "ok", "no", "ok"}
	b := must(NewBatch(Strings("plain", words, nil), Strings("gap", words, []bool{true, false, true, true}), Ints("int", []int64{1, 1, 2, 3}, nil)))
	var got []int
	for _, c := range b.Slice(1, 4).Columns() {
		got = append(got, c.Count("ok"), c.Count(""), c.Count("1"))
	}
	equal(t, []int{2, 0, 0, 1, 1, 0, 0, 0, 1}, got)
}

func TestWordsGivesEachRowItsPick(t *testing.T) {
	words, picks := []string{"ok", "", "extrapolated"}, []uint8{0, 0, 0, 0, 0, 1, 1, 2, 0, 2, 2, 2}
	c := Words("status", words, picks)
	for i, pick := range picks {
		if got := string(c.AppendText(nil, i)); got != words[pick] || c.Len() != len(picks) {
			t.Errorf("row %d is %q, want %q", i, got, words[pick])
		}
	}
}
