package message

import (
	"testing"

	"github.com/kernflow/kernflow/internal/model/column"
)

func TestAKeyIsReadByItsStoredRule(t *testing.T) {
	r := Layout{Features: []string{"temp", "day", "x"}, Columns: map[string]column.Rule{
		"temp": {Unit: "°C", Decimal: "comma"}, "day": {Dates: "dmy"},
	}}.Reader(Queries)
	for _, c := range []struct {
		key, text string
		want      float64
	}{{"temp", "12,5 °C", 12.5}, {"temp", "12.5 °C", 12.5}, {"temp", "12.5", 12.5}, {"day", "01/02/70", 31 * 86400}, {"x", "'-0.63", -0.63}} {
		if got, ok := r.rulesOf(c.key).Number(c.text); got != c.want || !ok {
			t.Errorf("%s is %v for %s, want %v", c.text, got, c.key, c.want)
		}
	}
	for key, text := range map[string]string{"temp": "55 °F", "x": "45%"} {
		if r.check(key, stringValue(text)) == nil {
			t.Errorf("%s is accepted for %s", text, key)
		}
	}
}
