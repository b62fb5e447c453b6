package alarm

import (
	"encoding/json"
	"maps"
	"strconv"
)

// Changes returns the units that differ from an earlier Watch's, each as a part of a checkpoint. One that has gone is nil.
func (w Watch) Changes(since Watch) (parts map[string][]byte, err error) {
	parts = map[string][]byte{}
	for key, u := range w.Units {
		if u != since.Units[key] { // Follow copies those that it changes
			if parts[key], err = json.Marshal(u); err != nil {
				return nil, err
			}
		}
	}
	for key := range since.Units {
		if w.Units[key] == nil {
			parts[key] = nil
		}
	}
	return parts, nil
}

// FromParts returns a Watch of the units that Changes gave. Its count of Episodes is 0.
func FromParts(parts map[string][]byte) (Watch, error) {
	w := Watch{Units: make(map[string]*unit, len(parts))}
	for key, part := range parts {
		w.Units[key] = &unit{}
		if err := json.Unmarshal(part, w.Units[key]); err != nil {
			return Watch{}, err
		}
	}
	return w, nil
}

// Only returns the Watch without the groups that are not to be kept, and the episodes that they had open.
func (w Watch) Only(keep func(group string) bool) (_ Watch, ended []Episode) {
	for _, e := range w.Open() {
		if !keep(e.Group) {
			ended = append(ended, e)
		}
	}
	w.Units = maps.Clone(w.Units)
	maps.DeleteFunc(w.Units, func(key string, _ *unit) bool {
		group, _ := strconv.Unquote(key) // Follow quoted it
		return !keep(group)
	})
	return w, ended
}
