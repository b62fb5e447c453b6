package flow

import (
	"strings"

	"github.com/kernflow/kernflow/flow/internal/wire"
)

// The keys of the records in a model's state stream. docs/reference/wire.md describes the public ones.

func jobKey(job string) string             { return "job." + job }
func sinkKey(job, name string) string      { return "sink." + job + "." + name }
func sourceKey(job, id string) string      { return "source." + job + "." + id }
func learnerKey(id string) string          { return "learner." + id }
func attemptsKey(query uint64) string      { return "attempts." + wire.FormatUint(query) }
func failedKey(job, seq string) string     { return "failed." + job + "." + seq }
func collectedKey(job, sink string) string { return "collected." + job + "." + sink }
func loadingKey(pointer uint64, kind string) string {
	return "loading." + wire.FormatUint(pointer) + "." + kind
}
func noteKey(name string) string   { return "note." + name }
func skippedKey(seq string) string { return "skipped." + seq }

// jobOf returns the job in a key of the form kind.job...
func jobOf(key string) string { return strings.Split(key, ".")[1] }

const (
	trimKey     = "trim"
	resizeKey   = "resize"
	versionsKey = "versions"
)
