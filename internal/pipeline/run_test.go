package pipeline

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/internal/feedback"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/input"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/output"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func source(t *testing.T, text string) input.Source {
	path := filepath.Join(t.TempDir(), "table.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return input.Source{Path: path}
}

// line fits y = 0.
func line(t *testing.T, keep string) Training {
	return Training{Config: fit.Config{Spec: model.Spec{Method: model.OLS, Target: "y", Keep: keep}}, Samples: source(t, "x,y\n0,0\n1,0\n")}
}

func TestTargetsAreScoredWhateverPassesThrough(t *testing.T) {
	for keep, want := range map[string]string{
		"":             "query_target,y,prediction,status\na,3,0,ok\nb,,0,ok\nc,-3,0,ok\n",
		model.KeepAll:  "query_target,x,y,prediction,status\na,0,3,0,ok\nb,1,,0,ok\nc,1,-3,0,ok\n",
		model.KeepNone: "prediction,status\n0,ok\n0,ok\n0,ok\n",
	} {
		var out strings.Builder
		job := Job{Out: output.Target{Stdout: &out}, BatchRows: 2}
		outcome := must(job.Run(t.Context(), line(t, keep), source(t, "query_target,x,y\na,0,3\nb,1,\nc,1,-3\n"), feedback.Discard))
		if accuracy := outcome.Tally.Regression; out.String() != want || accuracy.Rows != 2 || accuracy.RMSE() != 3 {
			t.Errorf("keep %q gives an RMSE of %v on %d rows, and\n%s", keep, accuracy.RMSE(), accuracy.Rows, &out)
		}
	}
}

func TestAJobEndsWithItsWorkersError(t *testing.T) {
	ctx, training := t.Context(), line(t, "")
	d := must(deployInProcess(ctx, must(training.Fit(ctx, feedback.Discard)).Model))
	defer d.close()
	broken := errors.New("the worker broke down")
	d.work = func(context.Context) error { return broken }
	r := must(training.Samples.Open(ctx, feedback.Discard))
	defer r.Close()
	if err := (Job{}).stream(ctx, d, r, &collector{}, feedback.Discard); !errors.Is(err, broken) {
		t.Errorf("got the error %v, want the worker's", err)
	}
}
