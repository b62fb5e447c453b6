package reorder

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/flow/internal/wire"
	"github.com/kernflow/kernflow/internal/base/durable"
)

// A part's file has a line of JSON with its headers, and then its payload.
const fileSuffix = ".result"

// spillAbove lets a sink fall some batches behind without paying two syncs for each.
const spillAbove = 16 << 20

// Open returns a Buffer that keeps results on disk, so that the broker can drop them and make
// room for the one that is missing. It locks dir. Without one, it uses a temporary folder.
func Open(dir string) (b *Buffer, err error) {
	b = &Buffer{spills: true, dir: dir}
	if dir != "" {
		b.unlock, err = durable.LockDir(dir, "sink")
	}
	return b, err
}

// Close frees the folder, or deletes it if it is a temporary one.
func (b *Buffer) Close() {
	if b.unlock != nil {
		b.unlock()
	} else if b.dir != "" {
		_ = os.RemoveAll(b.dir)
	}
}

func (b *Buffer) path(seq uint64) string {
	return filepath.Join(b.dir, wire.FormatUint(seq)+fileSuffix)
}

// Load takes up the files that a checkpoint counts on: those read up to the result
// cursor, of queries after written. The next Sweep deletes the rest.
func (b *Buffer) Load(cursor, written uint64) error {
	if b.unlock == nil {
		return nil
	}
	files, err := os.ReadDir(b.dir)
	if err != nil {
		return err
	}
	var seqs []uint64
	for _, file := range files {
		name, _, ours := strings.Cut(file.Name(), fileSuffix)
		if seq, err := strconv.ParseUint(name, 10, 64); ours && err == nil && seq <= cursor {
			seqs = append(seqs, seq)
		} else if ours {
			b.obsolete = append(b.obsolete, filepath.Join(b.dir, file.Name()))
		}
	}
	slices.Sort(seqs)
	for _, seq := range seqs {
		e, _, err := b.readFile(seq)
		if err != nil {
			return err
		}
		if e.Query <= written {
			b.obsolete = append(b.obsolete, b.path(seq))
		} else {
			b.insert(&Part{Envelope: e, Seq: seq, onDisk: true})
		}
	}
	return nil
}

func (b *Buffer) readFile(seq uint64) (wire.Envelope, []byte, error) {
	data, err := os.ReadFile(b.path(seq))
	if err != nil {
		return wire.Envelope{}, nil, err
	}
	line, payload, _ := bytes.Cut(data, []byte("\n"))
	var header nats.Header
	_ = json.Unmarshal(line, &header) // a line that does not parse fails below
	e, err := wire.ReadEnvelope(header)
	if err != nil {
		return e, nil, fmt.Errorf("%s is damaged: %w", b.path(seq), err)
	}
	return e, slices.Clone(payload), nil // Arrow buffers must be aligned
}

func (b *Buffer) spill(p *Part) (err error) {
	if b.dir == "" {
		if b.dir, err = os.MkdirTemp("", "kernflow-spool-"); err != nil {
			return err
		}
	}
	line, err := json.Marshal(p.Header())
	if err != nil {
		return err
	}
	content := io.MultiReader(bytes.NewReader(append(line, '\n')), bytes.NewReader(p.data))
	if err := durable.WriteFile(b.path(p.Seq), content); err != nil {
		return err
	}
	b.inMemory -= len(p.data)
	p.data, p.onDisk = nil, true
	return nil
}

// Persist moves everything to disk.
func (b *Buffer) Persist() error {
	for _, parts := range b.queries {
		for _, p := range parts {
			if !p.onDisk {
				if err := b.spill(p); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Sweep deletes the files of dropped queries. Call it once no checkpoint counts on them.
func (b *Buffer) Sweep() error {
	for _, path := range b.obsolete {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	b.obsolete = nil
	return nil
}
