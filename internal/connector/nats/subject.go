package nats

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// covers reports whether wide matches every subject that narrow does.
func covers(wide, narrow string) bool {
	for {
		w, wideRest, wideGoesOn := strings.Cut(wide, ".")
		n, narrowRest, narrowGoesOn := strings.Cut(narrow, ".")
		if w == ">" {
			return true
		} else if n == ">" || w != "*" && w != n || wideGoesOn != narrowGoesOn {
			return false
		} else if !wideGoesOn {
			return true
		}
		wide, narrow = wideRest, narrowRest
	}
}

func anyCovers(patterns []string, subject string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool { return covers(p, subject) })
}

// intersect returns the pattern of the subjects that match both, or "" if there are none.
func intersect(first, second string) string {
	a, b := strings.Split(first, "."), strings.Split(second, ".")
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == ">":
			return strings.Join(append(a[:i], b[i:]...), ".")
		case b[i] == ">":
			return strings.Join(a, ".")
		case a[i] == "*":
			a[i] = b[i]
		case b[i] != "*" && a[i] != b[i]:
			return ""
		}
	}
	if len(a) != len(b) {
		return ""
	}
	return strings.Join(a, ".")
}

// isSystem reports whether a subject is of NATS itself, and matches the topic only by a leading wildcard.
func isSystem(subject, topic string) bool {
	return strings.IndexAny(topic, "*>") == 0 && (strings.HasPrefix(subject, "$") || strings.HasPrefix(subject, "_INBOX."))
}

// capturedBy returns the parts of a topic that a stream captures.
func capturedBy(stream jetstream.StreamConfig, topic string) (parts []string) {
	for _, subject := range stream.Subjects {
		if part := intersect(subject, topic); part != "" && !isSystem(part, topic) {
			parts = append(parts, part)
		}
	}
	return parts
}

// storedAs returns the subjects under which a stream keeps what was published to a topic. None covers another.
func storedAs(stream jetstream.StreamConfig, topic string) (filters []string, err error) {
	t := stream.SubjectTransform
	if t == nil || t.Destination == "" {
		return []string{topic}, nil
	} else if !slices.ContainsFunc(stream.Subjects, func(s string) bool { return !covers(topic, s) }) {
		return []string{">"}, nil
	}
	from := t.Source
	if from == "" {
		from = ">"
	}
	add := func(filter string) {
		if !anyCovers(filters, filter) {
			filters = append(slices.DeleteFunc(filters, func(f string) bool { return covers(filter, f) }), filter)
		}
	}
	renamed, _ := transform(from, t.Destination, from)
	for _, part := range capturedBy(stream, topic) {
		// Messages from before the transform was added also have their own subject.
		if !covers(from, part) || intersect(part, renamed) == "" {
			add(part)
		}
		if part = intersect(part, from); part == "" {
			continue
		}
		filter, exact := transform(from, t.Destination, part)
		if !exact && slices.ContainsFunc(stream.Subjects, func(s string) bool { s = intersect(s, from); return s != "" && !covers(topic, s) }) {
			return nil, fmt.Errorf("the stream %s stores %s as %s, which does not tell this subject's messages from others; subscribe to %[2]s", stream.Name, from, t.Destination)
		}
		add(filter)
	}
	return filters, nil
}

// wildcardToken is a token of a transform's destination that copies one wildcard of the source.
var wildcardToken = regexp.MustCompile(`(?i)^(?:\$(\d+)|\{\{\s*wildcard\s*\(\s*(\d+)\s*\)\s*\}\})$`)

// transform returns a pattern for what a stream's subject transform makes of a pattern that from covers.
// exact says that no other subject of from ends up there.
func transform(from, to, pattern string) (result string, exact bool) {
	tokens := strings.Split(pattern, ".")
	var stars, out []string
	rest := ">"
	for i, token := range strings.Split(from, ".") {
		switch token {
		case "*":
			stars = append(stars, tokens[i])
		case ">":
			rest = strings.Join(tokens[i:], ".")
		}
	}
	uncopied := append(slices.Clone(stars), rest)
	for token := range strings.SplitSeq(to, ".") {
		if m := wildcardToken.FindStringSubmatch(token); m != nil {
			if n, _ := strconv.Atoi(m[1] + m[2]); n >= 1 && n <= len(stars) {
				token, uncopied[n-1] = stars[n-1], "*"
			}
		} else if token == ">" {
			token, uncopied[len(stars)] = rest, ">"
		} else if function := strings.ToLower(token); strings.HasPrefix(token, "{{") {
			if strings.Contains(function, "split") || strings.Contains(function, "slice") {
				out = append(out, ">") // it makes any number of tokens
				break
			}
			token = "*"
		}
		out = append(out, token)
	}
	return strings.Join(out, "."), !slices.ContainsFunc(uncopied, func(token string) bool { return token != "*" && token != ">" })
}
