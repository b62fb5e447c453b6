package timestamp

import "testing"

func TestParseReadsMonthsAndTwelveHours(t *testing.T) {
	const day = 1706659200 // date -u -d 2024-01-31 +%s
	for text, after := range map[string]float64{
		"31-Jan-2024": 0, "31-JAN-24 14:30:00": 52200, "31 January 2024 14:30": 52200, "Jan 31, 2024, 2:30 PM": 52200,
		"2024-01-31 12:00:00 AM": 0, "2024-01-31 12:00 pm": 43200, "2024/01/31 02:30:15.5PM": 52215.5,
	} {
		if got, ok := Parse([]byte(text)); !ok || got != day+after {
			t.Errorf("%s is %v (%v), want %v", text, got, ok, day+after)
		}
	}
	for _, text := range []string{"30-Feb-2024", "2024-01-31 14:30 PM", "31-Foo-2024", "01/02/2024", "Sample 2024"} {
		if _, ok := Parse([]byte(text)); ok {
			t.Errorf("%s is read as a time", text)
		}
	}
}
