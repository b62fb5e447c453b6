package e2e

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/codec"
)

// Each model is a mean of its labels, so an answer shows just which samples it has.
func TestAPushNeitherLosesNorRepeatsLiveSamples(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--sync-every 1m")
	fit := func(name, table, flags string) {
		r.write(name+".csv", table)
		r.run("kernflow fit lwlr --samples " + name + ".csv --target y --degree 0 --bandwidth 1e9 --out " + name + ".kfm" + flags)
	}
	fit("zeros", "g,x,y\na,0,0\na,1,0\nb,0,0\nb,1,0\n", " --by g")
	fit("fours", "g,x,y\na,0,4\na,1,4\nb,0,4\nb,1,4\n", " --by g")
	fit("only-a", "g,x,y\na,0,0\na,1,0\n", " --by g")
	fit("wider", "g,x,z,y\na,0,0,1\na,1,1,1\n", " --by g")
	r.write("q.csv", "g,x,z\na,0.5,0.5\n")
	r.write("lab.csv", "g,x,y\na,0,8\na,1,8\nb,0,8\n")
	r.write("more.csv", "g,x,y\na,0,14\n")
	push := func(arguments string, status int, said string, want float64) {
		t.Helper()
		r.expect(r.start("kernflow model push m "+arguments), status, said)
		rows, err := csv.NewReader(strings.NewReader(r.run("kernflow ask --model m q.csv"))).ReadAll()
		r.must(err)
		if got, err := strconv.ParseFloat(rows[1][slices.Index(rows[0], "prediction")], 64); err != nil || math.Abs(got-want) > 1e-9 {
			t.Fatalf("after pushing %s the answer is %v, want %v", arguments, rows[1], want)
		}
	}
	push("zeros.kfm", 0, "pushed", 0)
	r.run("ingest --model m --learn lab.csv")
	push("zeros.kfm", 0, "kept 3 live samples", 4)
	push("fours.kfm", 0, "kept 3 live samples", 6)
	push("wider.kfm --force", 1, "--discard-samples", 6)
	push("only-a.kfm", 1, `it has no g "b"`, 6)
	push("only-a.kfm --keep-samples", 0, "kept 2 live samples, and discarded 1", 4)

	r.run("kernflow model pull m backup.kfm --live")
	push("backup.kfm", 0, "kept 2 live samples", 4)
	r.run("ingest --model m --learn more.csv")
	push("backup.kfm", 0, "kept 1 live sample", 6)
	r.run("kernflow model pull m later.kfm --live")
	r.write("most.csv", "g,x,y\na,1,12\n")
	r.run("ingest --model m --learn most.csv")
	push("later.kfm", 1, "may be the same", 7)
	push("later.kfm --discard-samples", 0, "discarded 2 live samples", 6)
	push("wider.kfm --force", 0, "pushed", 1)
}

// The label of row t is t, and each model is the mean of its labels.
func TestLabelsThatAreBothLiveAndInTheFitCountOnce(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{"plain": "", "groups": "--by g", "series": "--time t --lags 1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.serve("--sync-every 1m")
			table := func(name string, from, to int) string {
				text := "t,g,x,y\n"
				for row := from; row <= to; row++ {
					text += fmt.Sprintf("%d,a,%.3f,%d\n", row, math.Sin(float64(row)), row)
				}
				r.write(name, text)
				return name
			}
			fit := func(name string, to int) {
				r.run("kernflow fit lwlr --features x --target y --degree 0 --bandwidth 1e9 --out " + name + " --samples " + table("export.csv", 1, to) + " " + flags)
			}
			// A series cannot use its first row, which has no lag.
			first := map[bool]float64{false: 1, true: 2}[name == "series"]
			r.write("q.csv", "t,g,x\n1,a,0\n2,a,0\n")
			wantMeanUpTo := func(last float64) {
				t.Helper()
				rows, err := csv.NewReader(strings.NewReader(r.run("kernflow ask --model m q.csv"))).ReadAll()
				r.must(err)
				if got, _ := strconv.ParseFloat(rows[2][slices.Index(rows[0], "prediction")], 64); math.Abs(got-(first+last)/2) > 1e-6 {
					t.Fatalf("the answer is %v, want %v", rows[2], (first+last)/2)
				}
			}

			fit("old.kfm", 40)
			r.run("kernflow model push m old.kfm")
			if name == "series" {
				r.run("ingest --model m " + table("readings.csv", 40, 121))
			}
			r.run("ingest --model m --learn " + table("lab.csv", 41, 120))
			eventually(t, "the labels are joined", func() bool { return r.status().Models[0].Backlog == 0 })
			wantMeanUpTo(120)
			fit("new.kfm", 100)
			r.expect(r.start("kernflow model push m new.kfm"), 0, "kept 80 live samples (the fit has 60 of them")
			wantMeanUpTo(120)
			fit("newest.kfm", 120)
			r.expect(r.start("kernflow model push m newest.kfm"), 0, "kept 80 live samples (the fit has 80 of them")
			wantMeanUpTo(120)
			r.run("kernflow model rollback m 1")
			wantMeanUpTo(120)
		})
	}
}

func TestAJobsNameIsRefusedAfterAnotherModelIsPushed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--sync-every 1m")
	r.write("q.csv", "id,x\na,1\n")
	push := func(table string) {
		r.write("line.csv", table)
		r.run("kernflow fit ols --samples line.csv --target y --out m.kfm")
		r.run("kernflow model push m m.kfm")
	}
	const send, collect = "ingest --model m --job first q.csv", "sink --model m --job first --out out.csv"
	for range 2 {
		push("x,y\n0,0\n1,1\n")
		r.run(send)
		r.run(collect)
		r.same(r.read("out.csv"), "id,prediction\na,1\n")
	}
	push("x,y\n0,0\n1,2\n")
	r.expect(r.start(send), 1, "an earlier model")
	r.expect(r.start(collect), 1, "an earlier model")
	r.run("kernflow job rm m first")
	r.run(send)
	r.run(collect + " --overwrite")
	r.same(r.read("out.csv"), "id,prediction\na,2\n")
}

func TestRowsGoOnceThroughAPushThatAddsAFeature(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--sync-every 1m")
	r.write("history.csv", "x,z,y\n0,0,0\n1,0,1\n0,1,0\n1,1,1\n")
	r.run("kernflow fit ols --samples history.csv --target y --features x --out narrow.kfm --keep none")
	r.run("kernflow fit ols --samples history.csv --target y --out wide.kfm --keep none")
	r.run("kernflow model push m narrow.kfm")
	r.start("sink --model m --out out.csv")
	var want []float64
	r.write("log.csv", "x,z\n")
	r.start("ingest --model m --follow log.csv")
	log, err := os.OpenFile(filepath.Join(r.dir, "log.csv"), os.O_APPEND|os.O_WRONLY, 0)
	r.must(err)
	defer log.Close()
	for round := range 3 {
		if round == 1 {
			r.run("kernflow model push m wide.kfm")
		}
		for range 5 {
			want = append(want, float64(len(want)))
			_, err := fmt.Fprintf(log, "%d,0.5\n", len(want)-1)
			r.must(err)
		}
		eventually(t, "the rows are answered", func() bool { return strings.Count(r.read("out.csv"), "\n") > len(want) })
	}
	// A producer that has not heard of the push sends z as it was typed.
	rows, err := codec.NewBatch(codec.Floats("x", []float64{15}), codec.Strings("z", []string{"0.5"}, nil))
	r.must(err)
	payload, err := codec.Encode(rows)
	r.must(err)
	_, err = r.jetStream().Publish(t.Context(), "kernflow.m.queries.default", payload)
	r.must(err)
	want = append(want, 15)
	eventually(t, "the last row is answered", func() bool { return strings.Count(r.read("out.csv"), "\n") > len(want) })
	if got := column(t, r.read("out.csv"), "prediction"); !floats.EqualApprox(got, want, 1e-9) {
		t.Errorf("the predictions are %v, want %v", got, want)
	}
}
