package e2e

import (
	"encoding/csv"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// The expected figures come from scikit-learn's scores.
func TestTennesseeEastman(t *testing.T) {
	t.Parallel()
	// Later than two hours in, fault 6 has driven many other sensors further out than its cause.
	const faultStarts, twoHours = 160, 40
	file := filepath.Join(t.TempDir(), "tep.kfm")
	kernflow(t, "fit", "kpca", "--samples", dataset(t, "process/tep_d00.csv"), "--gamma", fmt.Sprint(1.0/520), "--variance", "0.9",
		"--monitor", "--calibrate", dataset(t, "process/tep_d00_te.csv.gz"), "--keep", "none", "--out", file)
	if text := kernflow(t, "model", "show", file); !strings.Contains(text, "components 41") || !strings.Contains(text, "limits") {
		t.Errorf("model show:\n%s", text)
	}
	causes := map[int][]string{4: {"xmv_10", "xmeas_9"}, 6: {"xmeas_1", "xmv_3"}}
	var early, late float64
	for fault := 1; fault <= 21; fault++ {
		rows, err := csv.NewReader(strings.NewReader(kernflow(t, "apply", file, "--queries", dataset(t, fmt.Sprintf("process/tep_d%02d_te.csv.gz", fault))))).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		named := 0
		for i, row := range rows[1:] {
			alarm, suspects := row[len(row)-2] == "true", ";"+row[len(row)-1]+";"
			if alarm && i < faultStarts {
				early++
			} else if alarm {
				late++
				if c := causes[fault]; c != nil && i < faultStarts+twoHours && (strings.Contains(suspects, ";"+c[0]+";") || strings.Contains(suspects, ";"+c[1]+";")) {
					named++
				}
			}
		}
		if causes[fault] != nil && named < twoHours {
			t.Errorf("fault %d: only %d of the first %d rows name one of %v", fault, named, twoHours, causes[fault])
		}
	}
	if got := fmt.Sprintf("%.2f%% false, %.1f%% detected", 100*early/(21*faultStarts), 100*late/(21*800)); got != "1.31% false, 66.0% detected" {
		t.Error(got)
	}
}

func TestAlarmAfterCountsAcrossBatchesAndRestarts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("normal.csv", "x\n0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n")
	r.run("kernflow fit kpca --samples normal.csv --monitor --out m.kfm")
	r.write("q1.csv", "id,x\na,99\nb,99\nc,4\nd,99\ne,99\n")
	r.write("q2.csv", "id,x\nf,\ng,99\nh,99\ni,4\nj,99\n")
	r.write("all.csv", r.read("q1.csv")+strings.TrimPrefix(r.read("q2.csv"), "id,x\n"))
	want := "id,alarm,suspects\na,false,\nb,false,\nc,false,\nd,false,\ne,false,\nf,,\ng,true,x\nh,true,x\ni,false,\nj,false,\n"
	r.same(r.expect(r.start("kernflow apply m.kfm --queries all.csv --alarm-after 3 --batch-rows 2"), 0, "the first at row 7").stdout.String(), want)

	r.serve("")
	r.run("kernflow model push m m.kfm")
	for _, part := range [][2]string{{"q1.csv", "\ne,"}, {"q2.csv", "\nj,"}} {
		sink := r.start("sink --model m --alarm-after 3 --out out.csv")
		r.run("ingest --model m --batch-rows 2 " + part[0])
		eventually(t, "the rows are written and saved", func() bool {
			return strings.Contains(r.read("out.csv"), part[1]) && strings.Contains(r.read("out.csv.kernflow/checkpoint.json"), fmt.Sprintf(`"bytes":%d`, len(r.read("out.csv"))))
		})
		sink.kill()
	}
	r.same(r.read("out.csv"), want)

	r.pushLine("")
	r.expect(r.start("kernflow apply line.kfm --queries q1.csv --alarm-after 3"), 2, "--monitor")
	r.run("ingest --model line --job j q1.csv")
	r.expect(r.start("sink --model line --job j --alarm-after 3"), 1, "--monitor")
}
