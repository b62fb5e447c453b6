package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kernflow/kernflow/internal/table/jsonrow"
)

// openJSONArray reads an array of objects whole, and goes on with it as JSON Lines.
func openJSONArray(s *scanner, o Options) (source, error) {
	in := s.in
	s.lookAhead(context.Background(), nil, maxUnpackedBytes+1)
	if s.end == nil {
		return nil, fmt.Errorf("%s is a JSON array of over %d MiB; save it as JSON Lines, for example with jq -c '.[]'", in.name, maxUnpackedBytes>>20)
	} else if !errors.Is(s.end, io.EOF) {
		return nil, s.end
	}
	items, _, err := jsonrow.Split(s.unread())
	if err != nil {
		return nil, fmt.Errorf("%s starts as a JSON array, and is not one whole array; check that it was not cut short", in.name)
	}
	var lines []byte
	oneLine := strings.NewReplacer("\n", "", "\r", "")
	for item := range items {
		if item[0] != '{' {
			return nil, fmt.Errorf("%s is a JSON array that holds %s; a table is an array of objects, one for each row", in.name, excerpt(item))
		}
		lines = append(append(lines, oneLine.Replace(item)...), '\n')
	}
	if lines == nil {
		return nil, fmt.Errorf("%s is an empty JSON array; it needs at least one row", in.name)
	}
	return openConverted(in, lines, o, openJSONLines)
}
