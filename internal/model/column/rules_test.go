package column

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
)

func TestRulesMakeGapsOnlyInTheNamedColumns(t *testing.T) {
	bits := binary.LittleEndian.AppendUint32
	narrow, err := codec.Raw("narrow", "float32", [][]byte{bits(nil, math.Float32bits(-999.9)), bits(nil, math.Float32bits(2)), nil})
	if err != nil {
		t.Fatal(err)
	}
	wide := []float64{1, -999.9, 9999}
	rows, _ := codec.NewBatch(narrow, codec.Floats("wide", wide), codec.Floats("other", wide),
		codec.Strings("word", []string{"NA", "N/A", " Bad "}, nil), codec.Ints("code", []int64{9999, 1, 2}, nil))
	rules := Rules{Missing: []string{"-999.90", "9999", "Bad"}, NotMissing: []string{"NA"}}
	got, err := rules.Apply(rows, []string{"narrow", "wide", "absent"}, []string{"word", "code"})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"narrow": ",2,", "wide": "1,,", "other": "1,-999.9,9999", "word": "NA,,", "code": ",1,2"} {
		c, _ := got.Column(name)
		if cells := strings.Join([]string{LabelAt(c, 0), LabelAt(c, 1), LabelAt(c, 2)}, ","); cells != want {
			t.Errorf("%s is %s, want %s", name, cells, want)
		}
	}
}
