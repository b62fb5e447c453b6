package scalar

import (
	"bytes"
	"math"
	"time"

	"github.com/kernflow/kernflow/internal/table/timestamp"
)

// The ways to write dates, as settings and models name them.
const (
	DayFirst   = "dmy"
	MonthFirst = "mdy"
	YearFirst  = "ymd"    // 20240131 and 24-01-31
	SerialDays = "serial" // a spreadsheet's days since 1899
	PlainDates = "iso"    // those that can be read in only one way
	NoDates    = "none"   // numbers are never dates
)

// ShortDate is a date such as 1/2/24, whose parts could be in several orders.
type ShortDate struct {
	Parts [3]int
	// TwoDigitYear says that no part has four digits.
	TwoDigitYear bool
	clock        []byte
}

// CutDate reads three numbers with a year last, and keeps any time after them.
func CutDate(cell []byte) (d ShortDate, ok bool) {
	var widths [3]int
	var separator byte
	for i := range d.Parts {
		for ; len(cell) > 0 && cell[0]-'0' <= 9; cell = cell[1:] {
			d.Parts[i], widths[i] = d.Parts[i]*10+int(cell[0]-'0'), widths[i]+1
		}
		if i == 2 {
			break
		} else if widths[i] == 0 || widths[i] > 2 || len(cell) == 0 || cell[0] < '-' || cell[0] > '/' || i == 1 && cell[0] != separator {
			return d, false
		}
		separator, cell = cell[0], cell[1:]
	}
	d.TwoDigitYear, d.clock = widths[2] == 2, bytes.TrimLeft(cell, ", T")
	isVersion := separator == '.' && len(cell) == 0 && widths[0]+widths[1] < 4 // such as 3.9.12
	return d, (widths[2] == 4 || d.TwoDigitYear && !isVersion) && (len(cell) == 0 || len(d.clock) < len(cell))
}

// In returns the date as ISO 8601, or nil if it is none in that order. A year of two digits is from 1969 to 2068.
func (d ShortDate) In(order string) []byte {
	day, month, year := d.Parts[0], d.Parts[1], d.Parts[2]
	switch {
	case order == MonthFirst:
		day, month = month, day
	case order == YearFirst && d.TwoDigitYear:
		day, year = year, day
	case order != DayFirst:
		return nil
	}
	if d.TwoDigitYear {
		year = 1969 + (year+31)%100
	}
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if t.Day() != day || int(t.Month()) != month {
		return nil
	}
	text := t.AppendFormat(make([]byte, 0, 32), time.DateOnly)
	if len(d.clock) > 0 {
		text = append(append(text, ' '), d.clock...)
	}
	return text
}

// ISODate spells a date that is written in the given way as ISO 8601. It returns any other cell as it is.
func ISODate(cell []byte, way string) []byte {
	if way == "" {
		return cell
	}
	text := bytes.TrimSpace(cell)
	if d, ok := CutDate(text); ok {
		if iso := d.In(way); iso != nil {
			return iso
		}
	} else if way == YearFirst {
		if t, ok := timestamp.ParseCompact(string(bytes.TrimSuffix(text, []byte(".0")))); ok {
			return t.AppendFormat(nil, time.DateTime)
		}
	} else if way == SerialDays {
		if days := Parse(text); days.Kind != Word && days.Value > 60 && days.Value < 1e5 {
			// Few decimals cannot say less than a second.
			step := 1000.0
			if len(text) > len("45000.123456789") {
				step = 1
			}
			millis := math.Round((days.Value-SerialOf1970)*864e5/step) * step
			return time.UnixMilli(int64(millis)).UTC().AppendFormat(nil, time.DateTime+".999")
		}
	}
	return cell
}

// SerialOf1970 is 1 January 1970 in a spreadsheet's days.
const SerialOf1970 = 25569
