package table

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func zipped(t testing.TB, content string) string {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := io.WriteString(w, content)
	must(t, err)
	must(t, w.Close())
	return out.String()
}

func open(t testing.TB, path string, o Options) *Reader {
	t.Helper()
	r, err := Open(path, o)
	must(t, err)
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

// stdinPipe makes standard input a pipe, and returns the end to write to.
func stdinPipe(t *testing.T) *os.File {
	t.Helper()
	r, w, err := os.Pipe()
	must(t, err)
	saved := os.Stdin
	os.Stdin = r
	t.Cleanup(func() {
		os.Stdin = saved
		_ = w.Close() // the test may have closed it
		must(t, r.Close())
	})
	return w
}

func batchOf(t testing.TB, columns ...codec.Column) *codec.Batch {
	t.Helper()
	b, err := codec.NewBatch(columns...)
	must(t, err)
	return b
}

func written(t testing.TB, f Format, o WriteOptions, batches ...*codec.Batch) string {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out, f, o)
	for _, b := range batches {
		must(t, w.Write(b))
	}
	must(t, w.Close())
	return out.String()
}

// selectJudged selects every column as it was judged, and returns the names,
// with # after the numeric ones.
func selectJudged(r *Reader) string {
	var fields []Field
	var names []string
	for i, c := range r.Columns() {
		fields = append(fields, Field{Column: i, Name: c.Name, Number: c.Numeric})
		if c.Numeric {
			c.Name += "#"
		}
		names = append(names, c.Name)
	}
	r.Select(fields)
	return strings.Join(names, "|")
}

// show writes each row as " a|b", with ~ for null.
func show(b *codec.Batch) string {
	var out []byte
	columns := b.Columns()
	for row := range b.Rows() {
		separator := byte(' ')
		for _, c := range columns {
			if out = c.AppendText(append(out, separator), row); c.IsNull(row) {
				out = append(out, '~')
			}
			separator = '|'
		}
	}
	return string(out)
}

func showRest(t testing.TB, r *Reader, maxRows int) (string, error) {
	var out strings.Builder
	for {
		b, err := r.Next(t.Context(), maxRows)
		if errors.Is(err, io.EOF) {
			return out.String(), nil
		} else if err != nil {
			return out.String(), err
		}
		if b.Rows() < 1 || b.Rows() > maxRows {
			t.Fatalf("a batch has %d rows, want 1 to %d", b.Rows(), maxRows)
		}
		out.WriteString(show(b))
	}
}

func showFile(t testing.TB, path string, o Options) (string, error) {
	r, err := Open(path, o)
	if err != nil {
		return "", err
	}
	defer func() { must(t, r.Close()) }()
	names := selectJudged(r)
	rows, err := showRest(t, r, 7)
	return names + rows, err
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(setting.WithFlags(err), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %.300q, want %.300q", got, want)
	}
}
