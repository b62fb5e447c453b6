package ingest

import (
	"cmp"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/table/input"
)

// Settings are the flags of ingest that are also the keys of a source in a plant's file.
type Settings struct {
	Follow bool   `help:"Keep reading the file as it grows, and through its rotations, until stopped."`
	Source string `placeholder:"NAME" help:"Name under which progress is kept, so that a restart carries on. Default: a digest of the file, of its path with --follow, or of the topic."`
	BatchFlag
	input.Reading
}

// Check finds the settings that are wrong for a path or URL, whatever it holds.
func (s Settings) Check(from string) error {
	return cmp.Or(s.BatchFlag.Check(), s.CheckFor(from), service.CheckNames("source", cmp.Or(s.Source, "file")))
}

// Ingest returns what sends a path or URL to a model's default job.
func (s Settings) Ingest(p service.Process, from, model string) Ingest {
	return Ingest{
		Process: p, Input: s.Reading.Source(from), Follow: s.Follow,
		ProducerConfig: flow.ProducerConfig{Model: model, Source: s.Source, BatchRows: s.BatchRows},
	}
}

// BatchFlag belongs to the commands that send batches.
type BatchFlag struct {
	BatchRows int `placeholder:"N" help:"Most rows in a batch. Default: by the model's cost."`
}

// Check refuses a negative number.
func (f BatchFlag) Check() error {
	if f.BatchRows < 0 {
		return setting.Invalidf("{batch-rows} is %d; it must be at least 1", f.BatchRows)
	}
	return nil
}
