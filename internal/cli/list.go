package cli

import (
	"reflect"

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
