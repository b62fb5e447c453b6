// Package python is the front end behind the Python package, which runs it as a child process and talks to it through pipes.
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

// message is a request or its reply.
type message struct {
	// Do is fit, smooth, show, apply, push or ask.
	Do string `json:"do,omitempty"`
	// Method is that of a fit. Name is the model's name on a broker, or else the key under which this process keeps it.
	Method string `json:"method,omitempty"`
	Name   string `json:"name,omitempty"`
	// Settings are by their names on the command line. Where that takes a path, they name a blob.
	Settings map[string]any `json:"settings,omitempty"`
	// Error is why a request failed.
	Error   string   `json:"error,omitempty"`
	Notices []string `json:"notices,omitempty"`
	Summary any      `json:"summary,omitempty"`
	// Blobs are tables in Arrow, and model files.
	Blobs map[string][]byte `json:"-"`
}

type header struct {
	message
	Sizes []blobSize `json:"blobs"`
}

type blobSize struct {
	Name string `json:"name"`
	Size uint64 `json:"size"`
}

func read(in io.Reader) (message, error) {
	var size uint32
	var h header
	if err := binary.Read(in, binary.LittleEndian, &size); err != nil {
		return h.message, err
	}
	decoder := json.NewDecoder(io.LimitReader(in, int64(size)))
	decoder.UseNumber() // a code for a gap may have more digits than a float holds
	if err := decoder.Decode(&h); err != nil {
		return h.message, fmt.Errorf("this command is for kernflow's Python package, and its input is not from that: %w", err)
	}
	h.Blobs = map[string][]byte{}
	for _, blob := range h.Sizes {
		h.Blobs[blob.Name] = make([]byte, blob.Size)
		if _, err := io.ReadFull(in, h.Blobs[blob.Name]); err != nil {
			return h.message, err
		}
	}
	return h.message, nil
}

func write(out io.Writer, m message) error {
	h, w := header{message: m, Sizes: []blobSize{}}, bufio.NewWriter(out)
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
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	var s session
	requests, ended := make(chan message), make(chan error, 2)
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
			if err := write(out, s.answer(ctx, request)); err != nil {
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
