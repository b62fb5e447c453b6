package table

import (
	"bytes"
	"io"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/table/message"
	"github.com/kernflow/kernflow/internal/table/scalar"
)

const flushBytes = 256 << 10

// textEncoder writes delimited text.
type textEncoder struct {
	delimiter byte
	to        io.Writer
	options   WriteOptions
	out       []byte
	cell      []byte
}

func (e *textEncoder) Write(b *codec.Batch) error {
	columns := b.Columns()
	plain := make([]bool, len(columns))
	for i, c := range columns {
		plain[i] = c.Kind() != codec.KindText && c.Kind() != codec.KindOther
	}
	if !e.options.OmitHeader {
		e.appendHeader(columns)
		e.options.OmitHeader = true
	}
	for row := range b.Rows() {
		start := len(e.out)
		for i := range columns {
			if plain[i] {
				e.out = columns[i].AppendText(e.out, row)
			} else {
				e.cell = columns[i].AppendText(e.cell[:0], row)
				e.appendText(e.cell, false)
			}
			e.out = append(e.out, e.delimiter)
		}
		e.endLine(start)
		if len(e.out) >= flushBytes {
			if err := e.flush(); err != nil {
				return err
			}
		}
	}
	return e.flush()
}

func (e *textEncoder) Close() error { return nil }

func (e *textEncoder) appendHeader(columns []codec.Column) {
	for _, c := range columns {
		// Readers tell the delimiter from the header, so none may be bare in it.
		e.appendText([]byte(c.Name()), strings.ContainsAny(c.Name(), ",\t"))
		e.out = append(e.out, e.delimiter)
	}
	e.endLine(0)
}

// endLine replaces the last delimiter of the line that begins at start.
func (e *textEncoder) endLine(start int) {
	e.out = e.out[:len(e.out)-1]
	if len(e.out) == start {
		e.out = append(e.out, `""`...) // most readers skip an empty line
	}
	e.out = append(e.out, '\n')
}

func (e *textEncoder) appendText(text []byte, quote bool) {
	// Bare, these would be read as padding or a comment.
	quote = quote || len(text) > 0 && (text[0] <= ' ' || text[0] == '#' || text[len(text)-1] <= ' ')
	for _, c := range text {
		// Many spreadsheets split at a semicolon or a tab too.
		if c <= ';' && (c == '"' || c == ';' || c == '\t' || isLineEnd(c) || c == e.delimiter) {
			quote = true
			break
		}
	}
	if quote {
		e.out = append(e.out, '"')
	}
	if !e.options.Verbatim && isFormula(text) {
		e.out = append(e.out, '\'')
	}
	if !quote {
		e.out = append(e.out, text...)
		return
	}
	for _, c := range text {
		e.out = append(e.out, c)
		if c == '"' {
			e.out = append(e.out, c)
		}
	}
	e.out = append(e.out, '"')
}

// isFormula reports whether a spreadsheet would run the text. It runs neither a
// signed number nor a lone sign.
func isFormula(text []byte) bool {
	if len(text) > 0 && text[0] <= ' ' {
		text = bytes.TrimSpace(text)
	}
	if len(text) < 2 {
		return false
	}
	switch text[0] {
	case '=', '@':
		return true
	case '+', '-':
		return scalar.Parse(text).Kind == scalar.Word
	}
	return false
}

func (e *textEncoder) flush() error {
	if len(e.out) == 0 {
		return nil
	}
	_, err := e.to.Write(e.out)
	e.out = e.out[:0]
	return err
}

// jsonEncoder writes JSON Lines.
type jsonEncoder struct {
	to  io.Writer
	out bytes.Buffer
}

func (e *jsonEncoder) Write(b *codec.Batch) error {
	objects := message.ObjectsOf(b.Columns())
	for row := range b.Rows() {
		e.out.Write(append(objects.Append(e.out.AvailableBuffer(), row), '\n'))
		if e.out.Len() >= flushBytes || row == b.Rows()-1 {
			if _, err := e.out.WriteTo(e.to); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *jsonEncoder) Close() error { return nil }
