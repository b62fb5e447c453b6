package nats

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	ct "github.com/kernflow/kernflow/internal/connector/connectortest"
)

func TestPatternsAgreeWithTheServer(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	pattern := func(choices string) string {
		tokens := make([]string, 1+rng.IntN(3))
		for i := range tokens {
			tokens[i] = string(choices[rng.IntN(len(choices))])
		}
		if len(choices) > 2 && rng.IntN(3) == 0 {
			tokens[len(tokens)-1] = ">"
		}
		return strings.Join(tokens, ".")
	}
	for range 5000 {
		a, b, subject := pattern("ab*"), pattern("ab*"), pattern("ab")
		both := intersect(a, b)
		if (both != "") != natsserver.SubjectsCollide(a, b) || covers(a, b) != (both == b) ||
			covers(both, subject) != (natsserver.SubjectsCollide(a, subject) && natsserver.SubjectsCollide(b, subject)) {
			t.Fatalf("%s and %s give %q, tried on %s", a, b, both, subject)
		}
	}
}

func TestFiltersFollowATransform(t *testing.T) {
	for _, c := range [][4]string{
		{"in.>", "kept.>", "in.>", "[>]"},
		{"in.>", "kept.>", "in.a.*", "[in.a.* kept.a.*]"},
		{"", "kept.>", "in.a", "[in.a kept.in.a]"},
		{"in.*.*", "in.{{wildcard(2)}}.$1", "in.a.b", "[in.b.a]"},
		{"in.*", "p.{{partition(3,1)}}.{{Wildcard(1)}}", "in.a", "[in.a p.*.a]"},
		{"in.a.*", "kept.$1", "in.b.c", "[in.b.c]"},
		{"in.*", "all", "in.*", "[in.* all]"},
		{"in.*", "all", "in.a", "[]"},
	} {
		filters, err := storedAs(jetstream.StreamConfig{Subjects: []string{"in.>"}, SubjectTransform: &jetstream.SubjectTransformConfig{Source: c[0], Destination: c[1]}}, c[2])
		if ct.Same(t, fmt.Sprint(filters), c[3]); (err != nil) != (c[3] == "[]") {
			t.Errorf("%v: got %v", c, err)
		}
	}
}
