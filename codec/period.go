package codec

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
)

// pandas stores a period as the number of its units since 1970, in an extension type.
const (
	extensionName     = "ARROW:extension:name"
	extensionMetadata = "ARROW:extension:metadata"
	periodExtension   = "pandas.period"
)

type periodSettings struct {
	Freq string `json:"freq"`
}

// period returns the unit of a column of periods, such as M or Q-DEC, or else "".
func (c *Column) period() string {
	if c.metadata.Len() == 0 {
		return ""
	} else if name, _ := c.metadata.GetValue(extensionName); name != periodExtension || c.dataType().ID() != arrow.INT64 {
		return ""
	}
	var settings periodSettings
	text, _ := c.metadata.GetValue(extensionMetadata)
	_ = json.Unmarshal([]byte(text), &settings) // without a unit they are plain numbers
	return settings.Freq
}

func periodMetadata(unit string) arrow.Metadata {
	text, _ := json.Marshal(periodSettings{unit}) // a string always marshals
	return arrow.NewMetadata([]string{extensionName, extensionMetadata}, []string{periodExtension, string(text)})
}

// appendPeriod writes a period as pandas prints it.
func appendPeriod(dst []byte, n int64, unit string) []byte {
	const minutes = "2006-01-02 15:04"
	at := func(t time.Time, layout string) []byte { return t.UTC().AppendFormat(dst, layout) }
	day := func(n int64) time.Time { return time.Unix(n*secondsPerDay, 0).UTC() }
	month := func(n int64) time.Time { return day(0).AddDate(0, int(n), 0) }
	switch base, anchor, _ := strings.Cut(strings.TrimLeft(unit, "0123456789"), "-"); base {
	case "Y", "YE", "A":
		return at(month(12*n), "2006")
	case "Q", "QE":
		return fmt.Appendf(dst, "%dQ%d", month(3*n).Year(), (month(3*n).Month()+2)/3)
	case "M", "ME":
		return at(month(n), "2006-01")
	case "W":
		// Week 0 ends on the first such day from Sunday, 28 December 1969.
		last := 7*n - 4 + int64(1+slices.Index([]string{"MON", "TUE", "WED", "THU", "FRI", "SAT"}, anchor))
		return day(last).AppendFormat(append(at(day(last-6), time.DateOnly), '/'), time.DateOnly)
	case "D":
		return at(day(n), time.DateOnly)
	case "h", "H":
		return at(time.Unix(3600*n, 0), minutes)
	case "min", "T":
		return at(time.Unix(60*n, 0), minutes)
	case "s", "S":
		return at(time.Unix(n, 0), time.DateTime)
	case "ms", "L":
		return at(time.UnixMilli(n), time.DateTime+".000")
	case "us", "U":
		return at(time.UnixMicro(n), time.DateTime+".000000")
	case "ns", "N":
		return at(time.Unix(0, n), time.DateTime+".000000000")
	}
	return fmt.Appendf(dst, "period %d of %s", n, unit)
}
