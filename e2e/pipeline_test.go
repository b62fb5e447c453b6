package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

func TestProcessesStartInAnyOrder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	queries, want := lineJob(3000)
	r.write("q.csv", queries)
	csv, arrow := r.start("sink --model line --job j --out out.csv"), r.start("sink --model line --job j --name b --out out.arrow --stamps")
	ingest, worker := r.start("ingest --model line --job j --batch-rows 100 q.csv"), r.start("worker")
	r.awaitLog(worker, "waiting for the broker")
	r.serve("--workers 0")
	r.pushLine("")
	r.expect(ingest, 0, "sent 3,000 rows")
	r.expect(csv, 0, "3,000 rows")
	r.expect(arrow, 0, "3,000 rows")
	r.same(r.read("out.csv"), want)
	r.write("pair.csv", "prediction,query_seq\n1,2\n3,5\n")
	r.same(r.run("kernflow run ols --samples pair.csv --target query_seq --queries out.arrow --keep all"), strings.Replace(want, "prediction", "input_prediction", 1))

	// Running them again changes nothing.
	r.expect(r.start("ingest --model line --job j q.csv"), 0, "sent 0 rows")
	r.run("sink --model line --job j --out out.csv")
	r.run("sink --model line --job j --name b --out out.arrow")
	r.same(r.read("out.csv"), want)
	r.expect(r.start("sink --model line --job j --name c --out q.csv"), 1, "--overwrite")

	r.write("other.csv", "id,x\nz,2\n")
	r.expect(r.start("ingest --model line --job j other.csv"), 1, "kernflow job rm line j")
	r.run("kernflow job rm line j")
	r.run("ingest --model line --job j other.csv")
	r.run("sink --model line --job j --out out.csv")
	r.same(r.read("out.csv"), "id,prediction\nz,5\n")

	r.same(r.run("kernflow ask --model line q.csv"), want)
	r.same(r.run("kernflow apply line.kfm --queries q.csv --server "+r.address()), want)
	r.run("kernflow model pull line pulled.kfm")
	if r.read("pulled.kfm") != r.read("line.kfm") || !strings.Contains(r.run("kernflow model show line"), "(intercept)") {
		t.Error("the broker's model is not the one pushed")
	}
	if s := r.status(); len(s.Models) != 1 || len(s.Workers) != 1 || s.Workers[0].PID != worker.Process.Pid {
		t.Errorf("status: %+v", s)
	}
	r.run("kernflow model rm line")
	if list := r.run("kernflow model list"); strings.Contains(list, "line") {
		t.Errorf("still listed:\n%s", list)
	}
	if runtime.GOOS != "windows" {
		_ = worker.Process.Signal(syscall.SIGTERM)
		r.expect(worker, 0, "")
	}
}

func TestAFailedBatchIsListedAndBlocksNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	metrics := freeAddress(t)
	r.serve("--http " + metrics)
	r.pushLine("")
	conn, err := nats.Connect(r.address())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Request("kernflow.line.queries.j", []byte("hello world"), time.Minute); err != nil {
		t.Fatal(err)
	}
	queries, want := lineJob(10)
	r.write("q.csv", queries)
	r.run("ingest --model line --job j q.csv")
	r.expect(r.start("sink --model line --job j --out out.csv"), 1, "1 batch of job")
	r.same(r.read("out.csv"), want)
	if text := r.run("kernflow status"); !strings.Contains(text, "FAILED BATCH") || !strings.Contains(text, "Arrow") {
		t.Errorf("status gives no reason:\n%s", text)
	}

	r.run("kernflow health " + metrics)
	response, err := http.Get("http://" + metrics + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	for _, line := range []string{
		`kernflow_rows_total{model="line",stage="worker",status="ok"} 2`, `kernflow_rows_total{model="line",stage="worker",status="extrapolated"} 8`,
		`kernflow_batches_total{model="line",outcome="failed",stage="worker"} 1`, `kernflow_backlog_batches{model="line"} 0`,
		`kernflow_batch_seconds_count{model="line",stage="worker"} 2`,
	} {
		if !strings.Contains(string(body), line+"\n") {
			t.Errorf("no metric %s", line)
		}
	}
}

func TestModelsLearnAndSwap(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("")
	r.pushLine("--window 2")
	ask := func(id string) {
		t.Helper()
		cmd := command("kernflow", "ingest", "--model", "line", "-")
		cmd.Stdin = strings.NewReader("id,x\n" + id + ",1\n")
		r.expect(r.startCommand(cmd), 0, "")
	}
	ask("first")
	r.write("more.csv", "y,x\n0,0\n10,2\n,3\n")
	r.expect(r.start("ingest --model line --learn more.csv"), 0, "drops 1 row")
	ask("learned")
	r.run("kernflow model push line line.kfm --discard-samples")
	ask("pushed")
	r.run("kernflow fit kpca --samples line.csv --features x --kernel linear --scale none --components 1 --out k.kfm")
	r.expect(r.start("kernflow model push line k.kfm"), 1, "--force")
	r.run("kernflow model push line k.kfm --force")
	ask("forced")
	r.expect(r.start("ingest --model line --learn more.csv"), 1, "fit it again")
	r.expect(r.start("sink --model line --out old.arrow"), 2, "the default job never does")
	r.expect(r.start("sink --model line --out old.csv"), 1, "--state old.csv.kernflow")
	r.start("sink --model line --out new.csv --state old.csv.kernflow")
	eventually(t, "the sink carries on", func() bool { return strings.Contains(r.read("new.csv"), "forced") })
	r.same(r.read("old.csv"), "id,prediction\nfirst,3\nlearned,5\npushed,3\n")
	r.same(r.read("new.csv"), "id,pc1\nforced,-0.5\n")
}

func TestASinkOnAFullDiskLosesNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/full and ulimit")
	}
	t.Parallel()
	r := newRig(t)
	r.serve("")
	r.pushLine("")
	queries, want := lineJob(20_000)
	r.write("q.csv", queries)
	r.run("ingest --model line --job j --batch-rows 500 q.csv")

	// A limit on file size cuts a write off in the middle of a row, as a full disk does.
	for _, blocks := range []int{100, 300} {
		limited := fmt.Sprintf("ulimit -f %d; exec %s --model line --job j --out out.csv", blocks, filepath.Join(bin, "sink"))
		r.expect(r.startCommand(exec.Command("sh", "-c", limited)), 1, "nothing is lost")
	}
	r.run("sink --model line --job j --out out.csv")
	r.same(r.read("out.csv"), want)

	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	cmd := command("sink", "--model", "line", "--job", "j", "--name", "b")
	cmd.Stdout = full
	r.expect(r.startCommand(cmd), 1, "no space left")
	r.same(r.run("sink --model line --job j --name b"), want)
}

func TestAJobWithNoSinkIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("")
	r.write("line.csv", "x,y\n0,1\n1,3\n")
	r.run("kernflow fit ols --samples line.csv --target y --out line.kfm")
	r.run("kernflow model push line line.kfm --input-mb 1 --result-mb 1")
	queries, want := lineJob(120_000)
	r.write("q.csv", queries)
	ingest := r.start("ingest --model line --job lonely q.csv")
	eventually(t, "status names the job", func() bool { return strings.Contains(r.run("kernflow status"), `job "lonely" has no sink`) })
	if ingest.exited() {
		t.Fatal("the producer did not wait")
	}
	r.run("sink --model line --job lonely --out out.csv")
	r.expect(ingest, 0, "")
	r.same(r.read("out.csv"), want)
}

func TestAnArrowSinkMovesOnPastALossOfColumns(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("")
	r.pushLine("--band 0.9")
	cmd := command("ingest", "--model", "line", "--job", "j", "-")
	rows, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	ingest := r.startCommand(cmd)
	r.start("sink --model line --job j --name watch --out watch.csv")
	sink := r.start("sink --model line --job j --out old.arrow")
	fmt.Fprint(rows, "id,x\nbefore,1\n")
	eventually(t, "the first row is answered", func() bool { return strings.Contains(r.read("watch.csv"), "before") })
	r.run("kernflow fit ols --samples line.csv --target y --slopes --out slopes.kfm")
	r.expect(r.start("kernflow model push line slopes.kfm"), 1, `would lose columns: "band_lower", "band_upper";`)
	r.run("kernflow model push line slopes.kfm --force")
	fmt.Fprint(rows, "after,0\n")
	_ = rows.Close()
	r.expect(ingest, 0, "")
	r.expect(sink, 1, "nothing is lost")
	r.run("sink --model line --job j --state old.arrow.kernflow --out new.csv")
	r.same(r.read("new.csv"), "id,prediction,slope_x\nafter,1,2\n")
	r.write("same.csv", "prediction,y\n0,0\n1,1\n")
	r.same(r.run("kernflow run ols --samples same.csv --target y --queries old.arrow"), "id,prediction\nbefore,3\n")
}

func TestAStageThatWaitsForAMisspeltNameSaysWhatThereIs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("")
	r.pushLine("")
	r.run("ingest --model line --job monday line.csv")
	ingest, sink := r.start("ingest --model lien line.csv"), r.start("sink --model line --job mondya")
	r.awaitLog(ingest, "the broker has line")
	r.awaitLog(sink, "these have some: monday")

	const collect = "sink --model line --job monday --out out.csv"
	r.run(collect)
	r.expect(r.start(collect), 0, "complete already")
	r.run("kernflow job rm line monday")
	r.run("ingest --model line --job monday line.csv")
	r.expect(r.start(collect), 0, "replacing out.csv")
}
