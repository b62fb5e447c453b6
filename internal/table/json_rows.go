package table

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/table/jsonrow"
	"github.com/kernflow/kernflow/internal/table/scalar"
)

var (
	jsonObjectStart = regexp.MustCompile(`^(?:\s*(?:#|//|` + "```" + `).*[\r\n])*\s*\{\s*(?:["}]|$)`)
	// jsonArrayStart also matches Telegraf's batch, which is an array under one key.
	jsonArrayStart = regexp.MustCompile(`^\s*(?:\[\s*(?:[{\[]|$)|\{\s*"metrics"\s*:\s*\[\s*\{\s*"fields"\s*:\s*\{)`)
)

// maxExtraKeys limits the columns beyond those of the largest object, as each costs memory in every row.
const maxExtraKeys = 1000

// maxKeySets limits how many different sets of keys untilKeysRepeat reads.
const maxKeySets = 10

// jsonRows reads JSON Lines: an object a line, whose keys name the columns.
type jsonRows struct {
	*scanner
	index map[string]int
	names []string
	// envelope is the start of the names that Unwrap shortens.
	envelope string
	// keysFixed says that a new key is an error.
	keysFixed bool
	maxKeys   int

	// The current row: each column's type and text. A key that the row lacks is jsonrow.Absent.
	types []jsonrow.Type
	texts [][]byte
	// members and buffer are memory that each row reuses.
	members []jsonrow.Member
	buffer  []byte
}

func (j *jsonRows) current() [][]byte { return j.texts }

// ahead returns the rows after the current one, as far as they have arrived.
func (j *jsonRows) ahead() cellRows {
	rest := *j
	rest.scanner, rest.types, rest.texts = j.preview(j.dialect), slices.Clone(j.types), slices.Clone(j.texts)
	rest.members, rest.buffer = nil, nil
	return &rest
}

func (j *jsonRows) scan(ctx context.Context, timeout <-chan time.Time) error {
	err := j.record(ctx, timeout)
	if err != nil && !isBadRow(err) {
		return err
	}
	j.row++
	clear(j.types)
	clear(j.texts)
	if err != nil {
		return err
	}
	known := len(j.names)
	if err := j.readObject(); err != nil {
		// A bad row adds no columns.
		for _, name := range j.names[known:] {
			delete(j.index, name)
		}
		j.names, j.types, j.texts = j.names[:known], j.types[:known], j.texts[:known]
		return badRow{err}
	}
	return nil
}

// readObject parses the current line. After an error in one key, it still reads the others.
func (j *jsonRows) readObject() (rowErr error) {
	line := string(j.cells[0])
	if len(j.cells) > 1 || !utf8.ValidString(line) {
		return fmt.Errorf("%s "+notUTF8, j.place())
	} else if !jsonrow.IsObject(j.cells[0]) {
		return fmt.Errorf("%s: %s is not one whole JSON object; JSON Lines has one on each line, and nothing else", j.place(), excerpt(line))
	}
	keys := 0
	members, err := jsonrow.AppendMembers(j.members[:0], line)
	if err != nil {
		return fmt.Errorf("%s %w", j.place(), err)
	}
	j.members, j.buffer = members, slices.Grow(j.buffer[:0], len(line))
	for at := range members {
		member := &members[at]
		// Rows mostly have their keys in the columns' order, which saves a look-up.
		i, known := at, at < len(j.names) && j.names[at] == member.Key
		if !known {
			i, known = j.index[member.Key]
		}
		keys++
		switch {
		case known && j.types[i] == jsonrow.Absent:
		case rowErr != nil:
			continue
		case known:
			rowErr = fmt.Errorf("%s has the key %s twice; keep one", j.place(), excerpt(member.Key))
			continue
		case j.keysFixed:
			rowErr = fmt.Errorf("%s has the key %s, which the first rows lack; give it in the first row too, as null if need be", j.place(), excerpt(member.Key))
			continue
		case len(j.names) >= min(maxColumns, maxExtraKeys+10*max(j.maxKeys, keys)):
			return fmt.Errorf("%s brings the keys to more than %d; the objects must share their keys", j.place(), len(j.names))
		default:
			i = len(j.names)
			j.names = append(j.names, strings.Clone(member.Key))
			j.index[j.names[i]] = i
			j.types = append(j.types, jsonrow.Absent)
			j.texts = append(j.texts, nil)
		}
		if j.types[i] = member.Type; !member.IsNull() {
			j.buffer = append(j.buffer, member.Text...)
			j.texts[i] = j.buffer[len(j.buffer)-len(member.Text):]
		}
	}
	j.maxKeys = max(j.maxKeys, keys)
	return rowErr
}

// untilKeysRepeat calls visit for each object until two have the same keys, then rewinds.
// Unlike a time limit, this picks the same rows when a pipe is replayed.
func (j *jsonRows) untilKeysRepeat(visit func()) error {
	start, seen, repeated := j.hold(), map[string]bool{}, false
	defer j.restore(start)
	more := func() bool {
		return !repeated && len(seen) < maxKeySets && (len(seen) == 0 || j.used-start.used < inferenceBytes)
	}
	_, err := j.scanWhile(j, nil, more, func() {
		visit()
		var keys []byte
		for i, typ := range j.types {
			if typ != jsonrow.Absent {
				keys = binary.AppendUvarint(keys, uint64(i))
			}
		}
		repeated = seen[string(keys)] && keys != nil
		seen[string(keys)] = true
	})
	return err
}

// jsonTypes counts a column's values that are not null, by the kinds that can hold them.
type jsonTypes struct{ values, strings, bools, ints, floats int }

func (t *jsonTypes) add(typ jsonrow.Type, text []byte) {
	if text == nil {
		return
	}
	t.values++
	switch typ {
	case jsonrow.String:
		t.strings++
	case jsonrow.Bool:
		t.bools++
	case jsonrow.Number:
		if !bytes.ContainsAny(text, ".eE") && fitsKind(codec.KindInt, text) {
			t.ints++
		}
		if fitsKind(codec.KindFloat, text) {
			t.floats++
		}
	}
}

// kind prefers floats on a pipe, where a fraction may still come.
func (t jsonTypes) kind(sawAll bool) codec.Kind {
	switch {
	case t.values == 0:
	case t.bools == t.values:
		return codec.KindBool
	case t.ints == t.values && (sawAll || t.floats < t.values):
		return codec.KindInt
	case t.floats == t.values:
		return codec.KindFloat
	}
	return codec.KindText
}

// inferKeys learns the keys and their types: from all of a file, or from the first rows of a pipe.
func (j *jsonRows) inferKeys(rules scalar.Rules) (stats []columnStats, types []jsonTypes, sawAll bool, err error) {
	visit := func() {
		stats = append(stats, make([]columnStats, len(j.names)-len(stats))...)
		types = append(types, make([]jsonTypes, len(j.names)-len(types))...)
		for i, text := range j.texts {
			stats[i].add(rules.Rewrite(text))
			types[i].add(j.types[i], text)
		}
	}
	first := j.scanner
	defer func() { j.scanner, j.keysFixed = first, true }()
	switch {
	case j.in.regular:
		if j.scanner, err = first.again(); err == nil {
			sawAll, err = j.scanWhile(j, nil, func() bool { return true }, visit)
		}
	case j.marking:
		err = j.untilKeysRepeat(visit)
	default:
		sawAll, err = eachFirstRow(first, j, lingerDeadline(), visit)
	}
	return stats, types, sawAll, err
}

func openJSONLines(s *scanner, o Options) (source, error) {
	s.literal, s.marking = true, o.MarkBadRows
	t, rows := &cellSource{in: s.in, badRowLog: o.badRowLog}, &jsonRows{scanner: s, index: map[string]int{}}
	t.rows, t.inferTypes = rows, func(o Options) error { return inferJSONTypes(t, rows, o) }
	return t, t.infer(o)
}

func inferJSONTypes(t *cellSource, rows *jsonRows, o Options) error {
	s := rows.scanner
	rows.keysFixed, t.schema, t.kinds = false, nil, nil
	stats, types, sawAll, err := rows.inferKeys(o.Rules())
	if err != nil {
		return err
	} else if len(rows.names) == 0 {
		return fmt.Errorf("%s has no object with a key; each row needs its columns' names", s.in.name)
	}
	if s.marking && !s.in.regular {
		t.votes = &votes{scanner: s, stats: make([]columnStats, len(rows.names)), fixedMark: true, ahead: rows.ahead}
	}
	for i, name := range rows.names {
		// Quoted numbers such as "007" are ids.
		quoted := types[i].strings == types[i].values && stats[i].padded > 0 && stats[i].numeric()
		if quoted {
			stats[i] = columnStats{cells: 1}
		}
		t.schema = append(t.schema, Column{Name: name, Quoted: quoted})
		t.kinds = append(t.kinds, types[i].kind(sawAll))
	}
	rows.nameColumns(t.schema)
	t.cells = inferColumns(t.schema, stats, sawAll, false, o, rows.eachRowAgain)
	t.cells.decimals = decimals{mark: o.Decimal, assumePoint: true}
	return nil
}

// eachRowAgain reads a regular file once more until visit returns false. It ignores errors, which the main reader will report.
func (j *jsonRows) eachRowAgain(visit func(cells [][]byte) (more bool)) (sawAll bool) {
	if !j.in.regular {
		return false
	}
	s, err := j.again()
	if err != nil {
		return false
	}
	rows, more := &jsonRows{scanner: s, index: j.index, names: j.names, keysFixed: true, types: slices.Clone(j.types), texts: slices.Clone(j.texts)}, true
	sawAll, _ = s.scanWhile(rows, nil, func() bool { return more }, func() { more = visit(rows.texts) })
	return sawAll
}
