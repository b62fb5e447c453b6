package table

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/kernflow/kernflow/codec"
)

var (
	jsonObjectStart = regexp.MustCompile(`^(?:\s*(?:#|//|` + "```" + `).*[\r\n])*\s*\{\s*(?:["}]|$)`)
	jsonArrayStart  = regexp.MustCompile(`^\s*\[\s*(?:[{\[]|$)`)
	// pythonNumbers makes a line valid for checking, if its only fault is Python's NaN and Infinity.
	pythonNumbers = strings.NewReplacer("NaN", "0", "Infinity", "0")
)

// spareKeys bounds the columns that the fullest object lacks, as every row pays for each of them.
const spareKeys = 1000

// keySets bounds the wait for two objects with the same keys.
const keySets = 10

// jsonRows reads JSON Lines: an object a line, whose keys name the columns.
type jsonRows struct {
	*scanner
	index map[string]int
	names []string
	// settled says that a new key is an error.
	settled bool
	fullest int

	values []gjson.Result
	texts  [][]byte
}

func (j *jsonRows) current() [][]byte { return j.texts }

// ahead returns the rows after the current one, as far as they have arrived.
func (j *jsonRows) ahead() cellRows {
	rest := *j
	rest.scanner, rest.values, rest.texts = j.preview(j.dialect), slices.Clone(j.values), slices.Clone(j.texts)
	return &rest
}

func isJSONObject(line []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(line), []byte{'{'}) && (json.Valid(line) || json.Valid([]byte(pythonNumbers.Replace(string(line)))))
}

func (j *jsonRows) scan(ctx context.Context, timeout <-chan time.Time) error {
	err := j.record(ctx, timeout)
	if err != nil && !isBadRow(err) {
		return err
	}
	j.row++
	clear(j.values)
	clear(j.texts)
	if err != nil {
		return err
	}
	known := len(j.names)
	if err := j.readObject(); err != nil {
		// A bad row brings no columns.
		for _, name := range j.names[known:] {
			delete(j.index, name)
		}
		j.names, j.values, j.texts = j.names[:known], j.values[:known], j.texts[:known]
		return badRow{err}
	}
	return nil
}

// readObject reads the current line. After a fault in one key, the others' values are still there.
func (j *jsonRows) readObject() (fault error) {
	line := string(j.cells[0])
	if len(j.cells) > 1 || !utf8.ValidString(line) {
		return fmt.Errorf("%s is not UTF-8 text; save the file as UTF-8", j.place())
	} else if !isJSONObject(j.cells[0]) {
		return fmt.Errorf("%s: %s is not one whole JSON object; JSON Lines has one on each line, and nothing else", j.place(), excerpt(line))
	}
	keys := 0
	for key, value := range gjson.Parse(line).ForEach {
		i, known := j.index[key.Str]
		switch keys++; {
		case known && !j.values[i].Exists():
		case fault != nil:
			continue
		case known:
			fault = fmt.Errorf("%s has the key %s twice; keep one", j.place(), excerpt(key.Str))
			continue
		case j.settled:
			fault = fmt.Errorf("%s has the key %s, which the first rows lack; give it in the first row too, as null if need be", j.place(), excerpt(key.Str))
			continue
		case len(j.names) >= min(maxColumns, spareKeys+10*max(j.fullest, keys)):
			return fmt.Errorf("%s brings the keys to more than %d; the objects must share their keys", j.place(), len(j.names))
		default:
			i, j.names = len(j.names), append(j.names, strings.Clone(key.Str))
			j.index[j.names[i]], j.values, j.texts = i, append(j.values, value), append(j.texts, nil)
		}
		if j.values[i] = value; value.Type == gjson.String {
			j.texts[i] = []byte(value.Str)
		} else if value.Type != gjson.Null {
			j.texts[i] = j.cells[0][value.Index:][:len(value.Raw)]
		}
	}
	j.fullest = max(j.fullest, keys)
	return fault
}

// untilKeysRepeat shows visit a feed's objects until two have the same keys. Unlike
// the rows that come in time, these are the same when the feed is started again.
func (j *jsonRows) untilKeysRepeat(visit func()) error {
	start, seen := j.mark(), map[string]bool{}
	j.keep = true
	defer func() {
		j.rewind(start)
		j.keep = false
	}()
	for len(seen) < keySets && (len(seen) == 0 || j.used-start.used < judgedBytes) {
		if err := j.scan(context.Background(), nil); errors.Is(err, io.EOF) {
			break
		} else if isBadRow(err) {
			continue
		} else if err != nil {
			return err
		}
		visit()
		var keys []byte
		for i, value := range j.values {
			if value.Exists() {
				keys = binary.AppendUvarint(keys, uint64(i))
			}
		}
		if seen[string(keys)] && keys != nil {
			break
		}
		seen[string(keys)] = true
	}
	return nil
}

// jsonTypes counts a column's values that are not null, by the kinds that can hold them.
type jsonTypes struct{ values, strings, bools, ints, floats int }

func (t *jsonTypes) add(value gjson.Result, text []byte) {
	if text == nil {
		return
	}
	switch t.values++; {
	case value.Type == gjson.String:
		t.strings++
	case value.IsBool():
		t.bools++
	case value.Type == gjson.Number:
		if !bytes.ContainsAny(text, ".eE") && holds(codec.KindInt, text) {
			t.ints++
		}
		if holds(codec.KindFloat, text) {
			t.floats++
		}
	}
}

// kind prefers floats on a pipe, where a fraction may still come.
func (t jsonTypes) kind(whole bool) codec.Kind {
	switch {
	case t.values == 0:
	case t.bools == t.values:
		return codec.KindBool
	case t.ints == t.values && (whole || t.floats < t.values):
		return codec.KindInt
	case t.floats == t.values:
		return codec.KindFloat
	}
	return codec.KindText
}

// survey learns the keys and their types: from all of a file, or from the first rows of a pipe.
func (j *jsonRows) survey(respell respelling) (tallies []tally, types []jsonTypes, whole bool, err error) {
	visit := func() {
		tallies, types = append(tallies, make([]tally, len(j.names)-len(tallies))...), append(types, make([]jsonTypes, len(j.names)-len(types))...)
		for i, text := range j.texts {
			tallies[i].add(respell.apply(text))
			types[i].add(j.values[i], text)
		}
	}
	first := j.scanner
	defer func() { j.scanner, j.settled = first, true }()
	if !j.in.regular && j.marking {
		err = j.untilKeysRepeat(visit)
		return tallies, types, false, err
	} else if !j.in.regular {
		whole, err = eachFirstRow(first, j, expiring(), visit)
		return tallies, types, whole, err
	}
	second, err := j.in.again()
	if err != nil {
		return nil, nil, false, err
	}
	j.scanner = first.again(second)
	for {
		if err := j.scan(context.Background(), nil); errors.Is(err, io.EOF) {
			return tallies, types, true, nil
		} else if err == nil {
			visit()
		} else if !j.marking || !isBadRow(err) {
			return nil, nil, false, err
		}
	}
}

func openJSONLines(s *scanner, o Options) (source, error) {
	s.literal, s.marking = true, o.MarkBadRows
	rows := &jsonRows{scanner: s, index: map[string]int{}}
	tallies, types, whole, err := rows.survey(o.respelling())
	if err != nil {
		return nil, err
	} else if len(rows.names) == 0 {
		return nil, fmt.Errorf("%s has no object with a key; each row needs its columns' names", s.in.name)
	}
	t := &cellSource{in: s.in, rows: rows, marker: o.marker}
	if s.marking && !s.in.regular {
		t.votes = &votes{scanner: s, tallies: make([]tally, len(rows.names)), fixedMark: true, ahead: rows.ahead}
	}
	var quoted []string
	for i, name := range rows.names {
		t.schema, t.kinds = append(t.schema, Column{Name: name}), append(t.kinds, types[i].kind(whole))
		// The file says that these are text, as ids often are.
		if types[i].strings == types[i].values && tallies[i].numbers > 0 {
			if tallies[i].numeric() && !strings.EqualFold(name, "id") {
				quoted = append(quoted, name)
			}
			tallies[i] = tally{cells: 1}
		}
	}
	t.cells = judge(t.schema, tallies, whole, false, o)
	t.cells.decimals = decimals{mark: o.Decimal, presumed: true}
	noticeNames(o.Notice, numbersAsText, quoted)
	return t, nil
}
