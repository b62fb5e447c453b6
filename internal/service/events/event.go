// Package events tells other systems what happens to a model: its alarms, the page's warnings, and its new versions.
// Events wait in a folder until every destination has them, so none that is down holds up a result.
package events

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/report/alarm"
)

// Event is one JSON object. docs/reference/events.md describes its fields.
type Event struct {
	Event    string   `json:"event"`
	Key      string   `json:"key"`
	Model    string   `json:"model"`
	Unit     string   `json:"unit,omitempty"`
	Time     string   `json:"time"`
	Text     string   `json:"text"`
	Suspects []string `json:"suspects,omitempty"`
}

func timeText(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// OfAlarms returns the alarms that a batch raised and cleared, in the order of its rows. by names the column of units, and
// spell writes a row's time as ISO 8601, or gives "".
func OfAlarms(model, by string, batch flow.Result, step alarm.Step, spell func(string) string) (all []Event) {
	episodes := slices.Concat(step.Raised, step.Cleared)
	// An episode is cleared by the row after its last.
	slices.SortStableFunc(episodes, func(a, b alarm.Episode) int {
		place := func(e alarm.Episode) int64 {
			if e.Open {
				return 2 * e.First
			}
			return 2*e.Last + 1
		}
		return cmp.Compare(place(a), place(b))
	})
	for _, episode := range episodes {
		e := Event{Event: "alarm_raised", Model: model, Unit: episode.Group, Time: episode.Start, Suspects: strings.FieldsFunc(episode.Suspects, func(r rune) bool { return r == ';' })}
		e.Text = "an alarm is raised; check " + cmp.Or(words.SomeOf(e.Suspects), "its sensors")
		if episode.Reading != "" {
			e.Text += " (" + episode.Reading + ")"
		}
		if !episode.Open {
			e.Event, e.Time, e.Text = "alarm_cleared", episode.End, "the alarm has cleared, after "+words.Plural(episode.Rows, "row")
		}
		if by != "" {
			e.Text = fmt.Sprintf("%s %.60q: %s", by, e.Unit, e.Text)
		}
		e.Key = fmt.Sprintf("%s-%d-%d-%s-%d", model, batch.Time.UnixNano(), batch.Query, e.Event, episode.Number)
		e.Time, e.Text = cmp.Or(spell(e.Time), timeText(batch.Time)), sentence(model, e.Text)
		all = append(all, e)
	}
	return all
}

// keyOf stands for a text in a key, which goes into a header.
func keyOf(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// A chat takes < and @ for the start of a link or a mention, and a unit's name comes from the data.
var forChats = strings.NewReplacer("<", "‹", ">", "›", "@", "＠")

func sentence(model, text string) string {
	return model + ": " + forChats.Replace(words.Printable(text))
}
