package table

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/gjson"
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
	text := string(s.unread())
	if !json.Valid([]byte(pythonNumbers.Replace(text))) {
		return nil, fmt.Errorf("%s starts as a JSON array, and is not one whole array; check that it was not cut short", in.name)
	}
	var lines []byte
	oneLine := strings.NewReplacer("\n", "", "\r", "")
	for _, item := range gjson.Parse(text).ForEach {
		if !item.IsObject() {
			return nil, fmt.Errorf("%s is a JSON array that holds %s; a table is an array of objects, one for each row", in.name, excerpt(item.Raw))
		}
		lines = append(append(lines, oneLine.Replace(item.Raw)...), '\n')
	}
	if lines == nil {
		return nil, fmt.Errorf("%s is an empty JSON array; it needs at least one row", in.name)
	}
	return openConverted(in, lines, o, openJSONLines)
}
