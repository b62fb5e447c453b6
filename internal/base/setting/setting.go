// Package setting fills structs of settings by name, and makes messages that mention settings.
//
// A message's format names a setting as {clear-after}, and each front end spells that its own way:
// --clear-after on the command line, clear_after in Python, and clear-after for a Go program.
package setting

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Speller gives a setting's name as the users of one front end write it.
type Speller func(name string) string

// Flag is the command line's [Speller].
func Flag(name string) string { return "--" + name }

var placeholder = regexp.MustCompile(`\{[a-z][a-z0-9-]*\}`)

// Name is a format argument that is spelled like a placeholder, for a setting that is known only at run time.
type Name string

// Sprintf is fmt.Sprintf with the settings spelled. Braces in the arguments are users' text, and stay.
func (spell Speller) Sprintf(format string, args ...any) string {
	format = placeholder.ReplaceAllStringFunc(format, func(name string) string { return spell(name[1 : len(name)-1]) })
	spelled := make([]any, len(args))
	for i, arg := range args {
		spelled[i] = arg
		switch arg := arg.(type) {
		case Name:
			spelled[i] = spell(string(arg))
		case error:
			spelled[i] = errors.New(spell.Error(arg))
		}
	}
	return fmt.Errorf(format, spelled...).Error() // Errorf, as the format may have %w
}

// Error returns an error's text with the settings spelled, and with any advice.
func (spell Speller) Error(err error) string {
	e, ok := errors.AsType[*settingError](err)
	if !ok {
		return err.Error()
	}
	return strings.Replace(err.Error(), e.Error(), spell.Sprintf(e.format, e.args...), 1)
}

// WithFlags returns an error's text for the command line.
func WithFlags(err error) string { return Speller(Flag).Error(err) }

// settingError keeps its format, so that a front end can spell it later.
type settingError struct {
	plain   error
	format  string
	args    []any
	invalid bool
}

func (e *settingError) Error() string { return e.plain.Error() }
func (e *settingError) Unwrap() error { return e.plain }

func newError(format string, args []any) *settingError {
	plain := placeholder.ReplaceAllStringFunc(format, func(name string) string { return name[1 : len(name)-1] })
	return &settingError{plain: fmt.Errorf(plain, args...), format: format, args: args}
}

// Errorf is fmt.Errorf, where {name} in the format stands for a setting.
func Errorf(format string, args ...any) error { return newError(format, args) }

// Invalidf is Errorf for settings that are wrong whatever the data.
func Invalidf(format string, args ...any) error {
	e := newError(format, args)
	e.invalid = true
	return e
}

// WithAdvice adds advice that the front ends show, and a Go program does not. Its format may have placeholders.
func WithAdvice(err error, format string, args ...any) error {
	return &settingError{plain: err, format: "%w; %w", args: []any{err, newError(format, args)}}
}

// IsInvalid reports whether err wraps one from Invalidf.
func IsInvalid(err error) bool {
	e, ok := errors.AsType[*settingError](err)
	return ok && (e.invalid || IsInvalid(e.plain))
}
