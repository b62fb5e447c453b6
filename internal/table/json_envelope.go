package table

import (
	"slices"
	"strings"
)

// Unwrap reads JSON as a model's messages are read. If the rows have none of the wanted keys themselves, and have them
// under just one key, what is under that key goes by its own names. Call it after AddRules, and before Select.
func (r *Reader) Unwrap(wanted []string) {
	source, ok := r.source.(*cellSource)
	if !ok {
		return
	}
	rows, ok := source.rows.(*jsonRows)
	if !ok || slices.ContainsFunc(wanted, func(name string) bool { _, err := r.Find(name); return err == nil }) {
		return
	}
	isWanted, envelope := map[string]bool{}, ""
	for _, name := range wanted {
		isWanted[name] = true
	}
	for _, name := range rows.names {
		for i := range len(name) {
			if name[i] != '.' || !isWanted[name[i+1:]] {
				continue
			} else if envelope != "" && envelope != name[:i+1] {
				return
			}
			envelope = name[:i+1]
		}
	}
	if envelope != "" {
		rows.envelope, r.folded = envelope, nil
		rows.nameColumns(source.schema)
		_ = r.use(source, nil) // nameColumns keeps the names distinct
	}
}

// nameColumns takes the envelope off each name, unless another key has the short one.
func (j *jsonRows) nameColumns(schema []Column) {
	for i, name := range j.names {
		short := strings.TrimPrefix(name, j.envelope)
		if _, taken := j.index[short]; !taken {
			schema[i].Name = short
		}
	}
}
