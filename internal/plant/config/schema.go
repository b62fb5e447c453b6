package config

import (
	"encoding/json"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/service/sink"
)

type object = map[string]any

// Schema returns the file's JSON Schema, for editors.
func Schema() ([]byte, error) {
	ref := func(name string) object { return object{"$ref": "#/definitions/" + name} }
	byName := func(help string, each object) object {
		return object{"description": help, "type": "object", "propertyNames": object{"pattern": "^[A-Za-z0-9_-]{1,64}$"}, "additionalProperties": each}
	}
	definitions := object{
		"variable":    object{"type": "string", "pattern": `\$\{\w+\}`},
		"source":      anyOf(object{"type": "string"}, mapOf(setting.Describe(Source{}))),
		"destination": anyOf(object{"type": "string"}, mapOf(setting.Describe(sink.Settings{}), "out")),
	}
	to := anyOf(ref("destination"), object{"type": "array", "items": ref("destination")})
	to["description"] = keyTo.Help
	model := func(keys []setting.Info, required ...string) object {
		m := mapOf(keys, required...)
		m["properties"].(object)[keyTo.Name] = to
		return m
	}
	cases := []object{{"if": object{"not": object{"required": []string{"method"}}}, "then": ref("fitted")}}
	definitions["fitted"] = model(modelKeys(nil), "file")
	for _, method := range methods {
		name := method.Method()
		definitions[name] = model(modelKeys(method))
		cases = append(cases, object{"if": object{"required": []string{"method"}, "properties": object{"method": object{"const": name}}}, "then": ref(name)})
	}
	text, err := json.MarshalIndent(object{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": "A plant for kernflow up",
		"type": "object", "required": []string{"models"}, "additionalProperties": false, "patternProperties": object{"^x-": true},
		"properties": object{
			"sources": byName("Where rows come from, by name.", ref("source")),
			"models":  byName("The models, by name.", object{"type": "object", "properties": mapOf(setting.Describe(Wiring{}))["properties"], "allOf": cases}),
		},
		"definitions": definitions,
	}, "", "  ")
	return append(text, '\n'), err
}

func anyOf(choices ...object) object { return object{"anyOf": choices} }

func mapOf(keys []setting.Info, required ...string) object {
	properties := object{}
	for _, key := range keys {
		value := valueOf(key)
		properties[key.Name], value["description"] = value, key.Help
		if key.Required {
			required = append(required, key.Name)
		}
	}
	return object{"type": "object", "additionalProperties": false, "properties": properties, "required": append([]string{}, required...)}
}

// valueOf allows what [setting.Fill] does: a list may be one text with commas, and a text with commas a list.
func valueOf(key setting.Info) object {
	variable, plain := object{"$ref": "#/definitions/variable"}, []string{"string", "number"}
	switch {
	case key.List || key.Type == "string" && key.Choices == nil:
		return object{"type": append(plain, "array"), "items": object{"type": plain}}
	case key.Choices == nil:
		return anyOf(object{"type": key.Type}, variable)
	}
	var choices []any
	for _, choice := range key.Choices {
		if key.Type == "string" {
			choices = append(choices, choice)
		} else {
			choices = append(choices, json.Number(choice))
		}
	}
	return anyOf(object{"enum": choices}, variable)
}
