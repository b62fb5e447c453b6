package events

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/watch/live"
)

// told is what the events so far have said of a model.
type told struct {
	// Warnings has those that are not resolved, by their problem's key.
	Warnings map[string]Event `json:"warnings"`
	Digest   string           `json:"digest"`
	// Pending are stored with the change that they tell of, so that they keep their keys if the process is killed.
	Pending []Event `json:"pending,omitempty"`
}

const toldName = "told.json"

type watcher struct {
	*Outbox
	model string
	told  told
	// doubted has the keys of the problems that came or went in the last status. One that is undone in the next is no event.
	doubted map[string]bool
}

// Watch adds an event whenever one of the page's warnings comes or goes, or the model is replaced. It returns when ctx ends.
func (o *Outbox) Watch(ctx context.Context, session *service.Session, model string) error {
	w := &watcher{Outbox: o, model: model, told: told{Warnings: map[string]Event{}}}
	if err := o.load(toldName, &w.told); err != nil {
		return err
	} else if err := w.tell(nil); err != nil {
		return err
	}
	for status, read := range session.Monitor.Statuses(ctx, model) {
		if err := w.tell(append(w.changes(status, read), w.warnings(live.Problems(status, read), read)...)); err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) tell(events []Event) error {
	if w.told.Pending = append(w.told.Pending, events...); len(w.told.Pending) == 0 {
		return nil
	} else if err := w.store(toldName, w.told); err != nil {
		return err
	} else if err := w.Add(w.told.Pending); err != nil {
		return err
	}
	w.told.Pending = nil
	return w.store(toldName, w.told)
}

func (w *watcher) event(kind, about, unit, text string, at time.Time) Event {
	return Event{Event: kind, Key: fmt.Sprintf("%s-%d-%s-%s", w.model, at.UnixNano(), kind, keyOf(about)), Model: w.model, Unit: unit, Time: timeText(at), Text: sentence(w.model, text)}
}

func (w *watcher) warnings(problems []live.Problem, now time.Time) (events []Event) {
	doubted, present := map[string]bool{}, map[string]bool{}
	for _, p := range problems {
		_, known := w.told.Warnings[p.Key]
		if present[p.Key] = true; known || strings.Split(p.Key, "/")[0] == "alarm" { // alarms have events of their own
			continue
		} else if doubted[p.Key] = !w.doubted[p.Key]; w.doubted[p.Key] {
			w.told.Warnings[p.Key] = w.event("warning", p.Key, p.Unit, p.Text, now)
			events = append(events, w.told.Warnings[p.Key])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(w.told.Warnings)) {
		if present[key] {
			continue
		} else if doubted[key] = !w.doubted[key]; w.doubted[key] {
			warning := w.told.Warnings[key]
			cause, _, _ := strings.Cut(strings.TrimPrefix(warning.Text, w.model+": "), ";")
			events = append(events, w.event("resolved", key, warning.Unit, "resolved: "+cause, now))
			delete(w.told.Warnings, key)
		}
	}
	w.doubted = doubted
	return events
}

func (w *watcher) changes(status flow.ModelStatus, now time.Time) []Event {
	before := w.told.Digest
	if w.told.Digest = status.Digest; before == "" {
		_ = w.store(toldName, w.told) // the next event stores it too
	} else if before != status.Digest {
		return []Event{w.event("model_changed", "", "", "the model has been replaced", now)}
	}
	return nil
}
