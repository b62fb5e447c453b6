package column

import (
	"slices"
	"testing"
)

func TestTheEventIsTheSecondOfTwoWords(t *testing.T) {
	for _, want := range [][]string{{"No", "Yes"}, {"pass", "FAIL"}, {"no leak", "leak"}, {"OK", "NG"}, {"ok", "not ok"}, {"nein", "ja"}, {"benign", "malignant"}} {
		if a, b := TwoWords(want[0], want[1]), TwoWords(want[1], want[0]); !slices.Equal(a, want) || !slices.Equal(b, want) {
			t.Errorf("got %q and %q, want %q", a, b, want)
		}
	}
}
