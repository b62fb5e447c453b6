package growing

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/connector/file"
	"github.com/kernflow/kernflow/internal/table"
)

// bookmark is saved with each batch of a followed file. It finds the file again after a rotation, and says how it was read.
type bookmark struct {
	fingerprint
	// Header is the file's own, or if it is Borrowed, that of an earlier file.
	Header   table.Header `json:"header"`
	Borrowed bool         `json:"borrowed,omitempty"`
	// Skip is how many first rows had been sent without following.
	Skip int64 `json:"skip,omitempty"`
}

func pathName(path string) string { return fmt.Sprintf("path-%.16x", sha256.Sum256([]byte(path))) }

// wasFollowed reports whether an earlier ingest followed the very file that has the path now.
func (s Sender) wasFollowed(ctx context.Context) (bool, error) {
	path, err := filepath.Abs(s.Input.Path)
	if err != nil {
		return false, err
	}
	sent, err := s.Ledger.Sent(ctx, pathName(path))
	var mark bookmark
	if err != nil || json.Unmarshal([]byte(sent.Bookmark), &mark) != nil {
		return false, err
	}
	file, err := openLog(path)
	if err != nil {
		return false, err
	}
	defer file.close()
	return file.matches(mark.fingerprint), nil
}

// Follow sends a growing file, and each file that takes its place, until ctx ends or a row cannot be sent.
// Without a name, the source goes by the file's path.
func (s Sender) Follow(ctx context.Context, name string) error {
	path, err := filepath.Abs(s.Input.Path)
	if err != nil {
		return err
	}
	if name == "" {
		name = pathName(path)
	}
	sent, err := s.Ledger.Sent(ctx, name)
	if err != nil {
		return err
	}
	var mark bookmark
	var file *logFile
	// A source that sent rows without following has no bookmark, and the rows' digests tell which of them the file has.
	var relation flow.Relation
	if json.Unmarshal([]byte(sent.Bookmark), &mark) == nil {
		if file, relation = findLog(path, mark.fingerprint), flow.SameInput; file == nil {
			relation = flow.NextInput
			s.To.Log.Warn("the file that was being followed is gone, with any rows that it gained since; going on with the one in its place", "file", path)
		}
	}
	for ; ; file, relation = nil, flow.NextInput {
		if file == nil {
			if file, err = awaitNextLog(ctx, path, mark, s.To); err != nil {
				return err
			}
			_, borrowed := mark.Header.Judge(file.judged())
			mark = bookmark{Header: mark.Header, Borrowed: borrowed}
			if relation != 0 || sent.Rows == 0 {
				mark.Skip, err = s.sentBefore(ctx, file)
			}
		}
		lines := newTail(ctx, path, file, mark.Header)
		lines.catchUp = s.catchUp
		if err == nil {
			err = s.followOne(ctx, name, lines, relation, &mark)
		}
		if lines.close(); err != nil || s.catchUp {
			return err
		}
		mark.fingerprint = lines.fingerprint()
	}
}

// sentBefore returns how many first rows of a file went by [Sender.SendNew].
func (s Sender) sentBefore(ctx context.Context, file *logFile) (int64, error) {
	content := io.NewSectionReader(file, file.start, file.info.Size()-file.start)
	_, earlier, err := s.findVersions(ctx, content)
	if err != nil {
		return 0, err
	}
	return s.settle(ctx, content, earlier)
}

// followOne sends one file as a pipe, until it is rotated and has no more. It sets the bookmark's header.
func (s Sender) followOne(ctx context.Context, name string, lines *tail, relation flow.Relation, mark *bookmark) error {
	o := &s.Input.Options
	if o.From = lines; mark.Borrowed {
		o.From, o.SkipLines, o.Header = io.MultiReader(strings.NewReader(mark.Header.Line()), lines), nil, "yes"
	}
	r, err := s.Input.Open(ctx, s.To)
	if err != nil {
		return err
	}
	part := file.NewSource(r, connector.Origin{Name: name}, mark.Skip, s.To)
	defer part.Close()
	if !mark.Borrowed {
		mark.Header = r.Header()
		lines.setHeader(mark.Header)
	}
	err = s.Send(ctx, part, flow.ProducerConfig{Relation: relation, Bookmark: func() string {
		mark.fingerprint = lines.fingerprint()
		text, _ := json.Marshal(mark) // it has only numbers and text
		return string(text)
	}})
	if err == nil {
		mark.Header = r.Header() // it may have come again in another order, which a next file without one would keep
	}
	return err
}
