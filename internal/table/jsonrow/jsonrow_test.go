package jsonrow

import (
	"slices"
	"testing"
)

func TestSplit(t *testing.T) {
	for _, c := range []struct {
		text  string
		shape Shape
		want  []string
	}{
		{` {"a":NaN} `, Object, []string{`{"a":NaN}`}},
		{`[{"a":1}, 2]`, Array, []string{`{"a":1}`, `2`}},
		{`[]`, Array, nil},
		{`{"metrics":[{"fields":{}}]}`, Array, []string{`{"fields":{}}`}},
		{`{"metrics":[1]}`, Object, []string{`{"metrics":[1]}`}},
		{"{}\n[{\"a\":-Infinity}]", Lines, []string{`{}`, `{"a":-Infinity}`}},
	} {
		rows, shape, err := Split([]byte(c.text))
		if err != nil {
			t.Fatal(c.text, err)
		}
		got := slices.Collect(rows)
		if shape != c.shape || !slices.Equal(got, c.want) {
			t.Errorf("%s is %v with %q", c.text, shape, got)
		}
	}
	for _, text := range []string{`{"a":`, `{} x`, `[{},]`} {
		if _, _, err := Split([]byte(text)); err == nil || IsObject([]byte(text)) {
			t.Errorf("%s passes for JSON", text)
		}
	}
}

func TestAppendMembers(t *testing.T) {
	number := func(key, text string) Member { return Member{key, Value{Number, text}} }
	for object, want := range map[string][]Member{
		`{"a":{"b":1.0,"c":{}},"s":"\u00e9","l":[1, {}],"f":false,"n":NaN}`: {
			number("a.b", "1.0"), {"s", Value{String, "é"}}, {"l", Value{List, "[1, {}]"}}, {"f", Value{Bool, "false"}}, {"n", Value{Type: Null}},
		},
		`{"name":1,"tags":{"x":2,"site":3},"fields":{"x":4,"name":5}}`: {
			number("x", "4"), number("name", "5"), number("metric.name", "1"), number("tags.x", "2"), number("site", "3"),
		},
		`{"fields":1,"tags":{"a":2}}`: {number("fields", "1"), number("tags.a", "2")},
	} {
		if got, err := AppendMembers(nil, object); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gives %v (%v)", object, got, err)
		}
	}
}
