package file

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/connector"
	ct "github.com/kernflow/kernflow/internal/connector/connectortest"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
)

func open(t *testing.T, text, name string, o table.Options) connector.Source {
	path := filepath.Join(t.TempDir(), "rows")
	ct.Must(t, os.WriteFile(path, []byte(text), 0o600))
	source, err := OpenSource(t.Context(), input.Source{Path: path, Options: o}, name, feedback.Discard)
	ct.Must(t, err)
	t.Cleanup(source.Close)
	return source
}

func TestFlagsAndTheModelsRulesBothApply(t *testing.T) {
	for _, text := range []string{"x\n1\n-999\nBad\nNA\n2\n", `[{"x":1},{"x":-999},{"x":"Bad"},{"x":"NA"},{"x":2}]`} {
		source, into := open(t, text, "", table.Options{Missing: []string{"-999"}}), ct.NewIntake()
		into.Takes.Spec.Rules.Missing = []string{"Bad"}
		ct.Must(t, source.Check(t.Context(), into.Takes))
		into.Expect(t, source, "1 ~ ~ ~ 2")
	}
}

func TestAFileGoesByItsContentUnlessNamed(t *testing.T) {
	origin := func(text, name string) connector.Origin { return open(t, text, name, table.Options{}).Origin() }
	if a := origin("x\n1\n", ""); !a.Immutable || a != origin("x\n1\n", "") || a == origin("x\n2\n", "") {
		t.Errorf("got %+v", a)
	}
	if got := origin("x\n1\n", "plant"); got != (connector.Origin{Name: "plant"}) {
		t.Errorf("got %+v", got)
	}
}

func TestCheckNamesAMissingColumn(t *testing.T) {
	if err := open(t, "z\n1\n", "", table.Options{}).Check(t.Context(), ct.NewIntake().Takes); err == nil || !strings.Contains(err.Error(), `no column "x"`) {
		t.Errorf("got %v", err)
	}
}

func TestSamplesWithGapsAreCounted(t *testing.T) {
	into := ct.NewIntake()
	into.Takes.Learn, into.Takes.Spec.Target = true, "y"
	into.Expect(t, open(t, "x,y\n1,1\n2,\n,3\n", "", table.Options{}), "1 2 ~")
	if got := into.Tally().Incomplete; got != 2 {
		t.Errorf("counted %d, want 2", got)
	}
}

func csvIn(dir string) (connector.Destination, error) {
	return NewDestination(output.ResumableConfig{Target: output.Target{Path: filepath.Join(dir, "out.csv")}}, dir, feedback.Discard)
}

func TestEachRowOnceThroughACrash(t *testing.T) {
	dir := t.TempDir()
	ct.Destination(t, func() (connector.Destination, error) { return csvIn(dir) })
	text, err := os.ReadFile(filepath.Join(dir, "out.csv"))
	ct.Must(t, err)
	ct.Same(t, string(text), "x\n1\n2\n3\n4\n5\n")
}

func TestOtherColumnsAreAMisfit(t *testing.T) {
	to, err := csvIn(t.TempDir())
	ct.Must(t, err)
	defer to.Close()
	if err := to.Restore(t.Context(), connector.Checkpoint{JSON: []byte(`{"remote":{"query":1}}`)}); err == nil {
		t.Error("a server's checkpoint was taken for a file's")
	}
	ct.Must(t, to.Restore(t.Context(), connector.Checkpoint{}))
	ct.Write(t, to, ct.Results(t, 1, 1))
	other, err := codec.NewBatch(codec.Floats("z", []float64{1}))
	ct.Must(t, err)
	_, err = to.Align(connector.Rows{Batch: other}, nil)
	if _, ok := errors.AsType[connector.Misfit](err); !ok {
		t.Errorf("got %v", err)
	}
}
