// Package growing sends each row of a file once, however the file grows or is rotated.
package growing

import (
	"context"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"math"
	"os"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/connector/file"
	"github.com/kernflow/kernflow/internal/table/input"
)

// Sender sends a file to a standing feed in parts, so that each row goes once however the file grows.
type Sender struct {
	Input  input.Source
	Ledger flow.Ledger
	// Send publishes a part to its end. Of the config, only Relation and Bookmark are set.
	Send func(context.Context, connector.Source, flow.ProducerConfig) error
	To   feedback.Reporter
	// SkipsQuietly gives no notice of the rows that were sent before.
	SkipsQuietly bool

	// rewritten is the file, if its versions go by the lines of [Sender.listRows] and not by its own bytes.
	rewritten *io.SectionReader
	// catchUp makes following end where the file does.
	catchUp bool
}

// version is a file as one ingest found it. It is a source of its own, of the rows that no shorter version has.
type version struct {
	// Name has the digest of the Size bytes.
	Name string `json:"name"`
	Size int64  `json:"size"`
	// Skip is how many first rows belong to shorter versions.
	Skip int64 `json:"skip,omitempty"`
	sent flow.Sent
}

// A version that has no note, as those of earlier releases, has a shorter name.
const nameLength, unnotedLength = len("file-") + 40, len("file-") + 32

func nameOf(digest hash.Hash) string { return fmt.Sprintf("file-%x", digest.Sum(nil))[:nameLength] }

// SendNew sends the rows of a regular file that no earlier ingest sent. It returns how many it left out.
func (s Sender) SendNew(ctx context.Context) (skipped int64, err error) {
	file, err := os.Open(s.Input.Path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	content := io.NewSectionReader(file, 0, info.Size()) // a logger may add more meanwhile
	if isRewritten(content) {
		s.rewritten = content
		var remove func()
		if content, remove, err = s.listRows(ctx); err != nil {
			return 0, err
		}
		defer remove()
	} else if followed, err := s.wasFollowed(ctx); err != nil {
		return 0, err
	} else if followed {
		s.catchUp = true
		return 0, s.Follow(ctx, "")
	}
	now, earlier, err := s.findVersions(ctx, content)
	if err != nil {
		return 0, err
	}
	if earlier.Size == now.Size && earlier.Name != "" {
		if now = earlier; now.sent.Done {
			skipped = now.Skip + int64(now.sent.Rows)
			s.noticeSkipped(skipped)
			return skipped, nil
		}
		return now.Skip, s.sendVersion(ctx, content, now)
	}
	if now.Skip, err = s.settle(ctx, content, earlier); err != nil {
		return 0, err
	}
	note, _ := json.Marshal(now) // it has only numbers and text
	names := noteNames(content)
	if err := s.Ledger.AddNote(ctx, names[len(names)-1], string(note)); err != nil {
		return 0, err
	}
	return now.Skip, s.sendVersion(ctx, content, now)
}

func (s Sender) noticeSkipped(rows int64) {
	if rows > 0 && !s.SkipsQuietly {
		s.To.Noticef("skipping the first %s, which an earlier ingest sent; to send them again, use another {job} or {source}", words.Plural(rows, "row"))
	}
}

func (s Sender) sendVersion(ctx context.Context, content io.ReaderAt, v version) error {
	s.Input.Options.From = io.NewSectionReader(content, 0, v.Size)
	if s.rewritten != nil {
		s.Input.Options.From, s.Input.Options.MaxRows = io.NewSectionReader(s.rewritten, 0, s.rewritten.Size()), new(listedRows(v.Size))
	}
	r, err := s.Input.Open(ctx, s.To)
	if err != nil {
		return err
	}
	part := file.NewSource(r, connector.Origin{Name: v.Name, Immutable: true}, v.Skip, s.To)
	defer part.Close()
	return s.Send(ctx, part, flow.ProducerConfig{})
}

// settle finishes an earlier version whose ingest was cut off, and returns how many first rows of the content are then sent.
// A last line that has grown since is not among them.
func (s Sender) settle(ctx context.Context, content *io.SectionReader, v version) (rows int64, err error) {
	if v.Name == "" {
		return 0, nil
	}
	whole := wholeLines(content, v.Size)
	if rows, err = s.countRows(ctx, content, whole); err != nil {
		return 0, err
	}
	if !v.sent.Done {
		if v.Skip+int64(v.sent.Rows) <= rows {
			v.Size = whole
		}
		if err := s.sendVersion(ctx, content, v); err != nil {
			return 0, err
		}
	}
	s.noticeSkipped(rows)
	return rows, nil
}

func (s Sender) countRows(ctx context.Context, content io.ReaderAt, size int64) (int64, error) {
	if s.rewritten != nil {
		return listedRows(size), nil
	}
	s.Input.Options.From, s.Input.Options.MarkBadRows = io.NewSectionReader(content, 0, size), true
	s.Input.Options.SkipUnits = s.Input.Options.SkipUnits || s.Input.Options.StopAtBadRows
	r, err := s.Input.Open(ctx, feedback.Discard)
	if err != nil {
		return 0, ctx.Err() // the whole lines were no table yet
	}
	defer r.Close()
	return file.Discard(ctx, r, math.MaxInt64)
}

// wholeLines returns how many of the first size bytes belong to lines that have not grown since.
func wholeLines(content *io.SectionReader, size int64) int64 {
	var b [2]byte
	if _, _ = content.ReadAt(b[:], 0); size == content.Size() {
		return size
	}
	utf16 := string(b[:]) == "\xff\xfe" || string(b[:]) == "\xfe\xff"
	for at := size; at >= 0; at-- {
		if _, _ = content.ReadAt(b[:1], at); b[0] == '\n' || b[0] == '\r' {
			end := min(at+1, size)
			if utf16 {
				end += end % 2
			}
			return end
		}
	}
	return 0
}
