package message

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/internal/series"
)

// joined gives one message to a Joiner, and returns each row's time and features, or the error.
func joined(t *testing.T, config series.Config, payload string) string {
	t.Helper()
	var layout Layout
	if stored, err := json.Marshal(config); err != nil || json.Unmarshal(stored, &layout) != nil {
		t.Fatal(err)
	}
	b, content, err := layout.Reader(Readings).Decode(Message{Payload: []byte(payload)})
	if err != nil {
		t.Fatal(err)
	} else if content.Bad != nil {
		return content.Bad.Error()
	}
	j := series.New(config, series.Options{})
	if err := j.Readings(b, time.Time{}); err != nil {
		return err.Error()
	}
	j.End()
	out, err := j.Take()
	if err != nil {
		t.Fatal(err)
	}
	var cells []string
	for i := range out.Rows.Rows() {
		for _, c := range out.Rows.Columns() {
			cells = append(cells, string(c.AppendText(nil, i)))
		}
	}
	return strings.Join(cells, ",")
}

func TestReadingsInMessages(t *testing.T) {
	const at, shown = `"t":"2026-07-01 08:00"`, "2026-07-01T08:00:00Z"
	for _, tags := range [][]string{nil, {"tag", "v"}} {
		for _, c := range []struct{ timeOfDay, zone, payload, want string }{
			{"", "", `{` + at + `,"a":1,"b":2,"a_quality":"Bad"}`, shown + ",,2"},
			{"", "", `[{` + at + `,"a":1,"quality":192},{` + at + `,"b":2,"quality":0}]`, shown + ",1,"},
			{"", "", `{` + at + `,"a":"I/O Timeout","b":2}`, shown + ",,2"},
			{"", "", `{` + at + `,"a":null,"b":2}`, shown + ",,2"},
			{"clock", "", `{"t":"2026-07-01","clock":"8:00","a":1,"b":2}`, shown + ",1,2"},
			{"", "Asia/Tokyo", `{"t":"2026-07-01 17:00","a":1,"b":2}`, shown + ",1,2"},
			{"", "Asia/Tokyo", `{"t":"2026-07-01T10:00:00+02:00","a":1,"b":2}`, shown + ",1,2"},
			{"", "", `{"t":1782892800,"a":1,"b":2}`, shown + ",1,2"},
			{"", "", `{"t":"2026-07-01T10:00:00+02:00","a":1,"b":2}`, shown + ",1,2"},
		} {
			settings := series.Settings{Time: "t", Tags: tags, Every: time.Hour, TimeOfDay: c.timeOfDay, Timezone: c.zone}
			got := joined(t, series.Config{Settings: settings, Features: []string{"a", "b"}, Notation: series.Local}, c.payload)
			if got != c.want && (strings.HasPrefix(c.want, shown) || !strings.HasPrefix(got, c.want)) {
				t.Errorf("with tags %v, %s gives %s, want %s", tags, c.payload, got, c.want)
			}
		}
	}
}
