package xlsx

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	clockLayout = "15:04:05.999"
	dateLayout  = time.DateOnly + " " + clockLayout
)

// storedCell is what the XML says about a cell, besides its text.
type storedCell struct {
	kind    string
	style   int
	formula bool
}

// value returns a cell's stored value, not the rounded text that a spreadsheet shows.
func (b *Book) value(c storedCell, text string, mark byte) (string, error) {
	switch {
	case c.kind == "str", c.kind == "inlineStr":
		return unescape(text), nil
	case text == "" && c.formula: // it has no saved result
		return "#N/A", nil
	case text == "":
		return "", nil
	case c.kind == "s":
		i, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || i < 0 || i >= len(b.sharedEnds)-1 {
			return "", fmt.Errorf("a cell refers to the text %.20q, which the workbook lacks", text)
		}
		return string(b.shared[b.sharedEnds[i]:b.sharedEnds[i+1]]), nil
	case c.kind != "" && c.kind != "n":
		return text, nil
	}
	if c.style >= 0 && c.style < len(b.layouts) && b.layouts[c.style] != "" {
		layout := b.layouts[c.style]
		// A clock would hide the days of a longer time.
		if days, err := strconv.ParseFloat(text, 64); err == nil && days >= 0 && days < 3e6 && (layout != clockLayout || days < 1) {
			return b.time(days).Format(layout), nil
		}
	}
	if mark == ',' {
		return strings.Replace(text, ".", ",", 1), nil
	}
	return text, nil
}

func (b *Book) time(days float64) time.Time {
	zero := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if b.from1904 {
		zero = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if days < 60 { // Excel counts a 29 February 1900
		days++
	}
	whole, part := math.Modf(days)
	return zero.AddDate(0, 0, int(whole)).Add(time.Duration(part * float64(24*time.Hour))).Round(time.Millisecond)
}

var escape = regexp.MustCompile(`_x[[:xdigit:]]{4}_`)

// unescape restores the characters that XML cannot hold, such as _x000D_.
func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escape.ReplaceAllStringFunc(text, func(code string) string {
		r, _ := strconv.ParseUint(code[2:6], 16, 16) // the pattern has checked it
		return string(rune(r))
	})
}

func (b *Book) readStyles(part string) error {
	if !b.has(part) {
		return nil
	}
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var styles struct {
		Custom []format `xml:"numFmts>numFmt"`
		Cells  []format `xml:"cellXfs>xf"`
	}
	err := b.decode(part, &styles)
	custom := map[int]string{}
	for _, f := range styles.Custom {
		custom[f.ID] = customLayout(f.Code)
	}
	for _, f := range styles.Cells {
		layout, isCustom := custom[f.ID]
		if !isCustom {
			layout = builtInLayout(f.ID)
		}
		b.layouts = append(b.layouts, layout)
	}
	return err
}

var (
	// formatLiteral matches the parts of a number format that show no value: quotes, colours, locales and padding.
	formatLiteral = regexp.MustCompile(`"[^"]*"|\[[^]]*]|[\\_*].|(?i:general)`)
	elapsedFormat = regexp.MustCompile(`(?i)\[[hms]+]`)
	dateFormat    = regexp.MustCompile(`(?i)[yd]|mmm`)
	clockFormat   = regexp.MustCompile(`(?i)[hs]`)
)

func customLayout(code string) string {
	shown := formatLiteral.ReplaceAllString(code, "")
	if dateFormat.MatchString(shown) {
		return dateLayout
	} else if clockFormat.MatchString(shown) && !elapsedFormat.MatchString(code) {
		return clockLayout
	}
	return ""
}

func builtInLayout(id int) string {
	switch {
	case id >= 18 && id <= 21:
		return clockLayout
	case id >= 14 && id <= 22, id >= 27 && id <= 31, id == 36, id >= 50 && id <= 58:
		return dateLayout
	}
	return ""
}
