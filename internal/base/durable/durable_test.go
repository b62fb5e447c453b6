package durable

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func existingFile(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out")
	check(t, os.WriteFile(path, []byte("old"), 0o600))
	return path
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Fatalf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func wantAlone(t *testing.T, path string) {
	t.Helper()
	all, err := filepath.Glob(filepath.Join(filepath.Dir(path), "*"))
	if err != nil || !slices.Equal(all, []string{path}) {
		t.Fatalf("the folder holds %v (%v), want only %s", all, err, path)
	}
}

func TestContentAppearsOnlyAtCommit(t *testing.T) {
	path := existingFile(t)
	f, err := Create(path)
	check(t, err)
	_, err = f.WriteString("new")
	check(t, err)
	wantContent(t, path, "old")
	check(t, f.Commit())
	f.Discard()
	wantContent(t, path, "new")
	wantAlone(t, path)
}

func TestFailedWriteKeepsTheOldFile(t *testing.T) {
	path, broken := existingFile(t), errors.New("input failed")
	if err := WriteFile(path, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Fatalf("got %v", err)
	}
	wantContent(t, path, "old")
	wantAlone(t, path)
}

func TestErrorNamesTheFinalPath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent", "out")
	err := WriteFile(path, strings.NewReader("new"))
	if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), ".partial") {
		t.Fatalf("got %v", err)
	}
}

func TestReplacingKeepsLinkAndPermissions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix links and permissions")
	}
	path, link := existingFile(t), filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(path, link))
	check(t, WriteFile(link, strings.NewReader("new")))
	wantContent(t, path, "new")
	_, err := os.Readlink(link)
	check(t, err)
	info, err := os.Stat(path)
	check(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the mode became %v", info.Mode())
	}
}

func TestLockHasOneHolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "store")
	unlock, err := LockDir(dir, "broker")
	check(t, err)
	if _, err := LockDir(dir, "broker"); err == nil || !strings.Contains(err.Error(), "another broker is using "+dir) {
		t.Fatalf("the second lock gave %v", err)
	}
	unlock()
	unlock, err = LockDir(dir, "broker")
	check(t, err)
	unlock()
}
