package python

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// lend gives a pipe as much of a blob as it will take by reference, which spares a copy, and returns the rest.
// The blob must stay as it is, and not be collected, until it has been read.
func lend(out io.Writer, blob []byte) []byte {
	pipe, ok := out.(*os.File)
	for ok && len(blob) > 0 {
		part := unix.Iovec{Base: &blob[0]}
		part.SetLen(len(blob))
		n, err := unix.Vmsplice(int(pipe.Fd()), []unix.Iovec{part}, 0)
		if err != nil || n == 0 {
			break
		}
		blob = blob[n:]
	}
	return blob
}
