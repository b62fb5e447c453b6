package scalar

import (
	"fmt"
	"testing"
)

func TestNumber(t *testing.T) {
	plant := NewRules([]string{"Bad", "-999"}, nil, "dmy", ',')
	for text, want := range map[string][2]string{ // by default, and under the plant's rules
		" 2.5 ": {"2.5", "2.5"}, "NA": {"NaN", "NaN"}, "True": {"1", "1"}, "1970-01-02": {"86400", "86400"}, "0x10": {"bad", "bad"},
		"Bad": {"bad", "NaN"}, "-999.0": {"-999", "NaN"}, "-999,0": {"bad", "NaN"}, "02/01/1970": {"bad", "86400"},
		"1,5": {"bad", "1.5"}, "1,234": {"bad", "1.234"}, "1,234.5": {"1234.5", "bad"},
	} {
		for i, rules := range []Rules{{}, plant} {
			got := "bad"
			if x, ok := rules.Number(text); ok {
				got = fmt.Sprint(x)
			}
			if got != want[i] {
				t.Errorf("%q under rules %d is %s, want %s", text, i, got, want[i])
			}
		}
	}
}

func TestIsMissingLevel(t *testing.T) {
	rules := NewRules([]string{"?", "-1"}, []string{"NA"}, "", 0)
	for text, want := range map[string]bool{"?": true, "-1.0": true, " null ": true, "NA": false, "None": false, "1": false} {
		if rules.IsMissingLevel([]byte(text)) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}
