package program

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// fewFlags is the most that --help shows. Of a command with more, it shows those that a first run needs.
const fewFlags = 15

// FirstFlags names the flags that a first run needs, by the words of a command: run lwlr has those of run and of lwlr.
// A command that is not here needs --server and the flags that are in no group.
var FirstFlags = map[string][]string{
	"run":      {"samples", "target", "features", "queries", "out", "plot"},
	"fit":      {"samples", "target", "features", "out"},
	"backtest": {"samples", "target", "features", "queries", "labels", "delay", "window", "save", "plot"},
	"lwlr":     {"interval", "bandwidth", "time"},
	"ols":      {"interval", "slopes", "time"},
	"kpca":     {"kernel", "components", "label", "classifier", "transpose"},
	"monitor":  {"time", "tags", "confidence", "episodes"},
	"apply":    {"queries", "labels", "out", "plot", "episodes"},
	"study":    {"samples", "label", "features", "kernel", "classifier", "transpose", "plot"},
	"serve":    {"listen", "store", "workers", "http"},
	"ingest":   {"model", "job", "learn", "follow", "server"},
	"sink":     {"model", "job", "out", "table", "events", "episodes", "server"},
	"ask":      {"model", "out", "server"},
}

type helpAllFlag bool

// BeforeReset runs before the parser misses a required flag.
func (helpAllFlag) BeforeReset(command *kong.Context) error {
	if err := command.PrintUsage(false); err != nil {
		return err
	}
	command.Exit(0)
	return nil
}

// printHelp puts the first flags on top. For --help-all, every other flag follows under a heading.
func printHelp(options kong.HelpOptions, command *kong.Context) error {
	root, node := command.Model.Node, command.Selected()
	if node == nil {
		node = root
	}
	first, rest := splitFlags(node)
	if !node.Leaf() || len(first)+len(rest) <= fewFlags {
		return kong.DefaultHelpPrinter(options, command)
	}
	footer := ""
	if !slices.ContainsFunc(command.Path, func(step *kong.Path) bool { return step.Flag != nil && step.Flag.Name == "help-all" }) {
		footer, rest = fmt.Sprintf("\n--help-all shows %d more flags.\n", len(rest)), nil
	}
	for _, f := range first {
		f.Group = nil
	}
	for _, f := range rest {
		f.Group = cmp.Or(f.Group, &kong.Group{Key: "More", Title: "More flags"})
	}
	// The parser prints groups in the order of the flags, starting with the root's.
	for n := node; n != nil; n = n.Parent {
		n.Flags = nil
	}
	node.Flags = slices.Concat(first, rest)
	if err := kong.DefaultHelpPrinter(options, command); err != nil {
		return err
	}
	_, err := fmt.Fprint(command.Stdout, footer)
	return err
}

// splitFlags returns a command's first flags, and the rest: its own, then the shared groups, then the general flags.
func splitFlags(node *kong.Node) (first, rest []*kong.Flag) {
	var names []string
	for word := range strings.FieldsSeq(node.FullPath()) {
		names = append(names, FirstFlags[word]...)
	}
	isMethod := node.Parent != nil && node.Parent.Parent != nil
	var own, shared, general []*kong.Flag
	for _, f := range slices.Concat(node.AllFlags(true)...) {
		switch methods := f.Tag.Get("methods"); {
		case f.Name == "help":
		case methods != "" && isMethod && !slices.Contains(strings.Split(methods, ","), node.Name):
			// Left out, because this method refuses it.
		case f.Required || slices.Contains(names, f.Name) || names == nil && (f.Group == nil || f.Name == "server"):
			first = append(first, f)
		case f.Group == nil:
			own = append(own, f)
		case f.Group.Key == "General":
			general = append(general, f)
		default:
			shared = append(shared, f)
		}
	}
	slices.SortStableFunc(first, func(a, b *kong.Flag) int { return slices.Index(names, a.Name) - slices.Index(names, b.Name) })
	return first, slices.Concat(own, shared, general)
}
