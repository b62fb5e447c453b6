// Package input reads users' tables as a model's samples and queries.
package input

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/durable"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/interrupt"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/table"
)

// Source is a table and the way to read it. The Path "-" is standard input.
type Source struct {
	Path    string
	Options table.Options
}

// Name is what messages call the table.
func (s Source) Name() string {
	if s.Options.Name != "" {
		return s.Options.Name
	} else if s.Path == "-" {
		return "standard input"
	}
	return s.Path
}

// Under returns the source as it is read under a model's rules.
func (s Source) Under(rules column.Rules) Source {
	s.Options.Missing, s.Options.NotMissing = slices.Concat(s.Options.Missing, rules.Missing), slices.Concat(s.Options.NotMissing, rules.NotMissing)
	s.Options.Columns = column.Rules{Columns: s.Options.Columns}.With(rules).Columns
	return s
}

// notations returns the units, decimal marks and orders of dates in which some columns have been read.
func notations(r *table.Reader, names []string) column.Rules {
	rules := column.Rules{Columns: map[string]column.Rule{}}
	for _, name := range names {
		if !has(r, name) {
			continue
		} else if rule := r.Decided(name); rule.Unit+rule.Decimal+rule.Dates != "" {
			rules.Columns[name] = rule
		}
	}
	return rules
}

// IsFile reports whether the source is a regular file, and so can be read again.
func (s Source) IsFile() bool {
	info, err := os.Stat(s.Path)
	return s.Options.Content != nil || s.Path != "-" && err == nil && info.Mode().IsRegular()
}

// Open reads the start of the table.
func (s Source) Open(ctx context.Context, to feedback.Reporter) (*table.Reader, error) {
	if words.IsURL(s.Path) {
		return nil, setting.Invalidf("%s is a URL, and not a file; only ingest takes one, of mqtt://, mqtts:// or nats://", words.WithoutSecrets(s.Path))
	}
	s.Options.Notice = to.Notice
	s.Options.Warn = func(text string) { to.Log.Warn(words.Printable(text)) }
	return interrupt.Call(ctx, func() (*table.Reader, error) { return table.Open(s.Path, s.Options) })
}

// Digest names a file by its content.
func (s Source) Digest(ctx context.Context) (string, error) {
	return interrupt.Call(ctx, func() (string, error) {
		file, err := os.Open(s.Path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		digest := sha256.New()
		_, err = io.Copy(digest, file)
		return fmt.Sprintf("file-%x", digest.Sum(nil)[:16]), err
	})
}

// Rereadable copies a pipe to a temporary file, which remove deletes. It returns any other source as it is.
func (s Source) Rereadable(ctx context.Context) (_ Source, remove func(), err error) {
	if _, err := os.Stat(s.Path); s.IsFile() || errors.Is(err, os.ErrNotExist) && s.Path != "-" {
		return s, func() {}, nil //nolint:nilerr // Open reports a missing file
	}
	dir, err := os.MkdirTemp("", "kernflow-")
	if err != nil {
		return s, nil, err
	}
	remove = func() { _ = os.RemoveAll(dir) }
	copied := s
	copied.Path, copied.Options.Name = filepath.Join(dir, filepath.Base(s.Name())), s.Name()
	if _, err = interrupt.Call(ctx, func() (struct{}, error) { return struct{}{}, s.copyTo(copied.Path) }); err != nil {
		remove()
	}
	return copied, remove, err
}

func (s Source) copyTo(path string) error {
	if s.Path == "-" {
		return durable.WriteFile(path, os.Stdin)
	}
	from, err := os.Open(s.Path)
	if err != nil {
		return err
	}
	defer from.Close()
	return durable.WriteFile(path, from)
}

// EachBatch passes all rows to take, at most maxRows at a time. A table without rows gives one empty batch, which has the columns.
func EachBatch(ctx context.Context, r *table.Reader, maxRows int, take func(*codec.Batch) error) error {
	for first := true; ; first = false {
		batch, err := r.Next(ctx, maxRows)
		switch {
		case errors.Is(err, io.EOF) && first:
			return take(r.Empty())
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return ReadError{err}
		}
		if err := take(batch); err != nil {
			return err
		}
	}
}

// ReadError is an error that names its file already.
type ReadError struct{ error }

func (r ReadError) Unwrap() error { return r.error }

// EstimateRows returns about how many rows a table has, given those read so far, or 0 if its size is unknown.
func EstimateRows(r *table.Reader, rows int64) int64 {
	if known := r.KnownRows(); known > 0 {
		return known
	} else if read, size := r.Progress(); read > 0 {
		return int64(float64(rows+int64(r.Buffered())) * float64(size) / float64(read))
	}
	return 0
}
