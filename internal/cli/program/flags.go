package program

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// decodeList reads a flag such as --coef0 1,-0.1, in which the parser's own lists would take -0.1 for a flag.
func decodeList(ctx *kong.DecodeContext, list reflect.Value) error {
	var text string
	if err := ctx.Scan.PopValueInto("list", &text); err != nil {
		return err
	}
	mapper := kong.NewRegistry().RegisterDefaults().ForType(list.Type().Elem())
	for _, part := range kong.SplitEscaped(text, ',') {
		item := reflect.New(list.Type().Elem()).Elem()
		if err := mapper.Decode(ctx.WithScanner(kong.ScanAsType(kong.FlagValueToken, part)), item); err != nil {
			return err
		}
		list.Set(reflect.Append(list, item))
	}
	return nil
}

// checkNonzero refuses 0 for the flags tagged nonzero, as their settings take 0 to mean the default.
func checkNonzero(command *kong.Context) error {
	for _, step := range command.Path {
		if step.Flag == nil || !step.Flag.Tag.Has("nonzero") {
			continue
		}
		value := step.Flag.Target
		zero := value.Kind() != reflect.Slice && value.IsZero()
		for i := 0; value.Kind() == reflect.Slice && i < value.Len(); i++ {
			zero = zero || value.Index(i).IsZero()
		}
		if zero {
			return fmt.Errorf("--%s is 0; it must be above 0", step.Flag.Name)
		}
	}
	return nil
}

// checkAllCount refuses a flag that would have no effect: one that a later one replaces, or one that lacks another.
// The tag needs lists the flags and commands of which one must be given too.
func checkAllCount(command *kong.Context) error {
	given := map[string]int{}
	for _, step := range command.Path {
		if step.Flag != nil {
			given[step.Flag.Name]++
		}
	}
	verb, _, _ := strings.Cut(command.Command(), " ")
	for _, flag := range command.Flags() {
		needs := strings.Split(flag.Tag.Get("needs"), ",")
		if flag.Name != "server" && isForBroker(flag) && brokerIsOptional(command.Selected()) {
			needs = []string{"server"}
		}
		switch {
		case given[flag.Name] == 0:
		case given[flag.Name] > 1 && !flag.IsCumulative() && (!flag.IsBool() || flag.Tag.Negatable != ""):
			return fmt.Errorf("--%s is given %d times; give it once", flag.Name, given[flag.Name])
		case needs[0] != "" && !slices.ContainsFunc(needs, func(name string) bool { return given[name] > 0 || name == verb }):
			return fmt.Errorf("--%s has no effect without --%s", flag.Name, needs[0])
		}
	}
	return nil
}

func isForBroker(flag *kong.Flag) bool {
	return flag.Name == "replicas" || flag.Group != nil && flag.Group.Key == "Broker"
}

// brokerIsOptional finds the tag optional-broker, which marks a command that uses no broker without --server.
func brokerIsOptional(command *kong.Node) bool {
	return command != nil && (command.Tag != nil && command.Tag.Has("optional-broker") || brokerIsOptional(command.Parent))
}
