package file

import (
	"cmp"
	"context"
	"os"

	"github.com/kernflow/kernflow/internal/connector/remote"
)

// NewPublisher appends JSON objects to a file, one to a line. It opens the file each time, so that may be rotated, or shared.
func NewPublisher(path string) remote.Publisher { return publisher(path) }

type publisher string

func (publisher) Connect(context.Context) error { return nil }
func (publisher) Close()                        {}

func (p publisher) Publish(_ context.Context, objects []remote.Object) (confirmed int, err error) {
	file, err := os.OpenFile(string(p), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	var lines []byte
	last := []byte{'\n'}
	if _, _ = file.ReadAt(last, info.Size()-1); last[0] != '\n' { // a full disk cut a line short
		lines = append(lines, '\n')
	}
	for _, object := range objects {
		lines = append(append(lines, object.JSON...), '\n')
	}
	if _, err = file.Write(lines); info.Mode().IsRegular() {
		err = cmp.Or(err, file.Sync())
	}
	if err != nil {
		return 0, err
	}
	return len(objects), nil
}
