package e2e

import (
	"archive/zip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/codec"
)

const compatRoot = "../testdata/compat"

// storedJobResults follow from y = 1 + 2x, and for the last two rows from the learned y = 10x.
const storedJobResults = "id,prediction\na,1\nb,2\nc,3\nd,5\ne,10\n"

// eachVersion runs a test in a copy of each folder of samples.
func eachVersion(t *testing.T, test func(r *rig)) { eachFolder(t, "v*", test) }

func eachFolder(t *testing.T, pattern string, test func(r *rig)) {
	t.Parallel()
	folders, _ := filepath.Glob(filepath.Join(compatRoot, pattern))
	if len(folders) == 0 {
		t.Fatal("no samples in " + compatRoot)
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			r := newRig(t)
			r.must(os.CopyFS(r.dir, os.DirFS(folder)))
			test(r)
		})
	}
}

func TestStoredModelsAnswerLikeFreshOnes(t *testing.T) {
	eachVersion(t, func(r *rig) {
		for line := range strings.Lines(r.read("models/fits.txt")) {
			name, fit, _ := strings.Cut(line, " ")
			r.run("kernflow model show models/" + name)
			const queries = " --queries models/queries.csv"
			if err := compareTables(r.run("kernflow apply models/"+name+queries), r.run("kernflow run "+fit+queries), 1e-7); err != nil {
				r.Errorf("%s: %v", name, err)
			}
		}
	})
}

// A fresh fit may choose better, so these models are held to the answers that they gave when they were stored.
func TestStoredTunedModelsKeepTheirAnswers(t *testing.T) {
	eachVersion(t, func(r *rig) {
		files, _ := filepath.Glob(filepath.Join(r.dir, "answered", "*.kfm"))
		if len(files) == 0 && !strings.HasSuffix(r.Name(), "/v1") {
			r.Error("no models")
		}
		for _, file := range files {
			name := "answered/" + strings.TrimSuffix(filepath.Base(file), ".kfm")
			if err := compareTables(r.run("kernflow apply "+name+".kfm --queries answered/queries.csv"), r.read(name+".csv"), 1e-7); err != nil {
				r.Errorf("%s: %v", name, err)
			}
		}
	})
}

// message is one NATS message, whose payload is in a file beside the list.
type message struct {
	Subject string      `json:"subject"`
	Header  nats.Header `json:"header"`
	Payload string      `json:"payload,omitempty"`
}

func (r *rig) messages(name string) (list []message) {
	r.must(json.Unmarshal([]byte(r.read("wire/"+name)), &list))
	return list
}

func (r *rig) jetStream() jetstream.JetStream {
	conn, err := nats.Connect(r.address())
	r.must(err)
	r.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	r.must(err)
	return js
}

func (r *rig) publish(messages ...message) {
	js := r.jetStream()
	for _, m := range messages {
		_, err := js.PublishMsg(r.Context(), &nats.Msg{Subject: m.Subject, Header: m.Header, Data: []byte(r.read("wire/" + m.Payload))})
		r.must(err)
	}
}

// storedResults waits for the first n results of the model line, and returns them by their query.
func (r *rig) storedResults(n uint64) map[string]*jetstream.RawStreamMsg {
	js := r.jetStream()
	name, err := js.StreamNameBySubject(r.Context(), "kernflow.line.results.*")
	r.must(err)
	stream, err := js.Stream(r.Context(), name)
	r.must(err)
	results := map[string]*jetstream.RawStreamMsg{}
	for seq := range n {
		eventually(r, "a result is stored", func() bool {
			m, err := stream.GetMsg(r.Context(), seq+1)
			if err == nil {
				results[m.Header.Get("Kernflow-Query")] = m
			}
			return err == nil
		})
	}
	return results
}

func (r *rig) columnsOf(payload []byte) (columns []string) {
	rows, err := codec.Decode(payload)
	r.must(err)
	for _, c := range rows.Columns() {
		columns = append(columns, c.Name()+" "+c.Type())
	}
	return columns
}

func TestStoredMessagesGetTheSameReplies(t *testing.T) {
	eachVersion(t, func(r *rig) {
		r.serve("")
		r.run("kernflow model push line wire/line.kfm")
		r.publish(r.messages("sent.json")...)
		stored := r.messages("results.json")
		results := r.storedResults(uint64(len(stored)))
		for _, want := range stored {
			got := results[want.Header.Get("Kernflow-Query")]
			if got == nil || got.Subject != want.Subject {
				r.Fatalf("got %v, want %v", got, want)
			}
			for name := range want.Header {
				varies := name == "Kernflow-Attempt" || name == "Kernflow-Query-Time"
				if value := got.Header.Get(name); value == "" || value != want.Header.Get(name) && !varies {
					r.Errorf("%s is %q in the result %v", name, value, want)
				}
			}
			switch payload := r.read("wire/" + want.Payload); want.Header.Get("Kernflow-Kind") {
			case "rows":
				if g, w := r.columnsOf(got.Data), r.columnsOf([]byte(payload)); !slices.Equal(g, w) {
					r.Errorf("got the columns %q, want %q", g, w)
				}
			case "error":
				var failure map[string]string
				if err := json.Unmarshal(got.Data, &failure); err != nil || failure["error"] == "" {
					r.Errorf("got %q, want the shape of %q", got.Data, payload)
				}
			}
		}
		r.same(r.run("sink --model line --job half"), storedJobResults)
	})
}

func (r *rig) unpackStore() {
	store, err := zip.OpenReader(filepath.Join(r.dir, "store.zip"))
	r.must(err)
	defer store.Close()
	r.must(os.CopyFS(filepath.Join(r.dir, "store"), store))
}

// The store holds a job in mid-run: answered batches that two sinks have, then samples and a batch that no worker has seen.
func TestAStoredBrokerAndItsSinksCarryOn(t *testing.T) {
	eachVersion(t, func(r *rig) {
		r.unpackStore()
		r.serve("")
		if text := r.run("kernflow status"); !strings.Contains(text, "FAILED BATCH") {
			r.Errorf("the failed batch is forgotten:\n%s", text)
		}
		r.run("kernflow model pull line pulled.kfm")
		if r.read("pulled.kfm") != r.read("wire/line.kfm") {
			r.Error("the stored model has changed")
		}
		// As a producer would after a crash, which also tests that repeats are remembered.
		r.publish(r.messages("sent.json")...)
		for _, sink := range storedSinks {
			r.run(sink)
		}
		r.same(r.read("sinks/out.csv"), storedJobResults)
		r.write("same.csv", "prediction,y\n0,0\n1,1\n")
		r.same(r.run("kernflow run ols --samples same.csv --target y --queries sinks/out.parquet"), storedJobResults)
		r.same(r.run("sink --model line --job half --name late"), storedJobResults)

		if r.read("wire/learned.csv") != "" { // the first version has no snapshots
			r.run("ingest --model learned --learn --source teacher wire/learned.csv") // which must send nothing
			r.expect(r.start("kernflow model pull learned pulled.kfm --live"), 0, "1,600 live samples")
			r.same(r.run("kernflow ask --model learned wire/line.csv"), r.run("kernflow run ols --samples wire/learned.csv --target y --queries wire/line.csv"))

			// The model gives the mean of its two newest labels. This one is for a row from before the store was saved.
			r.write("label.csv", "t,y\n450,4\n")
			r.write("next.csv", "t,x\n501,1\n")
			r.run("ingest --model fed --learn label.csv")
			r.run("ingest --model fed next.csv")
			r.start("sink --model fed --out fed.csv")
			eventually(r, "the feed goes on", func() bool { return strings.HasSuffix(r.read("fed.csv"), "\n500,3,extrapolated\n501,2.5,ok\n") })
		}
	})
}

var storedSinks = []string{
	"sink --model line --job half --out sinks/out.csv",
	"sink --model line --job half --name second --out sinks/out.parquet",
}
