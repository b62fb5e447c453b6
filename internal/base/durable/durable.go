// Package durable writes files that are whole or absent, also after a power cut.
package durable

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

// File takes its final name only when it is committed.
type File struct {
	*os.File
	// path is empty for a device or a pipe, which is written in place.
	path string
}

// Create starts a file that will replace path, or what path links to.
func Create(path string) (*File, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	mode := fs.FileMode(0o666)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		return &File{File: file}, cannotWrite(path, err)
	} else if err == nil {
		mode = info.Mode().Perm()
	}
	hidden := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"."+rand.Text()[:8]+".partial")
	file, err := os.OpenFile(hidden, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	return &File{File: file, path: path}, cannotWrite(path, err)
}

// cannotWrite names the final path rather than the hidden one.
func cannotWrite(path string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

// Commit syncs the file and gives it its name.
func (f *File) Commit() error {
	if f.path == "" {
		return f.Close()
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return cannotWrite(f.path, err)
	}
	if err := os.Rename(f.Name(), f.path); err != nil {
		return cannotWrite(f.path, err)
	}
	return SyncDir(filepath.Dir(f.path))
}

// Discard deletes the file, unless it was committed.
func (f *File) Discard() {
	_ = f.Close()
	if f.path != "" {
		_ = os.Remove(f.Name())
	}
}

// WriteFile replaces path with content.
func WriteFile(path string, content io.Reader) error {
	f, err := Create(path)
	if err != nil {
		return err
	}
	defer f.Discard()
	if _, err := io.Copy(f, content); err != nil {
		return cannotWrite(path, err)
	}
	return f.Commit()
}

// SyncDir makes the names in a folder durable. Windows has no such call.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// ErrLocked matches LockDir's error for a folder that is in use.
var ErrLocked = errors.New("the folder is in use")

type lockedError string

func (e lockedError) Error() string { return string(e) }
func (lockedError) Unwrap() error   { return ErrLocked }

// LockDir creates a folder if need be, and keeps other processes of the given kind out of it.
func LockDir(dir, kind string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, cannotWrite(dir, err)
	}
	lock := flock.New(filepath.Join(dir, "lock"), flock.SetPermissions(0o666))
	if locked, err := lock.TryLock(); err != nil {
		return nil, cannotWrite(dir, err)
	} else if !locked {
		return nil, lockedError(fmt.Sprintf("another %s is using %s; stop it, or choose another folder", kind, dir))
	}
	return func() { _ = lock.Unlock() }, nil
}
