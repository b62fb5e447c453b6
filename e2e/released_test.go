package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// mixedRig runs the released commands beside today's.
type mixedRig struct {
	*rig
	released string
}

func newMixedRig(t *testing.T) mixedRig {
	released := os.Getenv("KERNFLOW_RELEASED")
	if released == "" {
		t.Skip("set KERNFLOW_RELEASED to a folder of the released commands to run this test")
	}
	t.Parallel()
	return mixedRig{newRig(t), released}
}

func (r mixedRig) oldCommand(line string) *exec.Cmd {
	words := strings.Fields(line)
	return exec.Command(filepath.Join(r.released, words[0]), words[1:]...)
}

func (r mixedRig) startOld(line string) *process { return r.startCommand(r.oldCommand(line)) }

func (r mixedRig) runOld(line string) string {
	r.Helper()
	return r.expect(r.startOld(line), 0, "").stdout.String()
}

func TestReleasedClientsWorkBesideNewOnes(t *testing.T) {
	r := newMixedRig(t)
	r.serve("--workers 0 --sync-every 1m")
	job := newLiveJob(r.rig)
	r.runOld("kernflow fit lwlr --samples history.csv --target y --degree 0 --bandwidth 1e9 --out m.kfm --window " + fmt.Sprint(liveWindow))
	r.runOld("kernflow model push m m.kfm --ack-wait 1s")
	r.startOld("sink --model m --name old --out old.csv")
	r.start("sink --model m --name new --out new.csv")
	play := func() {
		for _, run := range []func(string) string{r.runOld, r.run} {
			for _, line := range job.nextRound() {
				run(line + " --batch-rows 20")
			}
		}
		for _, name := range []string{"old.csv", "new.csv"} {
			r.awaitRow(name, fmt.Sprint("r", job.rows))
			r.same(r.read(name), job.want.String())
		}
	}
	r.awaitLog(r.start("worker"), "serving")
	play()
	r.run("kernflow model push m m.kfm --discard-samples")
	job.targets = job.targets[:100]
	play()
	r.runOld("kernflow model push m m.kfm")
	job.targets = job.targets[:100]
	play()

	for _, run := range []func(string) string{r.runOld, r.run} {
		if text := run("kernflow status"); !strings.Contains(text, "1 model") || strings.Contains(text, "FAILED") {
			t.Errorf("status:\n%s", text)
		}
		if run("kernflow model pull m pulled.kfm"); r.read("pulled.kfm") != r.read("m.kfm") {
			t.Error("the broker's model is not the one pushed")
		}
	}
}

func TestReleasedClientsRunAJobOnANewModel(t *testing.T) {
	r := newMixedRig(t)
	r.serve("--sync-every 1m")
	r.pushSmallLine("--input-mb 1 --result-mb 1")
	queries, want := lineJob(100_000)
	r.write("q.csv", queries)
	sink := r.startOld("sink --model line --job j --out out.csv")
	r.runOld("ingest --model line --job j q.csv")
	r.expect(sink, 0, "100,000 rows")
	r.same(r.read("out.csv"), want)
	r.same(r.runOld("kernflow ask --model line line.csv"), "prediction\n1\n3\n")
	r.runOld("kernflow job rm line j")
	r.runOld("kernflow model rm line")
	for name := range r.jetStream().StreamNames(t.Context()).Name() {
		t.Errorf("stream %s is left", name)
	}
}

func TestAnUpgradeInMidJobLosesNothing(t *testing.T) {
	r := newMixedRig(t)
	if otherServer() != "" {
		t.Skip("the broker to upgrade is kernflow serve")
	}
	broker := r.startOld(r.brokerLine("--workers 0"))
	r.write("line.csv", "x,y\n0,0\n1,10\n")
	r.runOld("kernflow fit ols --samples line.csv --target y --window 2 --out line.kfm")
	r.runOld("kernflow model push line line.kfm --ack-wait 1s")
	r.write("samples.csv", "x,y\n0,1\n1,3\n")
	const (
		learn   = "ingest --model line --learn samples.csv"
		send    = "ingest --model line --job j --source feed --batch-rows 30 -"
		collect = "sink --model line --job j --out out.csv"
	)
	r.runOld(learn)
	worker, sink, cmd := r.startOld("worker"), r.startOld(collect), r.oldCommand(send)
	pipe, err := cmd.StdinPipe()
	r.must(err)
	ingest := r.startCommand(cmd)
	rows, fed := 0, 0
	feed := func() {
		rows += 500
		queries, _ := lineJob(rows)
		_, err := io.WriteString(pipe, queries[fed:])
		r.must(err)
		fed = len(queries)
		r.awaitRow("out.csv", fmt.Sprint("r", rows-1))
	}
	feed()

	broker.stop()
	r.serve("--workers 0")
	feed()
	r.awaitLog(r.start("worker"), "serving")
	feed()
	worker.stop()
	feed()
	sink.stop()
	sink = r.start(collect)
	feed()
	ingest.kill()

	r.expect(r.start(learn), 0, "sent 0 rows")
	queries, want := lineJob(rows + 500)
	cmd = command("ingest", strings.Fields(send)[1:]...)
	cmd.Stdin = strings.NewReader(queries)
	r.expect(r.startCommand(cmd), 0, "sent 500 rows")
	r.expect(sink, 0, "3,000 rows")
	r.same(r.read("out.csv"), want)
}

func TestASnapshotOfTheReleasedWorkerIsRestored(t *testing.T) {
	r := newMixedRig(t)
	r.serve("--workers 0 --sync-every 1m")
	r.write("ones.csv", "x,y\n"+strings.Repeat("0,1\n1,1\n", 50))
	r.write("threes.csv", "x,y\n"+strings.Repeat("0,3\n1,3\n", 1200))
	r.write("q.csv", "id,x\na,0.5\n")
	r.runOld("kernflow fit ols --samples ones.csv --target y --out mean.kfm")
	r.runOld("kernflow model push mean mean.kfm --ack-wait 1s")
	old := r.startOld("worker")
	r.runOld("ingest --model mean --learn --batch-rows 1 threes.csv")
	eventually(t, "a snapshot trims the log", func() bool { return r.status().Models[0].SampleBatches < 2400 })
	old.kill()

	r.start("worker")
	r.run("ingest --model mean --job j q.csv")
	r.same(r.run("sink --model mean --job j"), "id,prediction\na,2.92\n") // the mean of 100 ones and 2,400 threes
}
