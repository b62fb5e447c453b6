package mqtt

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestWildcardsAreWholeLevels(t *testing.T) {
	for filter, valid := range map[string]bool{"a/+/b": true, "a/#": true, "#": true, "a/#/b": false, "a+": false, "a/b#": false} {
		if err := checkFilter(filter); (err == nil) != valid {
			t.Errorf("%s: %v", filter, err)
		}
	}
}

func TestFiltersMatchAsRegularExpressionsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	path := func(levels ...string) string {
		all := make([]string, 1+random.IntN(4))
		for i := range all {
			all[i] = levels[random.IntN(len(levels))]
		}
		return strings.Join(all, "/")
	}
	for range 3000 {
		topic, filter := path("a", "b", ""), path("a", "b", "", "+", "#")
		if checkFilter(filter) != nil {
			continue
		}
		want := regexp.MustCompile("^" + strings.NewReplacer("/#", "(/.*)?", "#", ".*", "+", "[^/]*").Replace(filter) + "$").MatchString(topic)
		if matches(filter, topic) != want || matches("$share/g/"+filter, topic) != want || slices.Contains(covering(topic), filter) != want {
			t.Errorf("whether %q matches %q should be %v", filter, topic, want)
		}
	}
}
