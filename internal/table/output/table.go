// Package output writes results: a table that appears when it is complete, or a sink's file that a restart carries on.
package output

import (
	"bytes"
	"io"
	"os"
	"path/filepath"

	"github.com/kernflow/kernflow/internal/base/durable"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/table"
)

// Target says where results go. The Path "" or "-" is standard output, and an empty Format goes by the extension.
type Target struct {
	Path, Format string
	Verbatim     bool
	Stdout       io.Writer
}

// IsStdout reports whether results go to standard output.
func (t Target) IsStdout() bool { return t.Path == "" || t.Path == "-" }

func (t Target) format() (table.Format, error) {
	if err := checkIsFile(t.Path); err != nil {
		return "", err
	}
	format, err := table.FormatOf(t.Path, t.Format)
	if err != nil {
		return format, setting.Invalidf("%w", err)
	}
	return format, nil
}

func checkIsFile(path string) error {
	if words.IsURL(path) {
		return setting.Invalidf("%s is a URL, and not a file; only sink takes one, of mqtt://, mqtts://, nats:// or postgres://", words.WithoutSecrets(path))
	}
	return nil
}

// Table is a table of results that takes its name only when it is committed.
type Table struct {
	*table.Writer
	file *durable.File
}

// Create refuses to replace one of the inputs.
func (t Target) Create(inputs ...string) (*Table, error) {
	format, err := t.format()
	if err != nil {
		return nil, err
	}
	out, to := &Table{}, t.Stdout
	if !t.IsStdout() {
		if out.file, err = CreateFile(t.Path, inputs...); err != nil {
			return nil, err
		}
		to = out.file
	}
	out.Writer = table.NewWriter(to, format, table.WriteOptions{Verbatim: t.Verbatim})
	return out, nil
}

// Commit ends the table.
func (t *Table) Commit() error {
	if err := t.Close(); err != nil || t.file == nil {
		return err
	}
	return t.file.Commit()
}

// Discard deletes the file, unless it was committed.
func (t *Table) Discard() {
	if t.file != nil {
		t.file.Discard()
	}
}

// CreateFile starts a file that appears when it is committed. It refuses to replace one of the inputs.
func CreateFile(path string, inputs ...string) (*durable.File, error) {
	if err := checkIsFile(path); err != nil {
		return nil, err
	}
	for _, input := range inputs {
		if SameFile(path, input) {
			return nil, setting.Invalidf("--out would overwrite the input %s; choose another name", input)
		}
	}
	return durable.Create(path)
}

// CreateBeside is like CreateFile, for a further output that a flag names. The other files need not exist yet.
func CreateBeside(flag, path string, others ...string) (*durable.File, error) {
	for _, other := range others {
		if SamePlace(path, other) {
			return nil, setting.Invalidf("--%s would overwrite %s; choose another name", flag, other)
		}
	}
	file, err := durable.Create(path)
	if err != nil {
		return nil, setting.Invalidf("--%s: %w", flag, err)
	}
	return file, nil
}

// WriteFile replaces a file, whole or not at all.
func WriteFile(path string, content []byte) error {
	return durable.WriteFile(path, bytes.NewReader(content))
}

// SameFile reports whether two paths name one regular file that exists.
func SameFile(a, b string) bool { return isRegular(a) && sameEntry(a, b) }

// SamePlace is like SameFile, but the file need not exist yet.
func SamePlace(a, b string) bool {
	return SameFile(a, b) || filepath.Base(a) == filepath.Base(b) && sameEntry(filepath.Dir(a), filepath.Dir(b))
}

func sameEntry(a, b string) bool {
	first, err := os.Stat(a)
	second, missing := os.Stat(b)
	return err == nil && missing == nil && os.SameFile(first, second)
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
