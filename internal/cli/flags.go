package cli

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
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

// noticeUnusedFlags names each flag that a later one replaces, or that has no effect.
// Scripts may rely on either, so neither is an error. The tag needs lists the flags and commands that give one its effect.
func noticeUnusedFlags(command *kong.Context, to feedback.Reporter) {
	given := map[string]int{}
	for _, step := range command.Path {
		if step.Flag != nil {
			given[step.Flag.Name]++
		}
	}
	for _, flag := range command.Flags() {
		if given[flag.Name] > 1 && !flag.IsCumulative() {
			to.Noticef("--%s is given %d times, and only the last counts", flag.Name, given[flag.Name])
		}
		needs := strings.FieldsFunc(flag.Tag.Get("needs"), func(r rune) bool { return r == ',' })
		met := slices.ContainsFunc(needs, func(name string) bool { return given[name] > 0 || strings.HasPrefix(command.Command(), name) })
		switch verb, _, _ := strings.Cut(command.Command(), " "); {
		case given[flag.Name] == 0:
		case len(needs) > 0 && !met:
			to.Noticef("--%s is ignored without --%s", flag.Name, needs[0])
		case flag.Tag.Has("ignored"):
			to.Noticef("%s ignores --%s", verb, flag.Name)
		case (verb == "run" || verb == "apply") && given["server"] == 0 && (flag.Name == "replicas" || flag.Group != nil && flag.Group.Key == "Broker"):
			to.Noticef("--%s is ignored without --server", flag.Name)
		}
	}
}

// flagWords spells a pointer to a struct of flags as a command line, without those that have their defaults.
func flagWords(flags any) (args []string) {
	for _, flag := range kong.Must(flags, kong.NoDefaultHelp()).Model.Flags {
		if flag.Target.IsZero() {
			continue
		}
		switch value := reflect.Indirect(flag.Target).Interface().(type) {
		case bool:
			args = append(args, "--"+flag.Name)
		case float64:
			args = append(args, "--"+flag.Name, fmt.Sprintf("%.6g", value))
		case []string:
			args = append(args, "--"+flag.Name, kong.JoinEscaped(value, ','))
		default:
			if text := fmt.Sprint(value); text != flag.Default {
				args = append(args, "--"+flag.Name, text)
			}
		}
	}
	return args
}

// checkNames takes pairs of what a name is for, and the name.
func checkNames(pairs ...string) error {
	for pair := range slices.Chunk(pairs, 2) {
		if err := flow.CheckName(pair[0], pair[1]); err != nil {
			return setting.Invalidf("%w", err)
		}
	}
	return nil
}
