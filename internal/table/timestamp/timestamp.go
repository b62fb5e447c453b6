// Package timestamp reads dates and times whose day and month cannot be swapped.
package timestamp

import (
	"math"
	"regexp"
	"strings"
	"time"
)

// Parse returns a time as seconds since 1970. It is ISO 8601, or has a month's name, or AM or PM. Without a zone it is UTC.
func Parse(cell []byte) (float64, bool) {
	if len(cell) < len("2006-01") {
		return 0, false
	}
	t, ok := parseUsual(cell)
	if !ok && (cell[4] == '-' || cell[4] == '/') {
		text := strings.TrimSuffix(string(cell), " UTC")
		parsed, err := time.Parse(layoutOf(text), text)
		t, ok = parsed, err == nil
	}
	if !ok {
		t, ok = parseWithWords(string(cell))
	}
	return float64(t.Unix()) + float64(t.Nanosecond())/1e9, ok
}

// parseUsual rewrites a time with seconds as RFC 3339, which the library reads three times as fast as any other layout.
func parseUsual(cell []byte) (t time.Time, ok bool) {
	var room [40]byte
	if len(cell) < len(time.DateTime) || len(cell) >= len(room) || cell[4] != '-' || cell[10] != ' ' && cell[10] != 'T' {
		return t, false
	}
	text := append(room[:0], cell...)
	text[10] = 'T'
	if last := len(text) - 1; text[last] != 'Z' && text[last-5] != '+' && text[last-5] != '-' {
		text = append(text, 'Z')
	}
	err := t.UnmarshalText(text)
	return t, err == nil
}

// layoutOf returns the only layout that the text could have. A slash may stand for each hyphen in the date.
func layoutOf(text string) string {
	const date = "2006-01-02"
	layout := date[:min(len(text), len(date))]
	if len(text) > 4 && text[4] == '/' {
		layout = strings.ReplaceAll(date, "-", "/")
	}
	if len(text) <= len(date) || text[len(date)] != 'T' && text[len(date)] != ' ' {
		if len(layout) != len("2006-01") && len(layout) != len(date) {
			return date
		}
		return layout
	}
	clock, zone := text[len(date)+1:], ""
	if i := strings.IndexAny(clock, "Z+- "); i >= 0 {
		clock, zone = clock[:i], clock[i:]
	}
	layout += text[len(date):][:1] + "15:04"
	if strings.Count(clock, ":") > 1 {
		layout += ":05"
	}
	offset, spaced := strings.CutPrefix(zone, " ")
	if spaced {
		layout += " "
	}
	return layout + zoneLayouts[len(offset)]
}

var zoneLayouts = map[int]string{len("Z"): "Z07", len("+01"): "Z07", len("+0100"): "Z0700", len("+01:00"): "Z07:00"}

// dateAndClock splits a time into its date, clock, and AM or PM.
var dateAndClock = regexp.MustCompile(`^([\w ,/-]{7,21}\d)(?:,? (\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?([AaPp][Mm])?)?$`)

var dateLayouts = []string{
	"2-Jan-2006", "2-Jan-06", "2 Jan 2006", "2 January 2006", "2/Jan/2006", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "January 2 2006",
	"2006-Jan-02", "2006-1-2", "2006/1/2",
}

func parseWithWords(text string) (time.Time, bool) {
	parts := dateAndClock.FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}, false
	}
	clock := ""
	if parts[2] != "" {
		clock = "15:04:05"[:2+3*strings.Count(parts[2], ":")]
	}
	if parts[3] != "" {
		clock = "3" + clock[2:] + "PM"
	}
	text = parts[1] + "|" + parts[2] + strings.ToUpper(parts[3])
	for _, date := range dateLayouts {
		if t, err := time.Parse(date+"|"+clock, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// ParseCompact reads 20240131, 202401311430 or 20240131143000, from 1900 to 2099.
func ParseCompact(digits string) (time.Time, bool) {
	if len(digits) != 8 && len(digits) != 12 && len(digits) != 14 {
		return time.Time{}, false
	}
	t, err := time.Parse("20060102150405"[:len(digits)], digits)
	return t, err == nil && t.Year() >= 1900 && t.Year() < 2100
}

// Micros takes a number of seconds. Gateways also count from 1970 in smaller units, and the dates from 2001 to 2286 tell which.
func Micros(x float64) (micros int64, ok bool) {
	switch {
	case x >= 1.4e10 && x < 2.5e10, x >= 1.4e11 && x < 2.5e11:
		// No date so far ahead is meant. It counts tenths or hundredths of a second, or is like 202401311430.
	case x > -1.9e11 && x < 2.6e11:
		return int64(math.Round(x * 1e6)), true
	case x >= 1e12 && x < 1e13:
		return int64(math.Round(x * 1e3)), true
	case x >= 1e15 && x < 1e16:
		return int64(x), true
	case x >= 1e18 && x < 1e19:
		return int64(math.Round(x / 1e3)), true
	}
	return 0, false
}
