package message

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
)

var (
	plain = Layout{Features: []string{"x", "kind"}, Categories: []string{"kind"}, Target: "y"}
	wide  = Layout{Features: []string{"x", "line1/flow"}, Target: "y", Time: "t"}
	long  = Layout{Features: []string{"x", "z"}, Target: "y", Time: "t", Tags: []string{"tag", "v"}, By: "unit"}
)

const now = `"2026-01-01T00:00:00Z"`

// through returns a message's rows as JSON, and what was wrong with it.
func through(l Layout, kind Kind, topic, payload string) (text, problem string) {
	r := l.Reader(kind)
	c, err := r.Read(Message{Payload: []byte(payload), Topic: topic, Arrived: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)})
	if err != nil {
		return "", err.Error()
	}
	rows, err := r.Batch(c.Rows)
	if err == nil {
		rows, err = codec.NewBatch(column.Without(rows, []string{series.NotationColumn})...)
	}
	if err != nil {
		return "", err.Error()
	} else if c.Bad != nil {
		problem = c.Bad.Error()
	}
	return strings.Join(strings.Fields(string(Lines.Encode(rows))), ""), problem
}

func TestMessagesBecomeRows(t *testing.T) {
	for _, c := range []struct {
		layout                        Layout
		kind                          Kind
		topic, payload, want, problem string
	}{
		{plain, Queries, "", "\ufeff {\n\"x\": 1e0, \"kind\": 7}", `{"x":1,"kind":"7"}`, ""},
		{plain, Queries, "", `[{"id":1,"x":"2.5"},{"x":true,"id":1.5,"new":{"a":[1]}}]`, `{"id":1,"x":2.5}{"id":1.5,"x":1,"new.a":"[1]"}`, ""},
		{plain, Queries, "", `{"x":NaN,"id":9007199254740993}{"x":"2026-01-01","id":0.5}`, `{"x":null,"id":"9007199254740993","kind":null}{"x":1767225600,"id":"0.5","kind":null}`, ""},
		{plain, Queries, "", `{"id":"a","x":"Bad","kind":"k"}`, `{"id":"a","x":null,"kind":null}`, `row 1 has "Bad" for "x"`},
		{plain, Queries, "", `{"X":1}`, `{"X":1,"x":null,"kind":null}`, "none of the keys x, kind, only X"},
		{plain, Queries, "", `{"metrics":[{"fields":{"x":1,"name":"f"},"name":"cpu","tags":{"kind":"k","x":"t"},"timestamp":1700000000123456789}]}`,
			`{"x":1,"name":"f","metric.name":"cpu","kind":"k","tags.x":"t","timestamp":1700000000123456789}`, ""},
		{plain, Queries, "a/x", `1.5`, "", "needs whole rows"},
		{Layout{Features: []string{"x"}}, Queries, "a.x", `1.5`, `{"x":1.5}`, ""},
		{plain, Samples, "", `[{"x":1,"kind":"k","y":2,"id":3},{"x":1}]`, `{"x":1,"kind":"k","y":2}`, `row 2 has no key "y"`},
		{wide, Readings, "plant/line1/flow", ` 3.5 `, `{"line1/flow":3.5,"t":` + now + `,"x":null}`, ""},
		{wide, Readings, "plant/other", `3.5`, "", "its topic ends in none of"},
		{wide, Readings, "", `{"fields":{"x":1},"timestamp":1767225600000}`, `{"x":1,"timestamp":1767225600000,"t":` + now + `,"line1/flow":null}`, ""},
		{wide, Readings, "", `{"x":1,"t":202601011430}`, "", "for its time"},
		{wide, Labels, "", `[{"t":1767225600,"y":null},{"t":1767225600,"x":1}]`, `{"t":` + now + `,"y":null}`, "row 2 has none of the keys y"},
		{wide, Labels, "", `{"sampled":1767225600,"y":1}`, "", `no time under the key "t"`},
		{wide, Labels, "lab/y", `4`, `{"t":` + now + `,"y":4}`, ""},
		{long, Readings, "plant/u1/z", `{"v":2,"t":"2026-01-01T01:00:00+01:00"}`, `{"t":` + now + `,"tag":"z","v":"2","unit":"u1"}`, ""},
		{long, Readings, "", `{"unit":"u","x":true,"z":"high","other":1}`, `{"t":` + now + `,"tag":"x","v":"1","unit":"u"}`, `"high" for "z"`},
		{long, Readings, "", `{"unit":"u","tag":"pump","v":"On"}`, `{"t":` + now + `,"tag":"pump","v":null,"unit":"u"}`, ""},
		{long, Labels, "", `[{"unit":"u","tag":"x","v":1,"t":1767225600},{"unit":"u","tag":"y","v":2,"t":1767225600}]`, `{"t":` + now + `,"unit":"u","y":2}`, ""},

		{plain, Queries, "", `{"x":1} trailing`, "", "not whole JSON"},
		{plain, Queries, "", `{cut short`, "", "not whole JSON"},
		{plain, Queries, "", `[1]`, "", "must be an object"},
		{plain, Queries, "", `{"a":{"b":1},"a.b":2}`, "", `"a.b" twice`},
		{plain, Queries, "", "{\"x\":\"\xff\"}", "", "not UTF-8"},
		{plain, Queries, "", strings.Repeat(`{"a":`, 40) + "1" + strings.Repeat("}", 40), "", "nested more than"},
		{plain, Queries, "", `{"` + strings.Repeat("k", 2000) + `":1}`, "", "key of more than"},
		{plain, Queries, "", "[" + strings.Repeat("{},", maxRows) + "{}]", "", "more than 262144 rows"},
	} {
		if got, problem := through(c.layout, c.kind, c.topic, c.payload); got != c.want || !strings.Contains(problem, c.problem) || c.problem == "" && problem != "" {
			t.Errorf("%.200s gives %s and %q, want %s and %q", c.payload, got, problem, c.want, c.problem)
		}
	}
}

func TestEveryRowWithItsOwnKeyIsRefused(t *testing.T) {
	var payload strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&payload, `{"x":1,"k%d":1}`, i)
	}
	if _, problem := through(plain, Queries, "", payload.String()); !strings.Contains(problem, "cells") {
		t.Errorf("got %q", problem)
	}
}

func TestValuesComeBackAsTheStandardLibraryReadsThem(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		makers := []func() any{
			func() any { return rng.NormFloat64() * 1e10 }, func() any { return float64(rng.IntN(100)) }, func() any { return rng.IntN(2) == 0 },
			func() any { return string([]rune{rune(rng.IntN(0x2100)), '"', '\\', 'N', 'a', 'N'}) },
		}
		sent := make([]map[string]any, 1+rng.IntN(5))
		for i := range sent {
			sent[i] = map[string]any{"always": 1.0}
			for k, next := range makers {
				if sent[i][fmt.Sprint("k<", k)] = nil; rng.IntN(3) > 0 {
					sent[i][fmt.Sprint("k<", k)] = next()
				}
			}
		}
		payload, _ := json.Marshal(sent)
		rows, content, err := Layout{}.Reader(Queries).Decode(Message{Payload: payload})
		if err != nil {
			t.Fatal(err)
		}
		var got []map[string]any
		if err := json.Unmarshal(content.Form.Encode(rows), &got); err != nil || !reflect.DeepEqual(got, sent) {
			t.Fatalf("seed %d: %s comes back as %v (%v)", seed, payload, got, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{`{"x":1,"t":5,"y":2}`, `[{"tag":"x","v":"1","unit":1}]`, "{\"fields\":{\"x\":-Infinity},\"tags\":{\"a\":\"b\"}}\n{}", "1.5", `{"":{"":null}}`} {
		f.Add([]byte(seed), "plant/x")
	}
	f.Fuzz(func(t *testing.T, payload []byte, topic string) {
		for _, l := range []Layout{{}, plain, wide, long} {
			for kind := range Labels + 1 {
				r := l.Reader(kind)
				c, err := r.Read(Message{Payload: payload, Topic: topic})
				if err != nil {
					continue
				}
				if rows, err := r.Batch(c.Rows); err == nil && (rows.Rows() != len(c.Rows) || !json.Valid(Array.Encode(rows))) {
					t.Errorf("%d rows give %s", len(c.Rows), Array.Encode(rows))
				}
			}
		}
	})
}
