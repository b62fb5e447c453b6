package scalar

import (
	"bytes"
	"regexp"
	"strings"
	"unicode"
)

// IsGapSign reports whether a cell is a sign that stands for a missing value among numbers or dates. Among words it may be a level.
func IsGapSign(cell []byte) bool {
	switch string(bytes.TrimSpace(cell)) {
	case "-", "--", "---", "–", "—", "?", ".", "..":
		return true
	}
	return false
}

var (
	currency = regexp.MustCompile(`^(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|CZK|BRL|kr\.?|zł|Kč|Rs\.?)$`)
	// usualUnit leaves out most capitals that stand alone, as 12A and 4K are more often labels.
	usualUnit = regexp.MustCompile(`^(?:[%‰VW]|°[CFK]?|%RH|[kMG]B|[pnµμumcdhkMG]?(?:m[23²³]?|g|l|s|Wh|VA|Pa|bar|Hz|Ω|mol)|[µμumkMG][AVWJLN]|` +
		`h|min|lbs?|oz|ft|mi|gal|psi|rpm|pp[mb]|dB|mph|kcal)(?:/\pL{1,4}[23²³]?)?$`)
	unitSpellings = strings.NewReplacer("℃", "°C", "℉", "°F", "º", "°", "° ", "°", "μ", "µ")
)

// IsUsualUnit reports whether a unit from CutUnit is surely one, and not just a word after a number. So is "".
func IsUsualUnit(unit string) bool {
	return unit == "" || usualUnit.MatchString(unit) || currency.MatchString(unit)
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

// CutUnit parts a cell such as -$1,200, (12.50), 45% or 12.5 °C into a signed number, yet to be parsed, and its unit.
func CutUnit(cell []byte) (number []byte, unit string, ok bool) {
	if cell = bytes.TrimSpace(cell); len(cell) > 48 {
		return nil, "", false
	}
	first, last := bytes.IndexFunc(cell, isDigit), 0
	if first < 0 { // an accountant's zero is $ -
		unit = string(bytes.TrimSpace(bytes.Trim(cell, "-")))
		return []byte("0"), unit, bytes.Count(cell, []byte("-")) == 1 && currency.MatchString(unit)
	} else if first > 0 && cell[first-1] == '.' && (first == 1 || !unicode.IsLetter(rune(cell[first-2]))) {
		first--
	}
	for i, r := range string(cell[first:]) {
		if isDigit(r) {
			last = first + i + 1
		} else if !strings.ContainsRune(".,'’", r) && !unicode.Is(unicode.Zs, r) && !isExponent(cell[first:], i) {
			break
		}
	}
	before, after := strings.TrimPrefix(string(cell[:first]), "'"), string(cell[last:])
	signs := strings.Count(before, "-") + strings.Count(before, "−")
	if strings.Count(before, "(") == 1 && strings.Count(after, ")") == 1 {
		signs, before, after = signs+1, strings.Replace(before, "(", "", 1), strings.Replace(after, ")", "", 1)
	} else if after == "-" {
		signs, after = signs+1, ""
	}
	before = strings.TrimFunc(before, func(r rune) bool { return r == '-' || r == '−' || r == '+' || unicode.IsSpace(r) })
	unit = strings.TrimSpace(after)
	spaced := unit != after
	switch {
	case signs > 1 || before != "" && unit != "":
		return nil, "", false
	case before != "":
		unit, ok = before, before == "$" || currency.MatchString(before)
	case unit == "":
		ok = signs == 1
	default:
		unit = unitSpellings.Replace(unit)
		ok = spaced && isUnitWord(unit) || unit == "%" || IsUsualUnit(unit)
	}
	return append([]byte("-")[:signs], cell[first:last]...), unit, ok
}

// isExponent reports whether text[i] is the e in 1e-3, or its sign.
func isExponent(text []byte, i int) bool {
	if i > 0 && (text[i] == '-' || text[i] == '+') {
		i--
	}
	digits := bytes.TrimLeft(text[i+1:], "+-")
	return text[i]|0x20 == 'e' && len(digits) > 0 && isDigit(rune(digits[0]))
}

func isUnitWord(text string) bool {
	for i, r := range text {
		if !unicode.IsLetter(r) && !strings.ContainsRune("°%", r) && (i == 0 || !strings.ContainsRune("/·²³23", r)) {
			return false
		}
	}
	return len(text) <= 10
}
