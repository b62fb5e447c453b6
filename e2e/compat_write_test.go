package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/codec"
)

var newVersion = flag.String("compat", "", "write samples of today's formats to this new folder of testdata/compat")

// compatFits leaves no setting to a default that a later release might improve.
var compatFits = []string{
	"lwlr.kfm lwlr --target y --bandwidth 0.7 --slopes --interval 0.9 --diagnostics",
	"lwlr-window.kfm lwlr --target y --neighbors 20 --degree 2 --ridge 0.01 --window 50 --weight w --keep all",
	"lwlr-robust.kfm lwlr --target y --span 0.5 --robust 3 --scale none --kernel epanechnikov --exact",
	"ols.kfm ols --target y --slopes --interval 0.9 --weight w",
	"ols-window.kfm ols --target y --window 30 --keep none",
	"kpca.kfm kpca --kernel pseudo-cauchy --gamma 0.5 --power 1.5 --components 3",
	"kpca-linear.kfm kpca --kernel linear",
	"kpca-landmarks.kfm kpca --kernel polynomial --gamma 0.5 --degree 2 --coef0 1 --landmarks 20",
	"kpca-monitor.kfm kpca --gamma 0.2 --variance 0.9 --monitor --confidence 0.9 --calibrate models/queries.csv",
	"kpca-svm.kfm kpca --gamma 0.2 --components 3 --label label --classifier svm",
	"kpca-knn.kfm kpca --gamma 0.2 --components 3 --label label --classifier knn",
	"kpca-nb.kfm kpca --gamma 0.2 --components 3 --label label --classifier nb",
}

func TestWriteCompatSamples(t *testing.T) {
	if *newVersion == "" {
		t.Skip("only with -compat")
	}
	r := newRig(t)
	for _, folder := range []string{"models", "answered", "wire", "sinks"} {
		r.must(os.Mkdir(filepath.Join(r.dir, folder), 0o755))
	}
	writeModels(r)
	writeAnsweredModels(r)
	writePipeline(r)
	to := filepath.Join(compatRoot, *newVersion)
	r.must(os.Mkdir(to, 0o755)) // a released version is never rewritten
	r.must(os.CopyFS(to, os.DirFS(r.dir)))
}

func writeModels(r *rig) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, name := range []string{"samples", "queries"} {
		text := "id,a,b,w,y,label\n"
		for i := range 60 {
			a, b := random.NormFloat64(), 10+3*random.NormFloat64()
			y := math.Sin(2*a) + b/5 + random.NormFloat64()/10
			text += fmt.Sprintf("r%d,%.3f,%.3f,%d,%.3f,class%d\n", i, a, b, 1+i%3, y, min(2, max(0, int(y))))
		}
		r.write("models/"+name+".csv", text)
	}
	var fits string
	for _, line := range compatFits {
		line += " --samples models/samples.csv --features a,b"
		name, fit, _ := strings.Cut(line, " ")
		r.run("kernflow fit " + fit + " --out models/" + name)
		fits += line + "\n"
	}
	r.write("models/fits.txt", fits)
}

func writeAnsweredModels(r *rig) {
	houses, err := os.ReadFile("../testdata/houses.csv")
	r.must(err)
	lines := strings.SplitAfter(string(houses), "\n")
	r.write("answered/samples.csv", strings.Join(lines[:81], ""))
	r.write("answered/queries.csv", lines[0]+strings.Join(lines[81:91], "")+"1,1,900,,wood,0\n")
	for name, fit := range map[string]string{
		"lwlr": "lwlr --target price --slopes --interval 0.9",
		"warp": "lwlr --target east --features area,price --slopes",
		"near": "lwlr --target price --near east,north --slopes",
		"ols":  "ols --target price --interval 0.9",
		"kpca": "kpca --components 2",
		"lags": "lwlr --target price --features area,east --lags 1 --recent-labels 1 --bias --interval 0.9",
		"by":   "ols --target price --by heating",
		"band": "lwlr --target price --features area --band 0.9",
		"when": "lwlr --target price --when area>60 --quantiles 0.1,0.9",
		"word": "lwlr --target heating --missing oil --features area,price --interval 0.9",
		"both": "lwlr --target price,area --family poisson --periodic east=5 --explain",
		"back": "kpca --components 2 --reconstruct",
	} {
		r.run("kernflow fit " + fit + " --samples answered/samples.csv --categories auto --impute --out answered/" + name + ".kfm")
		r.write("answered/"+name+".csv", r.run("kernflow apply answered/"+name+".kfm --queries answered/queries.csv"))
	}
	r.run("kernflow fit monitor --samples answered/samples.csv --lags 1 --confidence 0.8 --out answered/monitor.kfm")
	r.write("answered/monitor.csv", r.run("kernflow apply answered/monitor.kfm --queries answered/queries.csv"))
}

func (r *rig) writeJSON(name string, value any) {
	text, err := json.MarshalIndent(value, "", "  ")
	r.must(err)
	r.write(name, string(text)+"\n")
}

func writeMessages(r *rig) (sent []message) {
	add := func(subject, payload string, columns ...codec.Column) {
		if columns != nil {
			rows, err := codec.NewBatch(columns...)
			r.must(err)
			data, err := codec.Encode(rows)
			r.must(err)
			r.write("wire/"+payload, string(data))
		}
		header := nats.Header{"Kernflow-Version": {"1"}, "Kernflow-Source": {"plant"}, "Kernflow-Batch": {fmt.Sprint(len(sent) + 1)}}
		sent = append(sent, message{"kernflow.line." + subject, header, payload})
	}
	x := func(values ...float64) codec.Column { return codec.Floats("x", values) }
	id := func(values ...string) codec.Column { return codec.Strings("id", values, nil) }
	add("queries.broken", "no-feature.arrows", id("z"))
	add("queries.half", "queries-1.arrows", id("a", "b"), x(0, 0.5))
	add("queries.half", "queries-2.arrows", id("c"), x(1))
	add("samples", "samples.arrows", x(0, 1), codec.Floats("y", []float64{0, 10}))
	add("queries.half", "queries-3.arrows", id("d", "e"), x(0.5, 1))
	add("queries.half", "")
	r.writeJSON("wire/sent.json", sent)
	return sent
}

func (p *process) stop() {
	_ = p.Process.Signal(syscall.SIGTERM)
	<-p.done
}

// writeSnapshot teaches the model learned so many batches that a snapshot has most of them.
func writeSnapshot(r *rig) {
	text := "x,y\n"
	for i := range 1600 {
		text += fmt.Sprintf("%d,%d\n", i%7, i%11+i/100)
	}
	r.write("wire/learned.csv", text)
	r.run("kernflow fit ols --samples wire/line.csv --target y --window 1600 --out wire/learned.kfm")
	r.run("kernflow model push learned wire/learned.kfm")
	r.run("ingest --model learned --learn --batch-rows 1 --source teacher wire/learned.csv")
	eventually(r, "there is a snapshot", func() bool { return r.status().Models[0].SampleBatches < 1000 })
}

// writeFeed leaves the model fed with a snapshot of its join, a row that waits for its label, and readings that no worker has seen.
func writeFeed(r *rig) (afterWorker func()) {
	r.write("wire/fed.csv", "t,x,y\n1,1,\n2,2,1\n3,5,2\n4,1,5\n5,3,1\n")
	r.run("kernflow fit lwlr --samples wire/fed.csv --target y --time t --lags 1 --degree 0 --bandwidth 1e9 --window 2 --out wire/fed.kfm")
	r.run("kernflow model push fed wire/fed.kfm --input-mb 1")
	var text strings.Builder
	for t := range 400 {
		fmt.Fprintf(&text, "%d,%d\n", 100+t, t%7)
	}
	r.write("wire/fed-1.csv", "t,x\n"+text.String())
	r.write("wire/fed-2.csv", "t,x\n500,1\n")
	r.run("ingest --model fed --batch-rows 1 wire/fed-1.csv")
	eventually(r, "the readings are joined", func() bool { return r.status().Models[0].Backlog == 0 })
	return func() { r.run("ingest --model fed wire/fed-2.csv") }
}

func (r *rig) packStore() {
	var store bytes.Buffer
	archive := zip.NewWriter(&store)
	r.must(archive.AddFS(os.DirFS(filepath.Join(r.dir, "store"))))
	r.must(archive.Close())
	r.write("store.zip", store.String())
}

func writePipeline(r *rig) {
	sent := writeMessages(r)
	r.write("wire/line.csv", "x,y\n0,1\n1,3\n")
	r.run("kernflow fit ols --samples wire/line.csv --target y --window 2 --out wire/line.kfm")
	broker, worker := r.serve("--workers 0"), r.start("worker")
	r.run("kernflow model push line wire/line.kfm")
	r.publish(sent[:3]...)
	for _, line := range storedSinks {
		sink := r.start(line)
		checkpoint := line[strings.Index(line, "sinks/"):] + ".kernflow/checkpoint.json"
		eventually(r, "the sink has both batches", func() bool { return strings.Contains(r.read(checkpoint), `"written":4`) })
		sink.stop()
		r.write(checkpoint, strings.ReplaceAll(r.read(checkpoint), r.dir, ""))
	}
	writeSnapshot(r)
	afterWorker := writeFeed(r)
	worker.stop()
	afterWorker()
	r.publish(sent[3:5]...)
	broker.stop()
	r.packStore()

	broker = r.serve("")
	r.publish(sent[5])
	stored := r.storedResults(5)
	var results []message
	for _, query := range slices.Sorted(maps.Keys(stored)) {
		m := stored[query]
		payload := map[string]string{"rows": "result-" + query + ".arrows", "error": "result-" + query + ".json"}[m.Header.Get("Kernflow-Kind")]
		if payload != "" {
			r.write("wire/"+payload, string(m.Data))
		}
		// The broker's own headers are no part of the protocol.
		maps.DeleteFunc(m.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Nats-") })
		results = append(results, message{m.Subject, m.Header, payload})
	}
	r.writeJSON("wire/results.json", results)
	broker.stop()
	r.must(os.RemoveAll(filepath.Join(r.dir, "store")))
}
