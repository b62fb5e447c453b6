//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

var fullSoak = flag.Bool("soak", false, "run TestSoak at full size, which takes minutes")

// soakSize gives the least numbers of a whole run.
type soakSize struct{ rounds, queries, samples, strikes int }

// TestSoak wants the right rows through all that befalls a standing pipeline, at costs that do not grow.
// The seed fixes the input, the pushes and the order of the strikes, but not the instants at which they land.
func TestSoak(t *testing.T) {
	if testing.Short() {
		t.Skip("the processes are not built with the race detector")
	}
	t.Parallel()
	size := soakSize{rounds: 10, queries: 20_000, samples: 3000, strikes: 60}
	if *fullSoak {
		size = soakSize{rounds: 200, queries: 1_000_000, samples: 100_000, strikes: 2000}
	}
	calm := newRig(t)
	input := newSoakInput(calm, size)
	undisturbed := input.runUndisturbed(calm)
	calm.same(undisturbed, input.want.String())

	s, start := newStorm(newRig(t)), time.Now()
	input = newSoakInput(s.rig, size)
	s.begin()
	var costs []cost
	rng := rand.New(rand.NewPCG(*seedFlag, 5))
	for i, round := range input.rounds {
		if round.gauge {
			costs = append(costs, s.gauge(round))
			continue
		}
		if round.push != "" {
			s.push(round.push, rng)
		}
		for _, line := range round.ingests() {
			s.ingest(line, size.strikes/size.rounds/2, rng)
		}
		if t.Failed() {
			t.FailNow()
		} else if i%20 == 19 {
			t.Logf("round %d after %v: store %.1f MB; resident: %s", i+1, time.Since(start).Round(time.Second), s.folderMB("store"), s.residents())
		}
	}
	t.Logf("%d queries and %d one-row samples in %v, through %d strikes: %v",
		input.queries, input.samples, time.Since(start).Round(time.Second), s.total(), s.counts)
	if input.queries < size.queries || input.samples < size.samples || s.total() < size.strikes {
		t.Errorf("the run fell short of %+v", size)
	}

	rotated := s.rotatedOutput()
	s.same(s.read("steady.csv"), undisturbed)
	s.same(rotated, undisturbed)
	s.same(rotated, input.want.String())
	if failures := s.status().Models[0].Failures; len(failures) > 0 {
		t.Errorf("healthy batches failed: %v", failures)
	}
	compareCosts(t, costs[0], costs[1])
}

func (in *soakInput) runUndisturbed(r *rig) string {
	broker := r.serve("--sync-every 1m")
	r.run("kernflow model push m " + soakModel(0))
	sink := r.start("sink --model m --out out.csv")
	for _, round := range in.rounds {
		if round.push != "" {
			r.run(round.push)
		}
		r.run("ingest --model m --learn " + round.samples)
		r.run("ingest --model m " + round.queries)
	}
	r.awaitRow("out.csv", fmt.Sprint("r", in.queries))
	sink.kill()
	broker.kill()
	return r.read("out.csv")
}
