package table

import (
	"bytes"
	"encoding/json"
	"io"
	"regexp"

	"github.com/kernflow/kernflow/codec"
)

// nestedType matches the Arrow types whose text is JSON already.
var nestedType = regexp.MustCompile(`^(\w*list\w*|struct|map)<`)

// jsonEncoder writes JSON Lines.
type jsonEncoder struct {
	to  io.Writer
	out bytes.Buffer
}

func (e *jsonEncoder) Write(b *codec.Batch) error {
	columns := b.Columns()
	keys, bare := make([][]byte, len(columns)), make([]bool, len(columns))
	for i, c := range columns {
		keys[i] = append(appendJSONString([]byte{','}, []byte(c.Name())), ':')
		bare[i] = c.Kind() == codec.KindFloat || c.Kind() == codec.KindInt || c.Kind() == codec.KindBool || nestedType.MatchString(c.Type())
	}
	keys[0][0] = '{'
	var cell []byte
	for row := range b.Rows() {
		line := e.out.AvailableBuffer()
		for i, c := range columns {
			line = append(line, keys[i]...)
			cell = c.AppendText(cell[:0], row)
			switch {
			case c.IsNull(row), bare[i] && string(cell) == "NaN":
				line = append(line, "null"...)
			case bare[i] && !bytes.Contains(cell[:min(len(cell), 4)], []byte("Inf")):
				line = append(line, cell...)
			default:
				line = appendJSONString(line, cell)
			}
		}
		e.out.Write(append(line, '}', '\n'))
		if e.out.Len() >= flushBytes || row == b.Rows()-1 {
			if _, err := e.out.WriteTo(e.to); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *jsonEncoder) Close() error { return nil }

func appendJSONString(dst, text []byte) []byte {
	quoted, _ := json.Marshal(string(text)) // a string cannot fail
	return append(dst, quoted...)
}
