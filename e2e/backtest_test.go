package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
)

func backtestErrors(t *testing.T, args ...string) (text string) {
	t.Helper()
	var report struct {
		Results []struct {
			Method string
			RMSE   float64
			Rows   int
		}
	}
	if err := json.Unmarshal([]byte(kernflow(t, append([]string{"backtest", "lwlr", "--json"}, args...)...)), &report); err != nil {
		t.Fatal(err)
	}
	for _, r := range report.Results {
		text += fmt.Sprintf("%s %.3f %d; ", r.Method, r.RMSE, r.Rows)
	}
	return text
}

// With a window of 2 and a delay of 2, row 5 sees rows 2 and 3, row 6 sees rows 3 and 4, and so does row 7, as row 5 has no label.
func TestABacktestUsesOnlyLabelsThatHaveArrived(t *testing.T) {
	dir := t.TempDir()
	got := backtestErrors(t, "--samples", writeFile(t, dir, "h.csv", "x,y\n1,100\n2,2\n3,4\n4,8\n"), "--queries", writeFile(t, dir, "q.csv", "y,x\n,5\n19,6\n24,7\n"),
		"--target", "y", "--delay", "2", "--window", "2", "--bandwidth", "1e9", "--degree", "0")
	rmse := func(a, b float64) float64 { return math.Sqrt((a*a + b*b) / 2) }
	if want := fmt.Sprintf("lwlr %.3f 2; ols %.3f 2; last-label %.3f 2; ", rmse(19-6, 24-6), rmse(19-16, 24-20), rmse(19-8, 24-8)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// The expected errors come from a NumPy replay.
func TestTurbineSoftSensor(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	files := []string{
		"--samples", dataset(t, "process/gas_turbine_2014.csv.gz"), "--queries", dataset(t, "process/gas_turbine_2015.csv.gz"),
		"--target", "NOX", "--features", "AT,AP,AH,AFDP,GTEP,TIT,TAT,TEY,CDP",
	}
	got := backtestErrors(t, append(files, "--neighbors", "700", "--ridge", "0.1", "--delay", "24", "--window", "2000")...)
	if want := "lwlr 4.259 7384; ols 6.549 7384; last-label 9.686 7384; "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	frozen := kernflow(t, append([]string{"run", "lwlr", "--cv", "time"}, files...)...)
	actual, squares := column(t, frozen, "NOX"), 0.0
	for i, predicted := range column(t, frozen, "prediction") {
		squares += (predicted - actual[i]) * (predicted - actual[i])
	}
	if rmse := math.Sqrt(squares / float64(len(actual))); !(rmse < 9.168) {
		t.Errorf("the frozen model's RMSE is %.3f, and that of OLS 9.168", rmse)
	}
}

func TestWeightsTravelWithLiveSamples(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("first.csv", "x,y,w\n0,1,1\n1,3,1\n")
	r.write("more.csv", "w,y,x\n6,10,2\n0,99,3\n")
	r.write("negative.csv", "w,y,x\n-1,10,2\n")
	r.write("q.csv", "x\n1\n")
	r.serve("")
	r.run("kernflow fit lwlr --samples first.csv --target y --weight w --degree 0 --bandwidth 1e9 --interval 0.9 --diagnostics --out m.kfm")
	r.run("kernflow model push m m.kfm")
	r.run("ingest --model m --learn more.csv")
	r.same(r.run("kernflow ask --model m q.csv"), fmt.Sprintf("prediction,distance,effective_n,upper\n8,0,%v,\n", 64.0/38))
	r.expect(r.start("ingest --model m --learn negative.csv --bad-rows stop"), 1, "cannot be negative")
	r.expect(r.start("kernflow run ols --samples negative.csv --target y --weight w"), 1, "row 1 has the weight -1")
	r.run("kernflow fit lwlr --samples first.csv --target y --weight w --bandwidth 1 --robust 1 --out robust.kfm")
	r.run("kernflow model push robust robust.kfm")
	r.expect(r.start("ingest --model robust --learn more.csv"), 1, "fit it again")
}
