package broker

import (
	"errors"
	"os"
	"path/filepath"
)

const (
	// fullBytes is too little for a batch.
	fullBytes = 1 << 20
	// restartBytes is enough to be worth a restart.
	restartBytes = 8 << 20
)

// isWritable tries a write, because free space says nothing of quotas, permissions or a read-only mount.
func isWritable(dir string) bool {
	if freeBytes(dir) < restartBytes {
		return false
	}
	file, err := os.Create(filepath.Join(dir, ".probe"))
	if err != nil {
		return false
	}
	_, err = file.Write(make([]byte, fullBytes))
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(file.Name())) == nil
}
