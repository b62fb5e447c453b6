package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestQuantilesFollowGroupsAndLiveSamples(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--sync-every 1h")
	// The noise is exponential, so its quantile p is −log(1 − p). Line b has three times as much.
	rows := func(seed uint64, level float64) string {
		rng, text := rand.New(rand.NewPCG(seed, 1)), []string{"x,line,y"}
		for i := range 1200 {
			x := rng.Float64()
			text = append(text, fmt.Sprintf("%v,%c,%v", x, 'a'+i%2, level+x+float64(1+i%2*2)*rng.ExpFloat64()))
		}
		return strings.Join(text, "\n") + "\n"
	}
	check := func(answers string, level float64) {
		t.Helper()
		lines := strings.Fields(answers)
		if len(lines) != 3 || lines[0] != "line,prediction,status,q0.1,q0.5,q0.9" {
			t.Fatalf("got\n%s", answers)
		}
		for i, scale := range []float64{1, 3} {
			for k, share := range []float64{0.1, 0.5, 0.9} {
				var got float64
				_, err := fmt.Sscan(strings.Split(lines[1+i], ",")[3+k], &got)
				if want := level + 0.5 - scale*math.Log(1-share); err != nil || !(math.Abs(got-want) < (0.2+0.3*share)*scale) {
					t.Errorf("q%v is %v, want about %.3g, in %s", share, got, want, lines[1+i])
				}
			}
		}
	}
	r.write("old.csv", rows(1, 0))
	r.write("new.csv", rows(2, 2))
	r.write("q.csv", "x,line\n0.5,a\n0.5,b\n")
	r.run("kernflow fit lwlr --samples old.csv --target y --by line --window 600 --quantiles 0.9,0.1,0.5 --out m.kfm")
	check(r.run("kernflow apply m.kfm --queries q.csv"), 0)
	r.run("kernflow model push m m.kfm")
	r.run("ingest --model m --learn new.csv")
	check(r.run("kernflow ask --model m q.csv"), 2)
}
