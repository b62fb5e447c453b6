package program

import (
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// onlyNamedCommand leaves the commands that args cannot reach out of a parser.
// To build them all takes longer than a small job.
func onlyNamedCommand(root any, args []string) kong.Option {
	parent, others := reflect.TypeOf(root).Elem(), []string(nil)
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			continue
		}
		commands := slices.DeleteFunc(slices.Collect(parent.Fields()), func(f reflect.StructField) bool {
			_, isCommand := f.Tag.Lookup("cmd")
			return !isCommand
		})
		named := slices.IndexFunc(commands, func(f reflect.StructField) bool { return strings.ToLower(f.Name) == arg })
		if named < 0 {
			break
		}
		for i, f := range commands {
			if i != named {
				others = append(others, parent.Name()+`\.`+f.Name)
			}
		}
		parent = commands[named].Type
	}
	return kong.IgnoreFields("^(" + strings.Join(others, "|") + ")$")
}
