package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
)

// The history's last 30 labels are not usable when the replay starts, and must not change what is chosen.
func TestABacktestChoosesAndSavesTheModelOfAFit(t *testing.T) {
	t.Parallel()
	r, rng := newRig(t), rand.New(rand.NewPCG(1, 1))
	var past [3]float64
	for i, name := range []string{"history.csv", "later.csv"} {
		table := "t,a,b,y\n"
		for row := range 250 - 200*i {
			a, b := rng.Float64(), rng.Float64()
			table += fmt.Sprintf("%d,%.4f,%.4f,%.4f\n", 60*(250*i+row), a, b, math.Sin(5*a)+2*past[2]+0.1*rng.NormFloat64())
			past = [3]float64{b, past[0], past[1]}
		}
		r.write(name, table)
	}
	for _, flags := range []string{"--time t --lags auto --bias --delay 30", "--features a,b --cv time --delay 30", "--features a,b"} {
		flags = "lwlr --samples history.csv --target y " + flags
		var replayed struct{ Settings map[string]any }
		var fitted struct {
			Model struct{ Settings map[string]any }
		}
		r.must(json.Unmarshal([]byte(r.run("kernflow backtest "+flags+" --queries later.csv --json --save replayed.kfm")), &replayed))
		r.run("kernflow fit " + flags + " --out fitted.kfm --summary fitted.json")
		r.must(json.Unmarshal([]byte(r.read("fitted.json")), &fitted))
		delete(fitted.Model.Settings, "scale")
		delete(fitted.Model.Settings, "path")
		if len(replayed.Settings) == 0 || !reflect.DeepEqual(replayed.Settings, fitted.Model.Settings) {
			t.Errorf("%s: the backtest chose %v, and the fit %v", flags, replayed.Settings, fitted.Model.Settings)
		}
		if r.read("replayed.kfm") != r.read("fitted.kfm") {
			t.Errorf("%s: the saved model is not the fit's", flags)
		}
	}
	r.expect(r.start("kernflow backtest ols --samples history.csv --queries later.csv --target y --save later.csv"), 2, "--save would overwrite later.csv")
}
