package timestamp

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // a container or Windows may have no zones of its own
)

// HasOffset reports whether a text that Parse accepts says its offset from UTC.
func HasOffset(cell []byte) bool {
	colon := bytes.IndexByte(cell, ':')
	if colon < 0 {
		return false
	}
	for _, c := range cell[colon:] {
		if c == 'Z' || c == '+' || c == '-' || c == 'U' {
			return true
		}
	}
	return false
}

// ParseClock returns a time of day, such as 8:30, 08.30.00 or 8:30 PM, as seconds since midnight.
func ParseClock(cell []byte) (float64, bool) {
	text := string(bytes.TrimSpace(cell))
	// A spreadsheet may put its first day before a time that has none.
	if len(text) > 11 && (strings.HasPrefix(text, "1899-12-3") || strings.HasPrefix(text, "1900-01-01")) {
		text = text[11:]
	}
	if len(text) < len("8:30") || len(text) > 30 || !strings.ContainsAny(text[1:3], ":.") {
		return 0, false
	} else if !strings.Contains(text, ":") && strings.Count(text, ".") == 2 {
		text = strings.ReplaceAll(text, ".", ":")
	}
	if text == "24:00" || text == "24:00:00" {
		return 24 * 60 * 60, true
	}
	return Parse([]byte("1970-01-01 " + text))
}

var zones sync.Map

// Zone returns the zone with a name such as Europe/Berlin, or with a fixed offset such as +01:00.
func Zone(name string) (*time.Location, error) {
	if zone, known := zones.Load(name); known {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if t, notFixed := time.Parse("-07:00", name); notFixed == nil {
		_, offset := t.Zone()
		zone = time.FixedZone(name, offset)
	} else if err != nil || name == "Local" { // which differs between machines
		return nil, fmt.Errorf("%.60q is no time zone like Europe/Berlin, America/Chicago, UTC or +01:00", name)
	}
	zones.Store(name, zone)
	return zone, nil
}

// Offsets returns what to subtract from a local time, in seconds since 1970, to get UTC.
// The two differ if the clock showed that time twice. A time that the clock skipped has the offset from before.
func Offsets(zone *time.Location, local int64) (first, second int64) {
	const day = 24 * 60 * 60
	at := func(t int64) int64 {
		_, offset := time.Unix(t, 0).In(zone).Zone()
		return int64(offset)
	}
	before, after := at(local-day), at(local+day)
	switch {
	case before == after || at(local-after) != after:
		return before, before
	case at(local-before) != before:
		return after, after
	}
	return before, after
}

// summerZones has a zone for each rule by which summer time ends, or has lately.
var summerZones = strings.Fields(`Europe/London Europe/Berlin Europe/Athens Europe/Chisinau Atlantic/Azores America/New_York America/Havana
	America/Nuuk America/Mexico_City America/Santiago America/Asuncion America/Sao_Paulo Australia/Sydney Pacific/Auckland
	Asia/Jerusalem Asia/Beirut Asia/Amman Asia/Tehran Africa/Cairo Africa/Casablanca`)

var repeatedHours sync.Map

// RepeatedHours returns the starts of the local hours that came twice in a year, in seconds since 1970.
// Without a zone's name, they are those of any zone. The caller must not change them.
func RepeatedHours(name string, year int) []int64 {
	type key struct {
		name string
		year int
	}
	if hours, known := repeatedHours.Load(key{name, year}); known {
		return hours.([]int64)
	} else if year < 1970 || year > 2200 {
		return nil
	}
	names, hours := summerZones, []int64(nil)
	if name != "" {
		names = []string{name}
	}
	for _, name := range names {
		zone, err := Zone(name)
		if err != nil {
			continue
		}
		for month := time.January; month <= time.December; month++ {
			t := time.Date(year, month, 1, 0, 0, 0, 0, zone)
			_, end := t.ZoneBounds()
			_, before := t.Zone()
			if _, after := end.Zone(); !end.IsZero() && after < before && !end.After(t.AddDate(0, 1, 0)) {
				hours = append(hours, (end.Unix()+int64(after))/3600*3600)
			}
		}
	}
	repeatedHours.Store(key{name, year}, hours)
	return hours
}
