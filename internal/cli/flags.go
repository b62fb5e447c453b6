package cli

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/setting"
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
