//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

const (
	// A window of one-row batches outlasts the distance between two snapshots.
	soakWindow = 1200
	soakModels = 3

	gaugeSamples, gaugeQueries = 300, 2000
)

// soakRound is perhaps a push, then samples, then queries.
type soakRound struct {
	push, samples, queries string
	lastRow                string
	// gauge marks the two rounds, alike in size, that are measured instead of disturbed.
	gauge bool
}

func (r soakRound) ingests() []string {
	return []string{"ingest --model m --learn --batch-rows 1 " + r.samples, "ingest --model m --batch-rows 50 " + r.queries}
}

// soakInput is all that a soak sends. Its models are the mean of the newest
// targets, so the right answers follow from the files alone.
type soakInput struct {
	rounds           []soakRound
	samples, queries int
	want             strings.Builder

	rig             *rig
	rng             *rand.Rand
	fitted, learned []int
}

func soakModel(i int) string { return fmt.Sprint("m", i, ".kfm") }

func newSoakInput(r *rig, size soakSize) *soakInput {
	in := &soakInput{rig: r, rng: rand.New(rand.NewPCG(*seedFlag, 4))}
	in.want.WriteString("id,prediction\n")
	var fits [soakModels][]int
	for i := range fits {
		fits[i] = in.writeSamples("history.csv", 100)
		r.run(fmt.Sprintf("kernflow fit lwlr --samples history.csv --target y --degree 0 --bandwidth 1e9 --window %d --out %s", soakWindow, soakModel(i)))
	}
	in.fitted = fits[0]
	// Rounds come in pairs, one as much above the mean size as the other is below.
	share := 0.0
	for i, nextPush, pushes := 0, 4, 0; i < size.rounds; i++ {
		if i == size.rounds/5 {
			in.addRound(soakRound{gauge: true}, gaugeSamples, gaugeQueries)
		}
		var round soakRound
		if i == nextPush {
			model := in.rng.IntN(soakModels)
			round.push, in.fitted = "kernflow model push m "+soakModel(model), fits[model]
			if pushes++; pushes%2 == 0 {
				round.push += " --discard-samples"
				in.learned = nil
			}
			nextPush += 1 + in.rng.IntN(min(size.rounds/2, 12))
		}
		if share = 2 - share; i%2 == 0 {
			share = 0.2 + 1.6*in.rng.Float64()
		}
		part := func(whole int) int { return 1 + int(share*float64(whole/size.rounds)) }
		in.addRound(round, part(size.samples), part(size.queries))
	}
	in.addRound(soakRound{gauge: true}, gaugeSamples, gaugeQueries)
	return in
}

func (in *soakInput) writeSamples(name string, n int) (targets []int) {
	text := []byte("x,y\n")
	for i := range n {
		targets = append(targets, in.rng.IntN(1e6))
		text = fmt.Appendf(text, "%v,%d\n", in.rng.Float64(), targets[i])
	}
	in.rig.write(name, string(text))
	return targets
}

func (in *soakInput) addRound(round soakRound, samples, queries int) {
	round.samples, round.queries = fmt.Sprint("s", len(in.rounds), ".csv"), fmt.Sprint("q", len(in.rounds), ".csv")
	newest := func(targets []int) []int { return targets[max(len(targets)-soakWindow, 0):] }
	in.samples += samples
	in.learned = newest(append(in.learned, in.writeSamples(round.samples, samples)...))
	window, sum := newest(slices.Concat(in.fitted, in.learned)), 0
	for _, y := range window {
		sum += y
	}
	text := []byte("id,x\n")
	for range queries {
		in.queries++
		text = fmt.Appendf(text, "r%d,0.5\n", in.queries)
		fmt.Fprintf(&in.want, "r%d,%v\n", in.queries, float64(sum)/float64(len(window)))
	}
	in.rig.write(round.queries, string(text))
	round.lastRow = fmt.Sprint("r", in.queries)
	in.rounds = append(in.rounds, round)
}
