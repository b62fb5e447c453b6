package mqtt

import (
	"errors"
	"strings"

	"github.com/kernflow/kernflow/internal/connector/remote"
)

func checkFilter(filter string) error {
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		if strings.ContainsAny(level, "+#") && level != "+" && (level != "#" || i < len(levels)-1) {
			return remote.Permanent(errors.New("a wildcard must be a whole level of the topic, and # the last"))
		}
	}
	return nil
}

// unshared returns a filter without the prefix of a shared subscription.
func unshared(filter string) string {
	if rest, shared := strings.CutPrefix(filter, "$share/"); shared {
		_, rest, _ = strings.Cut(rest, "/")
		return rest
	}
	return strings.TrimPrefix(filter, "$queue/")
}

func matches(filter, topic string) bool {
	more := true
	for want := range strings.SplitSeq(unshared(filter), "/") {
		if want == "#" || !more {
			return want == "#"
		}
		var level string
		if level, topic, more = strings.Cut(topic, "/"); want != "+" && want != level {
			return false
		}
	}
	return !more
}

// The filters of a topic double with each level, so those with a + or # further down than this are left out.
const (
	maxPlusLevel = 8
	maxHashLevel = 16
)

// covering lists the filters that match all that a topic or filter does. It may list one twice.
func covering(topic string) (all []string) {
	prefixes := []string{""}
	for depth, level := range strings.Split(topic, "/") {
		var longer []string
		for _, prefix := range prefixes {
			if depth < maxHashLevel {
				all = append(all, prefix+"#")
			}
			if longer = append(longer, prefix+level+"/"); depth < maxPlusLevel && level != "+" {
				longer = append(longer, prefix+"+/")
			}
		}
		if prefixes = longer; level == "#" {
			return all
		}
	}
	for _, prefix := range prefixes {
		all = append(all, strings.TrimSuffix(prefix, "/"), prefix+"#")
	}
	return all
}
