package flow

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/internal/base/durable"
)

const (
	// spoolMemory lets a sink fall some batches behind without paying two syncs for each.
	spoolMemory = 16 << 20
	spoolSuffix = ".result"
)

// spool holds results that must wait for an earlier query. They go to disk, so
// that the broker can drop them and make room for the one that is missing.
// A file is a line of JSON with the headers, and then the payload.
type spool struct {
	dir string
	// unlock is nil if dir is a temporary folder.
	unlock   func()
	queries  map[uint64][]*resultPart
	inMemory int
	// obsolete files are deleted after the next checkpoint.
	obsolete []string
}

type resultPart struct {
	envelope
	seq    uint64
	data   []byte
	onDisk bool
}

func openSpool(dir string) (s *spool, err error) {
	s = &spool{dir: dir, queries: map[uint64][]*resultPart{}}
	if dir != "" {
		s.unlock, err = durable.LockDir(dir, "sink")
	}
	return s, err
}

func (s *spool) close() {
	if s.unlock != nil {
		s.unlock()
	} else if s.dir != "" {
		_ = os.RemoveAll(s.dir)
	}
}

func (s *spool) path(seq uint64) string { return filepath.Join(s.dir, formatUint(seq)+spoolSuffix) }

// load takes up the files that a checkpoint counts on, and deletes the rest.
func (s *spool) load(cursor, written uint64) error {
	if s.unlock == nil {
		return nil
	}
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	var seqs []uint64
	for _, file := range files {
		name, _, ours := strings.Cut(file.Name(), spoolSuffix)
		if seq, err := strconv.ParseUint(name, 10, 64); ours && err == nil && seq <= cursor {
			seqs = append(seqs, seq)
		} else if ours {
			s.obsolete = append(s.obsolete, filepath.Join(s.dir, file.Name()))
		}
	}
	slices.Sort(seqs)
	for _, seq := range seqs {
		e, _, err := s.readFile(seq)
		if err != nil {
			return err
		}
		if e.Query <= written {
			s.obsolete = append(s.obsolete, s.path(seq))
		} else {
			s.queries[e.Query] = append(s.queries[e.Query], &resultPart{envelope: e, seq: seq, onDisk: true})
		}
	}
	return nil
}

func (s *spool) readFile(seq uint64) (envelope, []byte, error) {
	data, err := os.ReadFile(s.path(seq))
	if err != nil {
		return envelope{}, nil, err
	}
	line, payload, _ := bytes.Cut(data, []byte("\n"))
	var header nats.Header
	_ = json.Unmarshal(line, &header) // readEnvelope refuses what is left
	e, err := readEnvelope(header)
	if err != nil {
		return e, nil, fmt.Errorf("%s is damaged: %w", s.path(seq), err)
	}
	return e, slices.Clone(payload), nil // Arrow buffers must be aligned
}

func (s *spool) add(e envelope, seq uint64, data []byte) error {
	p := &resultPart{envelope: e, seq: seq, data: data}
	s.queries[e.Query], s.inMemory = append(s.queries[e.Query], p), s.inMemory+len(data)
	if s.inMemory > spoolMemory {
		return s.spill(p)
	}
	return nil
}

func (s *spool) spill(p *resultPart) (err error) {
	if s.dir == "" {
		if s.dir, err = os.MkdirTemp("", "kernflow-spool-"); err != nil {
			return err
		}
	}
	line, err := json.Marshal(p.header())
	if err != nil {
		return err
	}
	content := io.MultiReader(bytes.NewReader(append(line, '\n')), bytes.NewReader(p.data))
	if err := durable.WriteFile(s.path(p.seq), content); err != nil {
		return err
	}
	s.inMemory -= len(p.data)
	p.data, p.onDisk = nil, true
	return nil
}

// persist moves everything to disk.
func (s *spool) persist() error {
	for _, parts := range s.queries {
		for _, p := range parts {
			if !p.onDisk {
				if err := s.spill(p); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *spool) empty() bool { return len(s.queries) == 0 }

func (s *spool) queriesThrough(floor uint64) []uint64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.queries)), func(query uint64) bool { return query > floor })
}

// completeParts returns the parts of the attempt that was complete first, or nil. A
// later attempt may have met a log that was already trimmed.
func (s *spool) completeParts(query uint64) []*resultPart {
	return completeAttempt(s.queries[query], func(p *resultPart) envelope { return p.envelope })
}

// completeAttempt returns the first attempt that has all its parts among some, or nil.
func completeAttempt[Part any](all []Part, envelopeOf func(Part) envelope) []Part {
	attempts := map[string][]Part{}
	for _, part := range all {
		if e := envelopeOf(part); e.part == uint64(len(attempts[e.attempt]))+1 {
			attempts[e.attempt] = append(attempts[e.attempt], part)
			if e.part == e.parts {
				return attempts[e.attempt]
			}
		}
	}
	return nil
}

func (s *spool) payload(p *resultPart) ([]byte, error) {
	if !p.onDisk {
		return p.data, nil
	}
	_, data, err := s.readFile(p.seq)
	return data, err
}

func (s *spool) drop(query uint64) {
	for _, p := range s.queries[query] {
		s.inMemory -= len(p.data)
		if p.onDisk {
			s.obsolete = append(s.obsolete, s.path(p.seq))
		}
	}
	delete(s.queries, query)
}

func (s *spool) sweep() error {
	for _, path := range s.obsolete {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	s.obsolete = nil
	return nil
}
