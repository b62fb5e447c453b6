package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestABacktestIsTheSameWithRepeatedResultsAndWithADelayInTime(t *testing.T) {
	dir := t.TempDir()
	backtest := func(repeats bool, flags string) string {
		rng, x, result := rand.New(rand.NewPCG(1, 1)), 0.0, ""
		files := []string{"time,x,y\n", "time,x,y\n"}
		for i := range 1500 {
			if x += 0.1 * rng.NormFloat64(); i%12 == 0 {
				result = fmt.Sprint(3*math.Sin(x) + rng.NormFloat64())
			} else if !repeats {
				result = ""
			}
			files[i/1000] += fmt.Sprintf("%d,%.3f,%s\n", 1772323200+600*i, x, result)
		}
		args := strings.Fields("backtest ols --target y --features x " + flags)
		for i, flag := range []string{"samples", "queries"} {
			path := filepath.Join(dir, flag+".csv")
			if err := os.WriteFile(path, []byte(files[i]), 0o600); err != nil {
				t.Fatal(err)
			}
			args = append(args, "--"+flag, path)
		}
		_, errors, found := strings.Cut(kernflow(t, args...), "METHOD")
		if !found {
			t.Fatalf("%s gave no table", flags)
		}
		return errors
	}
	for once, repeated := range map[string]string{
		"--time time --recent-labels 1 --delay 18": "--time time --recent-labels 1 --delay 3h",
		"--time time --every 10m --delay 18":       "--time time --every 10m --delay 3h",
		"--lags 2 --bias":                          "--lags 2 --bias",
		"--bias":                                   "--bias",
	} {
		if got, want := backtest(true, repeated), backtest(false, once); got != want {
			t.Errorf("%s on repeated results gave%s\nbut %s on single ones gave%s", repeated, got, once, want)
		}
	}
}
