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
	"sync"
	"time"
)

// field is one setting of a struct.
type field struct {
	*declared
	value reflect.Value
}

// declared is what a struct's type says of a setting.
type declared struct {
	name  Name
	index []int
	tag   reflect.StructTag
	// These are looked up once, as each call needs them for every setting, and a tag's help is long.
	env, preset, enum               string
	required, file, isEnum, nonzero bool
}

func (d *declared) has(key string) bool {
	_, ok := d.tag.Lookup(key)
	return ok
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// declaredIn names the settings as the command line's parser does, and looks inside embedded structs.
func declaredIn(t reflect.Type, outer []int) (all []*declared) {
	for i := range t.NumField() {
		f := t.Field(i)
		name := cmp.Or(f.Tag.Get("name"), strings.ToLower(wordStart.ReplaceAllString(f.Name, "$1-$2")))
		d := &declared{name: Name(name), index: append(slices.Clip(outer), i), tag: f.Tag, env: f.Tag.Get("env"), preset: f.Tag.Get("default")}
		d.enum, d.isEnum = f.Tag.Lookup("enum")
		d.required, d.file, d.nonzero = d.has("required"), d.has("file"), d.has("nonzero")
		switch {
		case f.Tag.Get("kong") == "-":
		case f.Anonymous || d.has("embed"):
			all = append(all, declaredIn(f.Type, d.index)...)
		case f.IsExported():
			all = append(all, d)
		}
	}
	return all
}

// declarations has the result of declaredIn for each type.
var declarations sync.Map

func fieldsOf(v reflect.Value) []field {
	known, ok := declarations.Load(v.Type())
	if !ok {
		known, _ = declarations.LoadOrStore(v.Type(), declaredIn(v.Type(), nil))
	}
	all := known.([]*declared)
	fields := make([]field, len(all))
	for i, d := range all {
		fields[i] = field{d, v.FieldByIndex(d.index)}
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
			if f.required {
				return Invalidf("%s is missing", f.name)
			} else if text := cmp.Or(os.Getenv(f.env), f.preset); text != "" {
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
	if needs[0] == "" || textOf(f.value.Interface()) == f.preset || slices.ContainsFunc(needs, func(name string) bool { return values[name] != nil }) {
		return nil
	}
	return Invalidf("%s has no effect without %s", f.name, Name(needs[0]))
}

func (f field) set(value any) error {
	if names, ok := value.([]string); ok && f.value.Type() == reflect.TypeOf(names) && !f.isEnum && !f.nonzero { // there may be many
		f.value.Set(reflect.ValueOf(slices.Clone(names)))
		return nil
	}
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
	if choices := strings.Split(f.enum, ","); f.isEnum && !slices.Contains(choices, text) {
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
	} else if f.nonzero && into.IsZero() {
		return Invalidf("%s is 0; it must be above 0", f.name)
	}
	return nil
}

// Values is the reverse of [Fill]: it returns the settings that are set, in a form that JSON can hold.
// It leaves out those tagged file, as a path means nothing on another machine.
func Values(settings any) map[string]any {
	values := map[string]any{}
	for _, f := range fieldsOf(reflect.Indirect(reflect.ValueOf(settings))) {
		if f.value.IsZero() || f.file || f.value.Kind() == reflect.Slice && f.value.Len() == 0 {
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
