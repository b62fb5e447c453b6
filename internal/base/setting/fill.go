package setting

import (
	"cmp"
	"encoding"
	"fmt"
	"maps"
	"math"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// field is one setting of a struct.
type field struct {
	name  Name
	tag   reflect.StructTag
	value reflect.Value
}

func (f field) has(key string) bool {
	_, ok := f.tag.Lookup(key)
	return ok
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// fieldsOf names the settings as the command line's parser does, and looks inside embedded structs.
func fieldsOf(v reflect.Value) (fields []field) {
	for i := range v.NumField() {
		declared := v.Type().Field(i)
		name := cmp.Or(declared.Tag.Get("name"), strings.ToLower(wordStart.ReplaceAllString(declared.Name, "$1-$2")))
		switch f := (field{Name(name), declared.Tag, v.Field(i)}); {
		case declared.Tag.Get("kong") == "-":
		case declared.Anonymous || f.has("embed"):
			fields = append(fields, fieldsOf(f.value)...)
		case declared.IsExported():
			fields = append(fields, f)
		}
	}
	return fields
}

// Fill sets a new struct from values by name, such as those of a JSON object, as the command line would from flags.
// A value is a number, a truth value, a text as on the command line, or a list of those. Nil leaves a setting out.
//
// It follows the parser's tags name, embed, default, env, enum, xor and required, and two of our own:
// nonzero refuses 0, which the field takes to mean its default, and needs lists the settings of which one must be given too.
func Fill(pointer any, values map[string]any) error {
	fields := fieldsOf(reflect.ValueOf(pointer).Elem())
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.ContainsFunc(fields, func(f field) bool { return f.name == Name(name) }) {
			return Invalidf("there is no setting %s", Name(name))
		}
	}
	rivals := map[string]Name{}
	for _, f := range fields {
		value := values[string(f.name)]
		if value == nil {
			if f.has("required") {
				return Invalidf("%s is missing", f.name)
			} else if text := cmp.Or(os.Getenv(f.tag.Get("env")), f.tag.Get("default")); text != "" {
				if err := f.set(text); err != nil {
					return err
				}
			}
			continue
		}
		if err := cmp.Or(f.set(value), f.checkNeeds(values)); err != nil {
			return err
		}
		if group := f.tag.Get("xor"); rivals[group] != "" {
			return Invalidf("%s and %s cannot be used together", rivals[group], f.name)
		} else if group != "" {
			rivals[group] = f.name
		}
	}
	return nil
}

func (f field) checkNeeds(values map[string]any) error {
	needs := strings.Split(f.tag.Get("needs"), ",")
	isDefault := textOf(f.value.Interface()) == f.tag.Get("default")
	if needs[0] == "" || isDefault || slices.ContainsFunc(needs, func(name string) bool { return values[name] != nil }) {
		return nil
	}
	return Invalidf("%s has no effect without %s", f.name, Name(needs[0]))
}

func (f field) set(value any) error {
	var items []string
	list := reflect.ValueOf(value)
	if list.Kind() == reflect.Slice {
		for _, item := range list.Seq2() {
			items = append(items, textOf(item.Interface()))
		}
	} else if f.value.Kind() == reflect.Slice && f.tag.Get("sep") != "none" {
		items = splitList(textOf(value))
	} else {
		items = []string{textOf(value)}
	}
	if f.value.Kind() != reflect.Slice {
		return f.parse(f.value, strings.Join(items, ","))
	}
	f.value.Set(reflect.MakeSlice(f.value.Type(), len(items), len(items)))
	for i, item := range items {
		if err := f.parse(f.value.Index(i), item); err != nil {
			return err
		}
	}
	return nil
}

// splitList parts a text at its commas, but not at one that follows a backslash.
func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(strings.ReplaceAll(text, `\,`, "\x00"), ",") {
		items = append(items, strings.ReplaceAll(item, "\x00", ","))
	}
	return items
}

func textOf(value any) string {
	if x, ok := value.(float64); ok && x == math.Trunc(x) && math.Abs(x) < 1e18 { // JSON has no other kind of whole number
		return strconv.FormatInt(int64(x), 10)
	}
	return fmt.Sprint(value)
}

func (f field) parse(into reflect.Value, text string) (err error) {
	if choices := strings.Split(f.tag.Get("enum"), ","); f.has("enum") && !slices.Contains(choices, text) {
		return Invalidf("%s is %q; it must be one of %s", f.name, text, strings.TrimPrefix(strings.Join(choices, ", "), ", "))
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	var want string
	switch own, parsesItself := into.Addr().Interface().(encoding.TextUnmarshaler); {
	case into.Type() == reflect.TypeFor[time.Duration]():
		var d time.Duration
		d, err = time.ParseDuration(text)
		want = "a length of time, such as 10s"
		into.SetInt(int64(d))
	case parsesItself:
		if err := own.UnmarshalText([]byte(text)); err != nil {
			return Invalidf("%s: %w", f.name, err)
		}
	case into.Kind() == reflect.String:
		into.SetString(text)
	case into.Kind() == reflect.Bool:
		var b bool
		b, err = strconv.ParseBool(strings.NewReplacer("yes", "true", "no", "false").Replace(text))
		want = "true or false"
		into.SetBool(b)
	case into.CanFloat():
		var x float64
		x, err = strconv.ParseFloat(text, 64)
		want = "a number"
		into.SetFloat(x)
	case into.CanUint():
		var n uint64
		n, err = strconv.ParseUint(text, 10, into.Type().Bits())
		want = fmt.Sprint("a whole number from 0 to ", uint64(math.MaxUint64)>>(64-into.Type().Bits()))
		into.SetUint(n)
	default:
		var n int64
		n, err = strconv.ParseInt(text, 10, into.Type().Bits())
		want = "a whole number"
		into.SetInt(n)
	}
	if err != nil {
		return Invalidf("%s is %q; it must be %s", f.name, text, want)
	} else if f.has("nonzero") && into.IsZero() {
		return Invalidf("%s is 0; it must be above 0", f.name)
	}
	return nil
}

// Values is the reverse of [Fill]: it returns the settings that are set, in a form that JSON can hold.
// It leaves out those tagged file, as a path means nothing on another machine.
func Values(settings any) map[string]any {
	values := map[string]any{}
	for _, f := range fieldsOf(reflect.Indirect(reflect.ValueOf(settings))) {
		if f.value.IsZero() || f.has("file") || f.value.Kind() == reflect.Slice && f.value.Len() == 0 {
			continue
		}
		value := reflect.Indirect(f.value).Interface()
		_, hasText := value.(fmt.Stringer)
		if x, ok := value.(float64); hasText || ok && (math.IsInf(x, 0) || math.IsNaN(x)) {
			value = fmt.Sprint(value)
		} else if list, ok := value.([]string); ok {
			value = slices.Clone(list)
		} else if list, ok := value.([]float64); ok {
			value = slices.Clone(list)
		}
		values[string(f.name)] = value
	}
	return values
}
