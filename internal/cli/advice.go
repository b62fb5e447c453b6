package cli

import (
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/kernflow/kernflow/internal/table/input"
)

// usageAdvice follows the parser's complaint.
func usageAdvice(parser *kong.Kong, args []string, complaint string) string {
	if len(args) == 0 {
		return "see --help"
	}
	flag, unknown := strings.CutPrefix(complaint, "unknown flag --")
	flag, _, _ = strings.Cut(flag, ",")
	fitTakesIt := slices.ContainsFunc(parser.Model.Leaves(true), func(n *kong.Node) bool {
		return n.Parent != nil && n.Parent.Name == "fit" && slices.ContainsFunc(n.Flags, func(f *kong.Flag) bool { return f.Name == flag })
	})
	stray, unexpected := strings.CutPrefix(complaint, "unexpected argument ")
	switch {
	case unknown && fitTakesIt && slices.Contains([]string{"apply", "ask", "model"}, args[0]):
		return "the model holds that setting; give it to `kernflow fit`"
	case unexpected && isFile(stray) && args[0] == "apply":
		return "name the table with --queries"
	case unexpected && isFile(stray) && slices.Contains([]string{"run", "fit", "backtest", "study"}, args[0]):
		return "name the table with --samples; see --help"
	}
	return "see --help"
}

func isFile(path string) bool { return input.Source{Path: path}.IsFile() }
