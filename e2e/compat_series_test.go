package e2e

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var newSeriesSample = flag.String("compat-series", "", "have the released commands write a series in mid-feed to this new folder of testdata/compat/series")

const storedSeriesSink = "sink --model m --out out.csv"

// carryOn sends the labels of rows from before the stop, and then more readings. It returns all results since the first.
func carryOn(r *rig, run func(string) string, start func(string) *process) string {
	sink := start(storedSeriesSink)
	run("ingest --model m --learn later-labels.csv")
	run("ingest --model m later-readings.csv")
	rows := strings.Count(r.read("later-readings.csv"), "\n") - 1 + storedSeriesRows
	eventually(r, "the sink has every row", func() bool { return strings.Count(r.read("out.csv"), "\n") > rows })
	sink.stop()
	return r.read("out.csv")
}

// Each folder was stored by a release, beside the results that this release went on to give.
func TestAStoredSeriesCarriesOnAsItsReleaseDid(t *testing.T) {
	eachFolder(t, "series/*", func(r *rig) {
		r.unpackStore()
		r.serve("")
		if err := compareTables(carryOn(r, r.run, r.start), r.read("want.csv"), 1e-7); err != nil {
			r.Error(err)
		}
		r.expect(r.start("kernflow model pull m pulled.kfm --live"), 0, "1,336 live samples") // the first four rows lack a lag or a label
	})
}

// storedSeriesRows counts the readings that the store has had.
const storedSeriesRows = 1340

// The store has a snapshot of live samples and later ones, rows that wait for labels, and readings and labels that no worker has seen.
func TestWriteSeriesSample(t *testing.T) {
	if *newSeriesSample == "" {
		t.Skip("only with -compat-series")
	}
	r, random := newMixedRig(t), rand.New(rand.NewPCG(3, 7))
	const history, stop = 200, 200 + storedSeriesRows
	var readings, labels []string
	for i, last := 0, [2]float64{}; i < stop+60; i++ {
		unit, x := i%2, random.NormFloat64()
		y := float64(unit) + math.Sin(x) + last[unit]/2 + float64(i)/1000 + random.NormFloat64()/10
		readings, labels = append(readings, fmt.Sprintf("%d,u%d,%.3f\n", i/2, unit, x)), append(labels, fmt.Sprintf("%d,u%d,%.3f\n", i/2, unit, y))
		last[unit] = x
	}
	write := func(prefix string, from, to, labelsFrom, labelsTo int) {
		r.write(prefix+"readings.csv", "t,unit,x\n"+strings.Join(readings[from:to], ""))
		r.write(prefix+"labels.csv", "t,unit,y\n"+strings.Join(labels[labelsFrom:labelsTo], ""))
	}
	send := func(from, to, labelsFrom, labelsTo int) {
		write("", from, to, labelsFrom, labelsTo)
		r.runOld("ingest --model m readings.csv")
		r.runOld("ingest --model m --learn --batch-rows 1 labels.csv")
	}

	write("", 0, history, 0, history)
	r.runOld("kernflow fit lwlr --samples readings.csv --labels labels.csv --target y --time t --by unit --lags 1 --recent-labels 1 --bias --bandwidth 2 --out m.kfm")
	broker := r.startOld(r.brokerLine("--workers 0"))
	r.runOld("kernflow model push m m.kfm --input-mb 1 --ack-wait 1s")
	worker, sink := r.startOld("worker"), r.startOld(storedSeriesSink)
	send(history, history+4, history, history+2)
	for from := history + 4; from < stop-36; from += 100 {
		send(from, from+100, from-2, from+98)
	}
	eventually(t, "the sink has every row, and there is a snapshot", func() bool {
		status := r.status().Models[0]
		return strings.Count(r.read("out.csv"), "\n") > stop-36-history && status.Backlog == 0 && status.SampleBatches < 1000
	})
	sink.stop()
	worker.stop()
	send(stop-36, stop, stop-38, stop-30)
	broker.stop()

	write("later-", stop, stop+60, stop-30, stop)
	r.packStore()
	checkpoint := "out.csv.kernflow/checkpoint.json"
	r.write(checkpoint, strings.ReplaceAll(r.read(checkpoint), r.dir, ""))
	to := filepath.Join(compatRoot, "series", *newSeriesSample)
	r.must(os.CopyFS(to, os.DirFS(r.dir))) // which never overwrites
	for _, name := range []string{"store", "readings.csv", "labels.csv", "m.kfm"} {
		r.must(os.RemoveAll(filepath.Join(to, name)))
	}

	r.startOld(r.brokerLine(""))
	r.must(os.WriteFile(filepath.Join(to, "want.csv"), []byte(carryOn(r.rig, r.runOld, r.startOld)), 0o644))
}
