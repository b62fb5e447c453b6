//go:build !linux

package python

import "io"

func lend(_ io.Writer, blob []byte) []byte { return blob }
