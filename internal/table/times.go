package table

import (
	"bytes"
	"regexp"
	"strings"
	"time"
)

// ambiguousDate matches a date that starts with its day or its month.
var ambiguousDate = regexp.MustCompile(`^\d{1,2}[-/.]\d{1,2}[-/.](?:\d{4}|\d{2})\b`)

// parseTime returns an ISO 8601 date or timestamp as seconds since 1970. Without a zone it is UTC.
func parseTime(cell []byte) (float64, bool) {
	if len(cell) < len("2006-01") || cell[4] != '-' && cell[4] != '/' {
		return 0, false
	}
	text := strings.TrimSuffix(string(cell), " UTC")
	t, err := time.Parse(timeLayout(text), text)
	return float64(t.Unix()) + float64(t.Nanosecond())/1e9, err == nil
}

// timeLayout returns the only layout that the text could have. A slash may stand for each hyphen in the date.
func timeLayout(text string) string {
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

// parseBool returns false as 0 and true as 1.
func parseBool(cell []byte) (float64, bool) {
	if bytes.EqualFold(cell, []byte("true")) {
		return 1, true
	}
	return 0, bytes.EqualFold(cell, []byte("false"))
}
