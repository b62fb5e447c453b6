package codec

import (
	"bytes"
	"math"
	"slices"
	"testing"
)

func TestAMatrixIsABatchLikeAnyOther(t *testing.T) {
	id := Ints("id", []int64{7, 8, 9}, nil)
	matrix, err := FromMatrix([]string{"a", "b"}, []float64{1, 2, 3, math.NaN(), 5, 6}, id)
	if err != nil {
		t.Fatal(err)
	}
	plain, _ := NewBatch(Floats("a", []float64{1, 3, 5}), Floats("b", []float64{2, math.NaN(), 6}), id)
	for _, rows := range [][2]int{{0, 3}, {1, 3}, {2, 2}} {
		got, err := Encode(matrix.Slice(rows[0], rows[1]))
		if want, _ := Encode(plain.Slice(rows[0], rows[1])); err != nil || !bytes.Equal(got, want) {
			t.Errorf("rows %v differ: %v", rows, err)
		}
	}
	if b, ok := matrix.Column("b"); !ok || !b.IsNull(1) {
		t.Error("b has no null")
	}
	if _, values, more := matrix.Slice(2, 3).Matrix(); !slices.Equal(values, []float64{5, 6}) || more[0].Len() != 1 {
		t.Errorf("the last row is %v", values)
	}
	for _, names := range [][]string{nil, {"a", "a"}, {"a", "id"}, {"a"}, {"a", "b", "c", "d"}} {
		if _, err := FromMatrix(names, make([]float64, 6), id); err == nil {
			t.Errorf("%q were taken for 6 values beside 3 ids", names)
		}
	}
}
