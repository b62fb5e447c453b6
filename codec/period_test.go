package codec

import (
	"encoding/binary"
	"testing"
)

// The periods' numbers and texts are from pandas.
func TestPeriodsAndLongTimesAreWrittenAsWhatTheyAre(t *testing.T) {
	for _, c := range []struct {
		typ   string
		value int64
		want  string
	}{
		{"period[Y-DEC]", -1, "1969"},
		{"period[Q-DEC]", -3, "1969Q2"},
		{"period[Q-MAR]", 219, "2024Q4"},
		{"period[M]", 648, "2024-01"},
		{"period[W-SUN]", -34, "1969-04-28/1969-05-04"},
		{"period[W-WED]", 2822, "2024-01-25/2024-01-31"},
		{"period[D]", 19753, "2024-01-31"},
		{"period[h]", 474086, "2024-01-31 14:00"},
		{"period[ms]", -21081600000, "1969-05-02 00:00:00.000"},
		{"time64[us]", 50 * 3600e6, "PT180000S"},
		{"time64[us]", -3600e6, "PT-3600S"},
	} {
		column, err := Raw("t", c.typ, [][]byte{binary.LittleEndian.AppendUint64(nil, uint64(c.value))})
		if err != nil {
			t.Fatal(err)
		}
		if got := string(column.AppendText(nil, 0)); got != c.want {
			t.Errorf("%s %d is %q, want %q", c.typ, c.value, got, c.want)
		}
	}
}
