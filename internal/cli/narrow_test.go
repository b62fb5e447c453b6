package cli

import (
	"slices"
	"strings"
	"testing"
)

func TestAParserHasTheCommandsThatItsArgumentsCanReach(t *testing.T) {
	reached := func(args ...string) (paths []string) {
		for _, leaf := range kernflow().Parser(args...).Model.Leaves(true) {
			paths = append(paths, leaf.Path())
		}
		return paths
	}
	for _, command := range commands() {
		if got := reached(strings.Fields("-q " + command.Path() + " --model sink")...); !slices.Equal(got, []string{command.Path()}) {
			t.Errorf("%s reaches %q", command.Path(), got)
		}
	}
	if got := reached("run", "lwl"); !slices.Equal(got, []string{"run lwlr", "run ols", "run kpca", "run monitor"}) {
		t.Errorf("a misspelt method reaches %q", got)
	}
	if got := reached("--log-level", "warn", "run"); len(got) != len(commands()) {
		t.Errorf("a flag's value hides commands, and leaves %q", got)
	}
}
