package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Secrets are the values of the variables that a file has named. It is safe for concurrent use.
type Secrets struct {
	mu sync.Mutex
	// names has ${NAME} for each way in which a message may write a value. replacer is made of it when needed.
	names    map[string]string
	replacer *strings.Replacer
}

// shortestSecret keeps a value such as 1 from garbling every number in the log.
const shortestSecret = 4

var (
	variable     = regexp.MustCompile(`\$?\$\{[^}]*\}?`)
	variableName = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)\}$`)
)

// expand works on one value, so a variable cannot add keys.
func (s *Secrets) expand(text string) (_ string, err error) {
	return variable.ReplaceAllStringFunc(text, func(written string) string {
		if strings.HasPrefix(written, "$$") {
			return written[1:]
		}
		name := variableName.FindStringSubmatch(written)
		if name == nil {
			err = errors.New("a variable is written ${NAME}, and those two signs themselves as $${")
			return ""
		}
		value := os.Getenv(name[1])
		if value == "" {
			err = fmt.Errorf("the environment variable %s is not set", name[1])
		}
		s.add(value, written)
		return value
	}), err
}

func (s *Secrets) add(value, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(value) < shortestSecret || s.names[value] != "" {
		return
	} else if s.names == nil {
		s.names = map[string]string{}
	}
	quoted := strconv.Quote(value)
	s.names[value], s.names[quoted[1:len(quoted)-1]], s.replacer = name, name, nil
}

// Hide puts ${NAME} back for each value in a text.
func (s *Secrets) Hide(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.replacer == nil {
		var pairs []string
		// The longest comes first, as one value may start with another.
		for _, value := range slices.SortedFunc(maps.Keys(s.names), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
			pairs = append(pairs, value, s.names[value])
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	return s.replacer.Replace(text)
}
