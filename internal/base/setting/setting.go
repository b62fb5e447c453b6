// Package setting makes errors that mention settings. A Go program reads "bandwidth is -1",
// and the command line shows the same error as "--bandwidth is -1".
package setting

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

type settingError struct {
	plain     error
	withFlags string
	invalid   bool
}

func (e *settingError) Error() string { return e.plain.Error() }
func (e *settingError) Unwrap() error { return e.plain }

var placeholder = regexp.MustCompile(`\{([a-z0-9-]+)\}`)

func newError(format string, args []any) *settingError {
	spell := func(as string) error { return fmt.Errorf(placeholder.ReplaceAllString(format, as), args...) }
	return &settingError{plain: spell("$1"), withFlags: spell("--$1").Error()}
}

// Errorf is fmt.Errorf, where {name} in the format stands for a setting.
func Errorf(format string, args ...any) error { return newError(format, args) }

// Invalidf is Errorf for settings that are wrong whatever the data.
func Invalidf(format string, args ...any) error {
	e := newError(format, args)
	e.invalid = true
	return e
}

// WithAdvice adds advice that only the command line shows.
func WithAdvice(err error, format string, args ...any) error {
	return &settingError{plain: err, withFlags: err.Error() + "; " + fmt.Sprintf(format, args...)}
}

// IsInvalid reports whether err wraps one from Invalidf.
func IsInvalid(err error) bool {
	e, ok := errors.AsType[*settingError](err)
	return ok && (e.invalid || IsInvalid(e.plain))
}

// WithFlags returns an error's text for the command line.
func WithFlags(err error) string {
	text := err.Error()
	for {
		e, ok := errors.AsType[*settingError](err)
		if !ok {
			return text
		}
		text = strings.Replace(text, e.Error(), e.withFlags, 1)
		err = e.plain
	}
}
