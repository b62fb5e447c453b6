package setting

import (
	"fmt"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Duration is a length of time as users write it: Go's units, or a number of days.
type Duration time.Duration

// UnmarshalText reads a text such as 30s or 7d.
func (d *Duration) UnmarshalText(text []byte) error {
	spelt, unit := strings.Replace(string(text), "min", "m", 1), time.Duration(1)
	if days, ok := strings.CutSuffix(spelt, "d"); ok {
		spelt, unit = days+"h", 24
	}
	parsed, err := time.ParseDuration(spelt)
	if err != nil || parsed > 1<<62/unit {
		return fmt.Errorf("%q is not a length of time like 30s, 5m, 2h or 7d", text)
	}
	*d = Duration(parsed * unit)
	return nil
}

func (d Duration) String() string {
	if t := time.Duration(d); t > 0 && t%day == 0 {
		return fmt.Sprint(int(t/day), "d")
	}
	return strings.Replace(strings.Replace(time.Duration(d).String(), "m0s", "m", 1), "h0m", "h", 1)
}
