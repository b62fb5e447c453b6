// Package python carries requests from a parent process, such as the Python package, over standard input and output.
//
// A message is a little-endian uint32 length, that many bytes of JSON, and then the blobs that the JSON lists.
// Both ends ship together, so the protocol is private.
package python

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Message is a request or its reply.
type Message struct {
	Args []string `json:"args,omitempty"`
	// Error is why a request failed. Invalid says that a setting is at fault.
	Error   string   `json:"error,omitempty"`
	Invalid bool     `json:"invalid,omitempty"`
	Notices []string `json:"notices,omitempty"`
	Summary any      `json:"summary,omitempty"`
	// Blobs are tables in Arrow, and model files.
	Blobs map[string][]byte `json:"-"`
}

type header struct {
	Message
	Sizes []blobSize `json:"blobs"`
}

type blobSize struct {
	Name string `json:"name"`
	Size uint64 `json:"size"`
}

func read(in io.Reader) (Message, error) {
	var size uint32
	var h header
	if err := binary.Read(in, binary.LittleEndian, &size); err != nil {
		return h.Message, err
	} else if err := json.NewDecoder(io.LimitReader(in, int64(size))).Decode(&h); err != nil {
		return h.Message, fmt.Errorf("this command is for kernflow's Python package, and its input is not from that: %w", err)
	}
	h.Blobs = map[string][]byte{}
	for _, blob := range h.Sizes {
		h.Blobs[blob.Name] = make([]byte, blob.Size)
		if _, err := io.ReadFull(in, h.Blobs[blob.Name]); err != nil {
			return h.Message, err
		}
	}
	return h.Message, nil
}

func write(out io.Writer, m Message) error {
	h, w := header{Message: m, Sizes: []blobSize{}}, bufio.NewWriter(out)
	for name, blob := range m.Blobs {
		h.Sizes = append(h.Sizes, blobSize{name, uint64(len(blob))})
	}
	text, err := json.Marshal(h)
	if err != nil {
		return err
	}
	_, _ = w.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(text))), text...)) // Flush has any error
	for _, blob := range h.Sizes {
		_, _ = w.Write(m.Blobs[blob.Name])
	}
	return w.Flush()
}

// Serve answers one request at a time. It returns as soon as the input ends, even during a request, so that no process outlives its parent.
func Serve(ctx context.Context, in io.Reader, out io.Writer, answer func(Message) Message) error {
	requests, ended := make(chan Message), make(chan error, 2)
	go func() {
		for {
			request, err := read(in)
			if err != nil {
				ended <- err
				return
			}
			requests <- request
		}
	}()
	go func() {
		for request := range requests {
			if err := write(out, answer(request)); err != nil {
				ended <- err
				return
			}
		}
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-ended:
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
}
