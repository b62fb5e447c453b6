package cli

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/model/recipe"
)

func parse(line string) (*kernflowCmd, error) {
	p, args := kernflow(), strings.Fields(line)
	_, err := program.Parse(p.Parser(args...), args)
	return p.Root.(*kernflowCmd), err
}

// Flags are parsed by a library and other settings by setting.Fill, so the two could come to disagree.
func TestEveryFlagOfAFitMeansTheSameInARecipe(t *testing.T) {
	texts := map[string]string{"every": "90s", "hold": "1d", "label-wait": "2h", "lateness": "45s", "settle": "1h", "lags": "5,2", "missing": `-999,a\,b`}
	tried := 0
	for _, command := range commands() {
		if command.Parent.Name != "fit" {
			continue
		}
		for _, f := range command.Flags {
			if f.Required || f.Name == "summary" || f.Group != nil && f.Group.Key == "Reading" && !strings.HasSuffix(f.Name, "missing") {
				continue
			}
			given := map[string]any{"samples": "a.csv", "time": "t", f.Name: cmp.Or(texts[f.Name], f.Enum[strings.LastIndex(f.Enum, ",")+1:], "3")}
			if f.Name == "settle" {
				given["when"] = "a>1"
			} else if f.IsBool() {
				given[f.Name] = true
			}
			if command.Name == "lwlr" || command.Name == "ols" {
				given["target"] = "y"
			}
			line := "fit " + command.Name + " --out m.kfm"
			for name, value := range given {
				line += fmt.Sprintf(" --%s=%v", name, value)
			}
			root, err := parse(line)
			filled, fillErr := recipe.Recipe{Method: command.Name}.With(given)
			parsed := map[string]recipe.Settings{
				"lwlr": root.Fit.LWLR.Settings, "ols": root.Fit.OLS.Settings, "kpca": root.Fit.KPCA.Settings, "monitor": root.Fit.Monitor.Settings,
			}[command.Name]
			if tried++; err != nil || fillErr != nil || !reflect.DeepEqual(parsed, filled) {
				t.Errorf("%s\nparsed %+v, %v\nfilled %+v, %v", line, parsed, err, filled, fillErr)
			}
		}
	}
	if tried < 80 {
		t.Errorf("only %d flags were tried", tried)
	}
}

func TestAFlagWithoutEffectIsRefused(t *testing.T) {
	const ols = " ols --samples a.csv --queries b.csv --target y "
	t.Setenv("NATS_TOKEN", "from the environment, which serves other commands too")
	for line, want := range map[string]string{
		"run" + ols: "",
		"run" + ols + "--features a --features b":   "",
		"run" + ols + "--target z":                  "--target is given 2 times; give it once",
		"run" + ols + "--delay 2":                   "--delay has no effect without --recent-labels",
		"run" + ols + "--delay 2 --bias":            "",
		"backtest" + ols + "--delay 2":              "",
		"run" + ols + "--replicas 3":                "--replicas has no effect without --server",
		"run" + ols + "--replicas 3 --server bus":   "",
		"apply m.kfm --queries b.csv --tlsca a.pem": "--tlsca has no effect without --server",
		"status --tlsca a.pem":                      "",
	} {
		if _, err := parse(line); (err == nil) != (want == "") || err != nil && err.Error() != want {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestAStudysCommandRepeatsTheEncoding(t *testing.T) {
	root, err := parse("study --samples a.csv --label kind --encoding latin1")
	if got := strings.Join(flagWords(&root.Study.Format), " "); err != nil || got != "--encoding latin1" {
		t.Errorf("got %q, %v", got, err)
	}
}
