package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// page returns a page of a process's --http address, or nothing if that does not answer.
func (r *rig) page(address, path string) (code int, text string) {
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, "http://"+address+path, nil)
	r.must(err)
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func TestASinksNameHasOneOwnerAndLookingIsHarmless(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--sync-every 1h")
	r.pushLine("")
	queries, results := lineJob(100)
	r.write("q.csv", queries)
	r.start("sink --model line --out standing.csv")
	eventually(r, "the sink is listed", func() bool { return strings.Contains(r.run("kernflow status"), "default") })
	r.expect(r.start("sink --model line --out other.csv"), 1, "another sink has that name")

	looker := r.start("sink --model line")
	r.run("ingest --model line --batch-rows 10 q.csv")
	eventually(r, "both have all rows", func() bool {
		return compareTables(r.read("standing.csv"), results, 1e-9) == nil && compareTables(looker.stdout.String(), results, 1e-9) == nil
	})
}

func TestARetiredSinkShowsInHealthUntilItIsRemoved(t *testing.T) {
	t.Parallel()
	r, address := newRig(t), freeAddress(t)
	broker := r.serve("--sync-every 1h")
	r.write("line.csv", "x,y\n0,1\n1,3\n")
	r.run("kernflow fit ols --samples line.csv --target y --out line.kfm")
	r.run("kernflow model push line line.kfm --result-mb 1")
	old := r.start("sink --model line --name old --out old.csv")
	r.start("sink --model line --name new --out new.csv --http " + address)
	eventually(r, "both sinks are listed", func() bool { return strings.Contains(r.run("kernflow status"), "new, old") })
	old.stop()

	queries, results := lineJob(100_000)
	r.write("q.csv", queries)
	r.run("ingest --model line --batch-rows 2000 q.csv")
	const advice = "kernflow job rm line default --sink old"
	eventually(r, "health names the sink", func() bool {
		code, text := r.page(address, "/healthz")
		return code == http.StatusServiceUnavailable && strings.Contains(text, advice)
	})
	r.expect(r.start("kernflow health "+address), 1, advice)
	if _, text := r.page(address, "/metrics"); !strings.Contains(text, `kernflow_blocked{model="line"} 1`) || !strings.Contains(r.run("kernflow status"), advice) {
		t.Errorf("the gauge or status does not show the standstill:\n%s", text)
	}

	r.run(advice)
	eventually(r, "the rows go on, and health is back", func() bool {
		code, _ := r.page(address, "/healthz")
		return code == http.StatusOK && strings.Count(r.read("new.csv"), "\n") > 100_000
	})
	r.same(r.read("new.csv"), results)

	broker.kill()
	if _, text := r.page(address, "/metrics"); !strings.Contains(text, "kernflow_backlog_batches{") || !strings.Contains(text, "kernflow_status_age_seconds") {
		t.Errorf("the gauges have gone with the broker:\n%s", text)
	}
}

// The expected predictions are those of least squares on the rows that the model should hold.
func TestLiveSamplesArePulledKeptOrDiscarded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--sync-every 1h")
	r.pushLine("")
	r.write("live.csv", "x,y\n0,3\n1,\n1,9\n")
	r.write("q.csv", "x\n0\n1\n")
	const fitted, learned = "prediction\n1\n3\n", "prediction\n2\n6\n"
	r.run("ingest --model line --learn live.csv")
	r.expect(r.start("kernflow model pull line live.kfm --live"), 0, "with 2 live samples")
	r.same(r.run("kernflow apply live.kfm --queries q.csv"), learned)
	r.run("kernflow model pull line plain.kfm")
	r.same(r.run("kernflow apply plain.kfm --queries q.csv"), fitted)

	r.expect(r.start("kernflow model push line line.kfm"), 0, "kept 2 live samples")
	r.same(r.run("kernflow ask --model line q.csv"), learned)
	r.expect(r.start("kernflow model push line line.kfm --discard-samples"), 0, "discarded 2 live samples")
	r.same(r.run("kernflow ask --model line q.csv"), fitted)
}

func TestRowsWithoutALabelDoNotFillTheLog(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--sync-every 1h")
	r.write("line.csv", "x,y\n0,1\n1,3\n")
	r.run("kernflow fit ols --samples line.csv --target y --window 2 --out line.kfm")
	r.run("kernflow model push line line.kfm --input-mb 1")
	r.write("sparse.csv", "x,y\n0,0\n"+strings.Repeat("5,\n", 200_000)+"1,10\n")
	r.run("ingest --model line --learn sparse.csv")
	r.write("q.csv", "x\n2\n")
	r.same(r.run("kernflow ask --model line q.csv"), "prediction\n20\n")
	r.run("kernflow model push line line.kfm")
}

func TestASourceThatWasRotatedIsSentWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--sync-every 1h")
	r.pushLine("")
	want := "prediction\n"
	for _, life := range []struct{ from, to, firstNew int }{{0, 5, 0}, {0, 8, 5}, {8, 10, 8}, {10, 30, 10}} {
		text := "x\n"
		for x := life.from; x < life.to; x++ {
			if text += fmt.Sprintln(x); x >= life.firstNew {
				want += fmt.Sprintln(1 + 2*x)
			}
		}
		r.write("log.csv", text)
		r.run("ingest --model line --source log log.csv")
	}
	r.start("sink --model line --out got.csv")
	eventually(r, "every row is there once", func() bool { return compareTables(r.read("got.csv"), want, 1e-9) == nil })
}

func TestWorkersShareOutModels(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--workers 0 --sync-every 1h")
	r.pushLine("")
	r.run("kernflow model push other line.kfm")
	r.awaitLog(r.start("worker --models other,future"), "msg=serving")
	r.write("q.csv", "x\n2\n")
	r.same(r.run("kernflow ask --model other q.csv"), "prediction\n5\n")
	r.expect(r.start("kernflow ask --model line q.csv"), 1, `serves model "line"`)
}
