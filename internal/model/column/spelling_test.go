package column

import "testing"

func TestSpellingsOfOneLevelAreOne(t *testing.T) {
	levels := [][]string{
		{"Night", "night", " NIGHT\u00a0", "Ｎight"}, {"Zürich", "Zu\u0308rich", "ZÜRICH"}, {"Straße", "STRASSE"},
		{"1.0", "1", "TRUE", "true", "01", "1.000000000000000000e+00"}, {"False", "0", "-0.0"}, {"0.5", "0.50"},
		{"12345678901234567", "12345678901234567.0"}, {"12345678901234568"},
		{"Zurich"}, {"1E5", "1e5"}, {"100000"}, {"v1"}, {"v1.0"}, {""},
	}
	var s Spellings
	for _, texts := range levels {
		for _, text := range texts {
			if got := s.Add(text); got != texts[0] {
				t.Errorf("%q became %q, want %q", text, got, texts[0])
			}
		}
	}
}

func TestStoredLevelsStayApart(t *testing.T) {
	s := Stored([]string{"Day", "day", "night"})
	for text, want := range map[string]string{"Day": "Day", "day": "day", "DAY": "DAY", "NIGHT": "night", "dusk": "dusk"} {
		if got := s.Find(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
