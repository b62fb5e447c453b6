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

func TestGatewaysMessages(t *testing.T) {
	one := Layout{Features: []string{"x"}}
	timed := Layout{Features: []string{"x"}, Time: "at"}
	units := Layout{Features: []string{"x"}, By: "unit", Groups: []string{"east", "west"}}
	const then = `"at":"2026-03-02T08:00:00Z"`
	for _, c := range []struct {
		layout                        Layout
		kind                          Kind
		topic, payload, want, problem string
	}{
		{timed, Readings, "", `{"ts":1772438400000,"values":{"x":1}}`, `{"ts":1772438400000,"x":1,` + then + `}`, ""},
		{timed, Readings, "", `{"timestamp":1772438999,"a":{"b":[{"t":1772438400,"values":{"x":1}}]}}`, `{"t":1772438400,"x":1,` + then + `}`, ""},
		{timed, Readings, "", `{"t":21.5,"x":1}`, `{"t":21.5,"x":1,"at":` + now + `}`, ""},
		{one, Queries, "", `{"id":7,"rows":[{"x":1},{"x":2,"id":8}]}`, `{"id":7,"x":1}{"id":8,"x":2}`, ""},
		{one, Queries, "", `{"x":1,"old":[{"x":2}]}`, `{"x":1,"old":"[{\"x\":2}]"}`, ""},
		{one, Queries, "", `{"set":{"x":1},"is":{"x":2}}`, `{"set.x":1,"is.x":2,"x":null}`, "under each of set, is"},
		{units, Queries, "", `{"east":[{"x":1}],"west":{"x":2}}`, `{"x":1,"unit":"east"}{"x":2,"unit":"west"}`, ""},
		{units, Queries, "plant/north", `{"x":1}`, `{"x":1,"unit":"north"}`, ""},
		{units, Queries, "tele/west/SENSOR", `{"BME":{"x":1}}`, `{"x":1,"unit":"west"}`, ""},
		{units, Queries, "plant.west.sensors.x", `1`, `{"unit":"west","x":1}`, ""},
		{units, Queries, "plant/west", `{"x":1,"unit":"east"}`, `{"x":1,"unit":"east"}`, ""},
		{one, Queries, "", `{"a":nan,"b":-NAN,"c": +Inf ,"d":-inf,"e":"a nan ","f":[nan],"x":INFINITY}`, `{"a":null,"b":null,"c":"+Inf","d":"-Inf","e":"anan","f":"[nan]","x":"+Inf"}`, ""},
		{one, Queries, "", `{"x":1nan}`, "", "not whole JSON"},
	} {
		if got, problem := through(c.layout, c.kind, c.topic, c.payload); got != c.want || !strings.Contains(problem, c.problem) || c.problem == "" && problem != "" {
			t.Errorf("%s gives %s and %q, want %s and %q", c.payload, got, problem, c.want, c.problem)
		}
	}
}

func TestAnArrayOfTagsKeepsItsQualities(t *testing.T) {
	config := series.Config{Settings: series.Settings{Time: "time", Tags: []string{"id", "v"}, Every: time.Hour}, Features: []string{"a", "b"}}
	got := joined(t, config, `{"timestamp":1772438400400,"values":[{"id":"a","v":1,"q":true,"t":1772438400000},{"id":"b","v":0,"q":false,"t":1772438400000}]}`)
	if got != "2026-03-02T08:00:00Z,1," {
		t.Errorf("got %s", got)
	}
}

func TestATimeInAnyPowerOfTenIsRightOrRefused(t *testing.T) {
	for digits := 5; digits <= 19; digits++ {
		count := "1772438400000000000"[:digits]
		got, problem := through(wide, Readings, "", `{"x":1,"t":`+count+`}`)
		if usual := digits >= 10 && digits%3 == 1; usual != strings.Contains(got, "2026-03-02T08:00:00Z") || !usual && (got != "" || problem == "") {
			t.Errorf("%s gives %s and %q", count, got, problem)
		}
	}
}

func TestOnlyARetainedReadingWithItsTimeCounts(t *testing.T) {
	const timed = `{"x":1,"y":2,"t":1772438400}`
	for _, c := range []struct {
		layout  Layout
		kind    Kind
		payload string
		rows    int
	}{
		{wide, Readings, timed, 1}, {wide, Readings, `{"value":1,"timestamp":1772438400}`, 1},
		{wide, Readings, `{"x":1}`, 0}, {wide, Readings, `1`, 0}, {wide, Readings, `{cut`, 0}, {wide, Readings, `{"up":true,"t":1772438400}`, 0},
		{wide, Labels, timed, 0}, {plain, Queries, timed, 0}, {plain, Samples, timed, 0},
	} {
		got, err := c.layout.Reader(c.kind).Read(Message{Payload: []byte(c.payload), Topic: "plant/x", Retained: true})
		if err != nil || got.Bad != nil || len(got.Rows) != c.rows {
			t.Errorf("%s of kind %d gives %v (%v)", c.payload, c.kind, got, err)
		}
	}
}

func TestAResultHasOnlyItsOwnKeys(t *testing.T) {
	for seed := range uint64(50) {
		rng := rand.New(rand.NewPCG(seed, 0))
		sent := make([]map[string]any, 1+rng.IntN(200))
		for i := range sent {
			sent[i] = map[string]any{"x": 1.0, fmt.Sprint("tag", rng.IntN(500)): []any{1.5, nil}[rng.IntN(2)]}
			for share, key := range []string{"id", "status", ExtraColumn} {
				if rng.IntN(2+10*share) == 0 {
					sent[i][key] = []any{"\"a", nil}[rng.IntN(2)]
				}
			}
		}
		payload, _ := json.Marshal(sent)
		rows, _, err := Layout{Features: []string{"x"}}.Reader(Queries).Decode(Message{Payload: payload})
		if err == nil {
			rows, err = column.Join(rows.Columns(), []codec.Column{texts("status", make([]value, len(sent)))})
		}
		if err != nil || len(rows.Columns()) > 5+rareShare {
			t.Fatalf("seed %d: %v, or too many columns", seed, err)
		}
		for _, row := range sent {
			if own, found := row["status"]; found {
				row["input_status"] = own
			}
			row["status"] = nil
		}
		var got []map[string]any
		if err := json.Unmarshal(Array.Encode(rows), &got); err != nil || !reflect.DeepEqual(got, sent) {
			t.Fatalf("seed %d: %.600s comes back as %.600s (%v)", seed, payload, Array.Encode(rows), err)
		}
	}
}
