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
	"runtime"
	"slices"
	"time"

	"github.com/kernflow/kernflow/internal/compute/memory"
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
	// Forget has the keys of models that will not be asked for again.
	Forget []string `json:"forget,omitempty"`
	// Rows counts those of a fit's matrix. Wanted, if set, names the results that are to come back as a matrix.
	Rows   int      `json:"rows,omitempty"`
	Wanted []string `json:"wanted,omitempty"`
	// TakesMatrix says that the model can answer one.
	TakesMatrix bool `json:"takes_matrix,omitempty"`
	// Error is why a request failed.
	Error   string   `json:"error,omitempty"`
	Notices []string `json:"notices,omitempty"`
	Summary any      `json:"summary,omitempty"`
	// Blobs are tables in Arrow, matrices and model files.
	Blobs map[string][]byte `json:"-"`
	// Model is a reply's blob of that name, in pieces.
	Model [][]byte `json:"-"`
}

type header struct {
	message
	Sizes []blobSize `json:"blobs"`
}

type blobSize struct {
	Name string `json:"name"`
	Size uint64 `json:"size"`
}

func (s *session) read(in io.Reader) (message, error) {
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
		h.Blobs[blob.Name] = s.blobFor(blob.Name, int(blob.Size))
		if _, err := io.ReadFull(in, h.Blobs[blob.Name]); err != nil {
			return h.message, err
		}
	}
	return h.message, nil
}

// buffer is the size from which a blob is not worth copying.
const buffer = 64 << 10

// write may leave m's blobs in the pipe by reference.
func write(out io.Writer, m message) error {
	h, pieces := header{message: m, Sizes: []blobSize{}}, [][]byte{}
	add := func(name string, blob ...[]byte) {
		size := 0
		for _, piece := range blob {
			size += len(piece)
		}
		h.Sizes, pieces = append(h.Sizes, blobSize{name, uint64(size)}), append(pieces, blob...)
	}
	for name, blob := range m.Blobs {
		add(name, blob)
	}
	if m.Model != nil {
		add("model", m.Model...)
	}
	text, err := json.Marshal(h)
	if err != nil {
		return err
	}
	pending := append(binary.LittleEndian.AppendUint32(nil, uint32(len(text))), text...)
	for _, piece := range pieces {
		if len(piece) < buffer {
			pending = append(pending, piece...)
		} else if _, err := out.Write(pending); err != nil {
			return err
		} else {
			pending = slices.Clip(lend(out, piece))
		}
	}
	if len(pending) > 0 {
		_, err = out.Write(pending)
	}
	return err
}

// Serve answers one request at a time. It returns soon after the input ends, even during a request, so that no process outlives its parent.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	memory.PrepareHeap()
	ended := make(chan error, 2)
	go func() { ended <- serve(ctx, bufio.NewReaderSize(in, buffer), out, ended) }()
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

// serve reads, answers and writes on one goroutine, as handing over would take longer than a small request.
// Only during a long one does another watch for the end of the input.
func serve(ctx context.Context, in *bufio.Reader, out io.Writer, ended chan<- error) error {
	const long = 200 * time.Millisecond
	var s session
	watched := make(chan struct{}, 1)
	watch := func() {
		if _, err := in.Peek(1); err != nil {
			ended <- err
		}
		watched <- struct{}{}
	}
	var reply message
	for {
		request, err := s.read(in)
		runtime.KeepAlive(reply) // only the next request shows that it has left the pipe
		if err != nil {
			return err
		}
		timer := time.AfterFunc(long, watch)
		reply = s.answer(ctx, request)
		watching := !timer.Stop()
		if err := write(out, reply); err != nil {
			return err
		} else if watching {
			<-watched
		}
	}
}
