package codec

import "testing"

func TestRawRebuildsEveryFlatColumn(t *testing.T) {
	flat := 0
	for _, c := range must(Decode(fixture("types.arrows"))).Slice(1, 5).Columns() {
		typ, values := c.Raw()
		if typ == "" {
			equal(t, KindOther, c.Kind())
			continue
		}
		flat++
		rebuilt := must(NewBatch(must(Raw(c.Name(), typ, values))))
		sameCells(t, cells(must(NewBatch(c))), must(Decode(must(Encode(rebuilt)))))
	}
	if flat < 30 {
		t.Errorf("only %d columns are flat", flat)
	}
}

func TestRawRefusesWrongTypesAndSizes(t *testing.T) {
	for _, typ := range []string{"list<item: int8>", "decimal(39, 0)", "decimal(9, 77)", "int8, tz=UTC]"} {
		_, err := Raw("x", typ, nil)
		wantError(t, err, "cannot have the type")
	}
	_, err := Raw("x", "int32", [][]byte{{1, 2}})
	wantError(t, err, "a value of 2 bytes")
}
