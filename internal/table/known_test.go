package table

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestKnownNumbersTakeThePlaceOfTheirCells(t *testing.T) {
	// The cells differ from what is known, to show which were read.
	known := Known{Names: []string{"B", "c"}, Rows: 3, Matrix: []float64{10, 20, 30}, Width: 1, Target: []float64{-1, -2, -3}}
	number, text := Field{Column: 1, Name: "x", Number: true}, Field{Column: 1, Name: "b"}
	for _, c := range []struct {
		content string
		fields  []Field
		want    string
	}{
		{"a,b\n1,2\n3,4\n5,6\n", []Field{number}, "10 20 30"},
		{"a,b,c\n1,2,0\n3,4,0\n5,6,0\n", []Field{number, text, {Column: 2, Name: "c", Number: true}}, "10 2 -1 20 4 -2 30 6 -3"},
		{"a,b\n1,2\n3,4\n5,6\n", []Field{{Name: "a", Number: true}, number, text}, "1 10 2 3 20 4 5 30 6"},
		{"a,b\n1,2\n3,4\n5,6\n7,8\n", []Field{number, text}, "10 2 20 4 t.csv grew while it was read; use a copy of it"},
	} {
		r, err := Open("t.csv", Options{Content: []byte(c.content)})
		if err != nil {
			t.Fatal(err)
		}
		r.Reuse(known)
		r.Select(c.fields)
		var got []string
		for {
			b, err := r.Next(t.Context(), 2)
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				got = append(got, err.Error())
				break
			}
			for row := range b.Rows() {
				for _, column := range b.Columns() {
					got = append(got, string(column.AppendText(nil, row)))
				}
			}
		}
		if !slices.Equal(strings.Fields(strings.Join(got, " ")), strings.Fields(c.want)) {
			t.Errorf("%v of %q gives %q, want %q", c.fields, c.content, got, c.want)
		}
	}
}
