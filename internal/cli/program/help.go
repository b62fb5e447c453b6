package program

import (
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// firstFlags are all that a first job needs.
var firstFlags = []string{"samples", "target", "features", "queries", "out"}

// printHelp shows the first flags of a command that fits a model on top, and every other flag under a heading.
func printHelp(options kong.HelpOptions, command *kong.Context) error {
	node := command.Selected()
	if node == nil || !slices.ContainsFunc(node.Flags, func(f *kong.Flag) bool { return f.Name == firstFlags[0] && f.Required }) {
		return kong.DefaultHelpPrinter(options, command)
	}
	var first, own, shared []*kong.Flag
	for _, f := range node.Flags {
		switch methods := f.Tag.Get("methods"); {
		case methods != "" && !slices.Contains(strings.Split(methods, ","), node.Name):
			// Left out, because this method refuses it.
		case slices.Contains(firstFlags, f.Name):
			f.Group, first = nil, append(first, f)
		case f.Group == nil:
			f.Group, own = &kong.Group{Key: "Model", Title: "Model and results"}, append(own, f)
		default:
			shared = append(shared, f)
		}
	}
	slices.SortFunc(first, func(a, b *kong.Flag) int { return slices.Index(firstFlags, a.Name) - slices.Index(firstFlags, b.Name) })
	// The parser prints groups in the order of the flags, starting with the root's.
	root := command.Model.Node
	node.Flags, root.Flags = slices.Concat(first, own, shared, root.Flags[1:]), root.Flags[:1]
	return kong.DefaultHelpPrinter(options, command)
}
