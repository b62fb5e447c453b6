// Package words formats counts, lists and users' text for messages.
package words

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Printable escapes control characters, so that users' text cannot steer a terminal or break a table.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Count writes 1234567 as 1,234,567.
func Count[T int | int64 | uint64](n T) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Plural writes "1 row" or "2,000 rows".
func Plural[T int | int64 | uint64](n T, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ch"):
		noun += "es"
	default:
		noun += "s"
	}
	return Count(n) + " " + noun
}

// SomeOf lists names, and cuts a long list short.
func SomeOf(names []string) string {
	const most = 12
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %s more", strings.Join(names[:most-2], ", "), Count(len(names)-most+2))
}

var (
	// These also match a URL that lacks a slash or its colon. Otherwise it would pass for the name of a file, password and all.
	urlStart  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://|(?i)^(mqtts?|nats|postgres(ql)?)(:|/.*:.*@)`)
	urlSecret = regexp.MustCompile(`(\w+://)\S*@|[\w.-]+:\S*@|(password=)[^&\s"]*`)
)

// IsURL tells an address from a file's name.
func IsURL(text string) bool { return urlStart.MatchString(text) }

// WithoutSecrets takes the logins out of any URLs in a text.
func WithoutSecrets(text string) string { return urlSecret.ReplaceAllString(text, "$1$2") }

// IsMissing reports whether text is a usual word for a missing label or level. None is not, as it is often a level.
func IsMissing(text string) bool {
	switch text {
	case "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "null", "NULL", "#N/A":
		return true
	}
	return false
}
