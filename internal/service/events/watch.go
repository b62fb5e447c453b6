package events

import (
	"cmp"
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
	Version  flow.Version     `json:"version"`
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
	// waited says the same of a version that had no origin yet.
	waited bool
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
		events, err := w.changes(ctx, session)
		if err != nil {
			return err
		} else if err := w.tell(append(events, w.warnings(live.Problems(status, read), read)...)); err != nil {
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

// changes tells of each version after the last that was told, or at the first start, of none.
func (w *watcher) changes(ctx context.Context, session *service.Session) (events []Event, err error) {
	all, err := session.Versions(ctx, w.model)
	if err != nil {
		return nil, err
	}
	last, newest := w.told.Version, all[len(all)-1]
	if newest.Number > last.Number && last.Number > 0 && newest.Time.IsZero() && !w.waited {
		w.waited = true // its push may be about to say what it is
		return nil, nil
	}
	if w.told.Version, w.waited = newest, false; last.Number == 0 {
		return nil, w.store(toldName, w.told)
	}
	for _, v := range all {
		if v.Number > last.Number || v == newest && v.Digest != last.Digest {
			text := fmt.Sprintf("version %d has taken over, by %s", v.Number, cmp.Or(v.By, "push"))
			if v.Restores > 0 {
				text += fmt.Sprint(" to version ", v.Restores)
			} else if v.Promised > 0 {
				text += fmt.Sprintf("; it promises an error of %.3g", v.Promised)
			}
			events = append(events, w.event("model_changed", fmt.Sprint(v.Number), "", text, cmp.Or(v.Time, time.Now())))
		}
	}
	return events, nil
}
