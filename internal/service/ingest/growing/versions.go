package growing

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/internal/base/interrupt"
)

// noteNames returns names for the first 0, 1, 2, 4, 8 and 16 lines, as far as there are any.
// A version is noted under its last name, which every longer version has too.
func noteNames(content *io.SectionReader) (names []string) {
	digest, lines := sha256.New(), bufio.NewReader(io.NewSectionReader(content, 0, min(content.Size(), 1<<20)))
	for count := 0; count <= 16; count++ {
		if count&(count-1) == 0 {
			names = append(names, fmt.Sprintf("start-%x", digest.Sum(nil)[:16]))
		}
		line, err := lines.ReadBytes('\n')
		if err != nil {
			break
		}
		digest.Write(line)
	}
	return names
}

// findVersions names the content, and returns the longest version that it starts with and that the model has rows of, if any.
func (s Sender) findVersions(ctx context.Context, content *io.SectionReader) (now, earlier version, err error) {
	var noted []version
	for _, name := range noteNames(content) {
		notes, err := s.Ledger.Notes(ctx, name)
		if err != nil {
			return now, earlier, err
		}
		for _, note := range notes {
			if v := (version{}); json.Unmarshal([]byte(note), &v) == nil && v.Size <= content.Size() {
				noted = append(noted, v)
			}
		}
	}
	// One is the content itself, in case its note is forgotten.
	noted = append([]version{{Size: content.Size(), Skip: -1}}, noted...)
	slices.SortStableFunc(noted, func(a, b version) int { return cmp.Compare(a.Size, b.Size) })
	found, err := interrupt.Call(ctx, func() (found []version, err error) {
		digest, at := sha256.New(), int64(0)
		for _, v := range noted {
			if _, err := io.Copy(digest, io.NewSectionReader(content, at, v.Size-at)); err != nil {
				return nil, err
			}
			if at = v.Size; v.Skip < 0 || v.Name == nameOf(digest) {
				found = append(found, version{Name: nameOf(digest), Size: v.Size, Skip: max(v.Skip, 0)})
			}
		}
		return found, nil
	})
	if err != nil {
		return now, earlier, err
	}
	now = version{Name: found[len(found)-1].Name, Size: content.Size()}
	if earlier, err = s.lastSent(ctx, found); err == nil && earlier.Name == "" {
		if found, err = s.findUnnoted(ctx, content); err == nil {
			earlier, err = s.lastSent(ctx, found)
		}
	}
	return now, earlier, err
}

func (s Sender) lastSent(ctx context.Context, versions []version) (version, error) {
	for _, v := range slices.Backward(versions) {
		var err error
		if v.sent, err = s.Ledger.Sent(ctx, v.Name); err != nil {
			return version{}, err
		} else if v.sent.Discarded {
			if v.Name != versions[len(versions)-1].Name || len(v.Name) == unnotedLength {
				s.To.Log.Warn("a push has discarded the samples that were sent of this file, so they are sent again; if the new model was fitted on them, they count twice")
			}
			break
		} else if v.sent.Rows > 0 || v.sent.Done {
			return v, nil
		}
	}
	return version{}, nil
}

// findUnnoted finds the versions that earlier releases sent, of which the broker knows the digest and the rows but not the size.
// It tries each line's end, and each byte of the lines in which a version may have been cut short.
func (s Sender) findUnnoted(ctx context.Context, content *io.SectionReader) ([]version, error) {
	const mostRead, linesAboveRows = 1000, 8
	names, err := s.Ledger.Sources(ctx)
	if err != nil {
		return nil, err
	}
	unnoted, mayBeCut := map[string]bool{}, map[uint64]bool{}
	for _, name := range names {
		if len(name) != unnotedLength || !strings.HasPrefix(name, "file-") {
			continue
		}
		if unnoted[name] = true; len(unnoted) <= mostRead {
			sent, err := s.Ledger.Sent(ctx, name)
			if err != nil {
				return nil, err
			}
			for line := range uint64(linesAboveRows) {
				mayBeCut[sent.Rows+line] = true
			}
		}
	}
	if len(unnoted) == 0 {
		return nil, nil
	} else if s.rewritten != nil {
		name, err := s.Input.Digest(ctx)
		return []version{{Name: name, Size: content.Size()}}, err
	}
	return interrupt.Call(ctx, func() (found []version, err error) {
		digest, size, lines := sha256.New(), int64(0), bufio.NewReaderSize(io.NewSectionReader(content, 0, content.Size()), 1<<16)
		for count := uint64(1); !errors.Is(err, io.EOF); count++ {
			var line []byte
			if line, err = lines.ReadBytes('\n'); err != nil && !errors.Is(err, io.EOF) {
				return nil, err
			}
			step := max(len(line), 1)
			if mayBeCut[count] && len(line) < 1<<16 {
				step = 1
			}
			for piece := range slices.Chunk(line, step) {
				digest.Write(piece)
				size += int64(len(piece))
				if name := nameOf(digest)[:unnotedLength]; unnoted[name] {
					found = append(found, version{Name: name, Size: size})
				}
			}
		}
		return found, nil
	})
}
