package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/internal/cli/program"
)

var listedFlag = regexp.MustCompile(`(?m)^(?:  |      |  -., )--(?:\[no-\])?([a-z0-9-]+)(?:=|  |$)`)

// help returns the text that a command line prints, and the flags that it lists.
func help(t *testing.T, line string) (text string, flags []string) {
	var out strings.Builder
	args, status := strings.Fields(line), -1
	parser := kernflow().Parser(args...)
	parser.Stdout, parser.Exit = &out, func(code int) { status = code }
	// The error is for the flags that parsing misses, since it goes on after Exit.
	if _, err := parser.Parse(args); status != 0 {
		t.Fatalf("%s did not exit with 0: %v", line, err)
	}
	for _, match := range listedFlag.FindAllStringSubmatch(out.String(), -1) {
		flags = append(flags, match[1])
	}
	return out.String(), flags
}

func TestHelpIsShortAndHelpAllIsWhole(t *testing.T) {
	shown := map[string][]string{}
	for _, command := range commands() {
		text, few := help(t, command.Path()+" --help")
		_, all := help(t, command.Path()+" --help-all")
		if more := len(all) - len(few); len(few) > 15 || more > 0 && !strings.Contains(text, fmt.Sprintf("--help-all shows %d more flags", more)) {
			t.Errorf("%s has %d flags, and --help prints:\n%s", command.Path(), len(all), text)
		}
		for _, f := range flagsOf(command) {
			methods := f.Tag.Get("methods")
			refused := methods != "" && command.Depth() > 0 && !strings.Contains(methods, command.Name)
			if slices.Contains(all, f.Name) == refused || f.Required && !slices.Contains(few, f.Name) {
				t.Errorf("%s --%s: --help lists %q and --help-all %q", command.Path(), f.Name, few, all)
			}
		}
		for word := range strings.FieldsSeq(command.Path()) {
			shown[word] = append(shown[word], few...)
		}
	}
	for word, names := range program.FirstFlags {
		for _, name := range names {
			if !slices.Contains(shown[word], name) {
				t.Errorf("no %s command shows its first flag --%s", word, name)
			}
		}
	}
}
