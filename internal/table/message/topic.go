package message

import (
	"slices"
	"strings"
)

// levelsOf cuts an MQTT topic or a NATS subject.
func levelsOf(topic string) (levels []string, separator string) {
	if separator = "."; strings.Contains(topic, "/") {
		separator = "/"
	}
	return strings.Split(topic, separator), separator
}

// placeByTopic returns the longest end of a topic that is a tag of the model, or else its last level.
// The levels before that name the row's group, unless it has one.
func (r *Reader) placeByTopic(row *Row, topic string) (tag string) {
	levels, separator := levelsOf(topic)
	at := 0
	for at < len(levels)-1 && !r.isWanted[strings.Join(levels[at:], separator)] {
		at++
	}
	if r.By != "" && at > 0 && !row.has(r.By) {
		r.setGroup(row, levels[:at])
	}
	return strings.Join(levels[at:], separator)
}

// setGroup takes the last level that is one of the model's groups, or else the last of all.
func (r *Reader) setGroup(row *Row, levels []string) {
	group := levels[len(levels)-1]
	for _, level := range slices.Backward(levels) {
		if r.isGroup[level] {
			group = level
			break
		}
	}
	row.set(r.By, stringValue(group))
}
