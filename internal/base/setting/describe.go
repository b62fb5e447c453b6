package setting

import (
	"encoding"
	"reflect"
	"slices"
	"strings"
)

// Info describes one setting.
type Info struct {
	Name, Help, Group string
	// Type is that of the value, or of each item if it is a List: "string", "boolean", "integer" or "number".
	Type string
	List bool
	// Choices is nil if any value will do.
	Choices  []string
	Required bool
}

// Describe lists the settings that [Fill] takes for a struct.
func Describe(settings any) (all []Info) {
	for _, f := range fieldsOf(reflect.Indirect(reflect.ValueOf(settings))) {
		info := Info{Name: string(f.name), Help: f.tag.Get("help"), Group: f.tag.Get("group"), Required: f.has("required"), Type: "string"}
		t := f.value.Type()
		if info.List = t.Kind() == reflect.Slice; info.List || t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		switch value := reflect.New(t).Elem(); {
		case t.PkgPath() == "time" || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
			// It has a notation of its own, as 7d has.
		case t.Kind() == reflect.Bool:
			info.Type = "boolean"
		case value.CanFloat():
			info.Type = "number"
		case value.CanInt() || value.CanUint():
			info.Type = "integer"
		}
		if f.has("enum") {
			info.Choices = slices.DeleteFunc(strings.Split(f.tag.Get("enum"), ","), func(choice string) bool { return choice == "" })
		}
		all = append(all, info)
	}
	return all
}
