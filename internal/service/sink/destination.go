package sink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/report"
	"github.com/kernflow/kernflow/internal/report/alarm"
	"github.com/kernflow/kernflow/internal/table/message"
)

func rowsOf(b report.Batch) connector.Rows {
	return connector.Rows{Batch: b.Batch, Query: b.Query, Stored: b.Stored, Varying: b.Varying}
}

// alignFor is the stage that gives a batch the destination's columns. If it cannot, the batch is left for a later sink.
func alignFor(out connector.Destination, dir string, isResult func(string) (bool, error)) report.Stage {
	return func(b report.Batch) (*codec.Batch, error) {
		rows, err := out.Align(rowsOf(b), isResult)
		if _, changed := errors.AsType[connector.Misfit](err); changed {
			return nil, fmt.Errorf("the columns changed at batch %d, %w, so %w; nothing is lost: start this sink again with --state %s and a new --out",
				b.Query, err, flow.ErrDeclined, dir)
		}
		return rows, err
	}
}

// spreadKeys is the stage that gives every key of the rows a column.
func spreadKeys(b report.Batch) (*codec.Batch, error) {
	if _, found := b.Column(message.ExtraColumn); !found {
		return b.Batch, nil
	}
	common, rare := message.Keys(b.Batch)
	return message.Arrange(b.Batch, append(rare, common...))
}

// writeTo is the stage that writes. It logs refused rows at most once a minute.
func writeTo(ctx context.Context, out connector.Destination, log *slog.Logger) report.Stage {
	var warned time.Time
	total := 0
	return func(b report.Batch) (*codec.Batch, error) {
		refused, err := out.Write(ctx, rowsOf(b))
		if total += len(refused); len(refused) > 0 && time.Since(warned) > time.Minute {
			warned = time.Now()
			log.Warn("a row was refused", "kept_in", refused[0].KeptIn, "key", refused[0].Key, "reason", refused[0].Reason, "refused_so_far", total)
		}
		return b.Batch, err
	}
}

// save returns a checkpoint: one JSON object, with the keys of the destination's position and of the stages' progress.
func save(out connector.Destination, progress report.Progress) (json.RawMessage, error) {
	position, err := out.Save()
	if err != nil {
		return nil, err
	}
	progress.Watch.Units = nil // see keepUnits
	keys := map[string]json.RawMessage{}
	for _, part := range []any{position, &progress} {
		data, err := json.Marshal(part)
		if err == nil {
			err = json.Unmarshal(data, &keys)
		}
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(keys)
}

// restore undoes save. The checkpoint is nil for a new sink, and dir is its folder.
func restore(ctx context.Context, out connector.Destination, progress *report.Progress, checkpoint json.RawMessage, dir, log string) error {
	var saved report.Progress
	if checkpoint != nil {
		if err := json.Unmarshal(checkpoint, &saved); err != nil {
			return fmt.Errorf("the checkpoint in %s is damaged: %w", dir, err)
		}
		*progress = saved
	}
	return out.Restore(ctx, connector.Checkpoint{JSON: checkpoint, Rows: saved.Tally.Rows, Log: log, Dir: dir})
}

// keepUnits stores each unit's running means and open alarm as a part of its own, as few of many units change at a time.
// An older checkpoint has them in its JSON, from where they move at the first save.
func keepUnits(watch *alarm.Watch) (save func() (map[string][]byte, error), restore func(map[string][]byte) error) {
	var saved alarm.Watch
	save = func() (map[string][]byte, error) {
		changed, err := watch.Changes(saved)
		if err == nil {
			saved = *watch
		}
		return changed, err
	}
	restore = func(parts map[string][]byte) (err error) {
		if len(parts) > 0 {
			saved, err = alarm.FromParts(parts)
			watch.Units = saved.Units
		}
		return err
	}
	return save, restore
}
