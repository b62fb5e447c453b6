package sink

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/connector"
	ct "github.com/kernflow/kernflow/internal/connector/connectortest"
	"github.com/kernflow/kernflow/internal/connector/registry"
	"github.com/kernflow/kernflow/internal/report"
	"github.com/kernflow/kernflow/internal/table/output"
)

func csvIn(t *testing.T, dir string) connector.Destination {
	out, err := registry.Destination{Out: output.Target{Path: filepath.Join(dir, "out.csv")}}.New(dir, feedback.Discard)
	ct.Must(t, err)
	t.Cleanup(out.Close)
	return out
}

func TestACheckpointHoldsThePositionAndTheProgress(t *testing.T) {
	dir := t.TempDir()
	var before, after report.Progress
	out := csvIn(t, dir)
	ct.Must(t, restore(t.Context(), out, &before, nil, dir, ""))
	ct.Write(t, out, ct.Results(t, 1, 1, 2))
	before.Failed, before.Tally.Rows = 1, 2
	checkpoint, err := save(out, before)
	ct.Must(t, err)
	out.Close()

	out = csvIn(t, dir)
	ct.Must(t, restore(t.Context(), out, &after, checkpoint, dir, ""))
	ct.Write(t, out, ct.Results(t, 2, 3))
	ct.Must(t, out.Finish(t.Context()))
	text, err := os.ReadFile(filepath.Join(dir, "out.csv"))
	ct.Must(t, err)
	ct.Same(t, string(text), "x\n1\n2\n3\n")
	if after.Failed != 1 || after.Tally.Rows != 2 {
		t.Errorf("restored %+v", after)
	}
	if err := restore(t.Context(), out, &after, checkpoint[1:], dir, ""); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
}

func TestChangedColumnsAreLeftForALaterSink(t *testing.T) {
	dir := t.TempDir()
	out := csvIn(t, dir)
	ct.Must(t, out.Restore(t.Context(), connector.Checkpoint{}))
	ct.Write(t, out, ct.Results(t, 1, 1))
	var b report.Batch
	var err error
	b.Batch, err = codec.NewBatch(codec.Floats("z", []float64{1}))
	ct.Must(t, err)
	if _, err := alignFor(out, dir, nil)(b); !errors.Is(err, flow.ErrDeclined) {
		t.Errorf("got %v", err)
	}
}
