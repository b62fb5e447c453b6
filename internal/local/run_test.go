package local

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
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
func line(t *testing.T, keep string) training.Training {
	return training.Training{Config: fit.Config{Spec: model.Spec{Method: model.OLS, Target: "y", Keep: keep}}, Samples: source(t, "x,y\n0,0\n1,0\n")}
}

func TestTargetsAreScoredWhateverPassesThrough(t *testing.T) {
	for keep, want := range map[string]string{
		"":             "query_target,y,prediction,status\na,3,0,ok\nb,,0,ok\nc,-3,0,ok\n",
		model.KeepAll:  "query_target,x,y,prediction,status\na,0,3,0,ok\nb,1,,0,ok\nc,1,-3,0,ok\n",
		model.KeepNone: "prediction,status\n0,ok\n0,ok\n0,ok\n",
	} {
		var out strings.Builder
		job := Job{Out: output.Target{Stdout: &out}, Executor: Executor{BatchRows: 2}}
		outcome := must(job.Run(t.Context(), line(t, keep), source(t, "query_target,x,y\na,0,3\nb,1,\nc,1,-3\n"), feedback.Discard))
		if accuracy := outcome.Tally.Regression; out.String() != want || accuracy.Rows != 2 || accuracy.RMSE() != 3 {
			t.Errorf("keep %q gives an RMSE of %v on %d rows, and\n%s", keep, accuracy.RMSE(), accuracy.Rows, &out)
		}
	}
}

func TestTypedTargetsAreScoredOnceAsTheyPassThrough(t *testing.T) {
	for _, c := range []struct {
		target, missing, want string
		rmse                  float64
	}{
		{"y", "", "y,prediction,status\n1,0,ok\n,0,ok\n7,0,ok\n", 5},
		{"y", "7", "y,prediction,status\n1,0,ok\n,0,ok\n7,0,ok\n", 1},
		{"prediction", "", "input_prediction,prediction,status\n1,0,ok\n,0,ok\n7,0,ok\n", 5},
	} {
		rows := must(codec.NewBatch(codec.Floats("x", []float64{0, 1, 1}), codec.Ints(c.target, []int64{1, 0, 7}, []bool{true, false, true})))
		queries := source(t, string(must(codec.Encode(rows))))
		queries.Options.Missing = strings.Fields(c.missing)
		training := line(t, "")
		training.Target, training.Samples = c.target, source(t, "x,"+c.target+"\n0,0\n1,0\n")
		var out strings.Builder
		outcome := must(Job{Out: output.Target{Stdout: &out}}.Run(t.Context(), training, queries, feedback.Discard))
		if rmse := outcome.Tally.RMSE(); out.String() != c.want || rmse != c.rmse {
			t.Errorf("%+v gives an RMSE of %v, and\n%s", c, rmse, &out)
		}
	}
}

func TestSamplesInOneRecordBatchReserveRoomOnce(t *testing.T) {
	const rows = 200_000
	file := must(codec.Encode(must(codec.NewBatch(codec.Floats("x", make([]float64, rows))))))
	set := must(training.ReadSamples(t.Context(), source(t, string(file)), &model.Spec{Features: []string{"x"}}, feedback.Discard))
	if room := cap(set.X.Data); set.X.Rows != rows || room > rows*11/10 {
		t.Errorf("%d rows have room for %d", set.X.Rows, room)
	}
}
