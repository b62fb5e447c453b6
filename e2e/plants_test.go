package e2e

import (
	"compress/gzip"
	"encoding/csv"
	"os"
	"slices"
	"strings"
	"testing"
)

// The logs of these tests are the figures in docs/reference/accuracy.md.

func (r *rig) readDataset(name string) (header []string, rows [][]string) {
	file, err := os.Open(dataset(r, name))
	r.must(err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	r.must(err)
	rows, err = csv.NewReader(text).ReadAll()
	r.must(err)
	return rows[0], rows[1:]
}

// writeColumns writes those from first up to end. No cell needs quotes.
func (r *rig) writeColumns(name string, header []string, rows [][]string, first, end int) {
	var text strings.Builder
	for _, row := range slices.Concat([][]string{header}, rows) {
		text.WriteString(strings.Join(row[first:end], ",") + "\n")
	}
	r.write(name, text.String())
}

// detection counts rows: those that are faulty or normal, and of each, those in alarm.
type detection struct{ faulty, found, normal, mistaken float64 }

// add takes a monitor's results, and the rows whose column label marks the faults.
func (d *detection) add(r *rig, results string, rows [][]string, label int) {
	got, err := csv.NewReader(strings.NewReader(results)).ReadAll()
	r.must(err)
	for i, row := range rows {
		all, raised := &d.normal, &d.mistaken
		if row[label] == "1.0" {
			all, raised = &d.faulty, &d.found
		}
		if *all++; got[i+1][slices.Index(got[0], "alarm")] == "true" {
			*raised++
		}
	}
}

func (d *detection) expect(t *testing.T, leastF1, mostFalse float64) {
	f1, mistaken := 2*d.found/(d.faulty+d.found+d.mistaken), d.mistaken/d.normal
	if t.Logf("| %.1f%% | %.1f%% | %.3f |", 100*d.found/d.faulty, 100*mistaken, f1); !(f1 >= leastF1 && mistaken <= mostFalse) {
		t.Errorf("want an F1 of %v, with a share of at most %v false alarms", leastF1, mostFalse)
	}
}

func TestMonitorOnSKAB(t *testing.T) {
	t.Parallel()
	const normalRows = 400
	r := newRig(t)
	header, rows := r.readDataset("process/skab.csv.gz")
	label, name := slices.Index(header, "anomaly"), slices.Index(header, "experiment")
	experiments := map[string][][]string{}
	for _, row := range rows {
		experiments[row[name]] = append(experiments[row[name]], row)
	}
	var d detection
	for _, rows := range experiments {
		r.writeColumns("normal.csv", header, rows[:normalRows], 1, label)
		r.writeColumns("later.csv", header, rows[normalRows:], 1, label)
		d.add(r, r.run("kernflow run monitor --samples normal.csv --queries later.csv"), rows[normalRows:], label)
	}
	d.expect(t, 0.75, 0.13)
}

func TestMonitorOnBATADAL(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	header, rows := r.readDataset("process/batadal_normal.csv.gz")
	label := slices.Index(header, "ATT_FLAG")
	r.writeColumns("normal.csv", header, rows, 0, label)
	header, rows = r.readDataset("process/batadal_test.csv.gz")
	r.writeColumns("later.csv", header, rows, 0, label)
	var d detection
	d.add(r, r.run("kernflow run monitor --time time --samples normal.csv --queries later.csv"), rows, label)
	d.expect(t, 0.86, 0.065)
}

func TestAutomaticLagsOnRareLabelsOfASulfurUnit(t *testing.T) {
	t.Parallel()
	const historyRows, labelEvery = 7000, 30
	r := newRig(t)
	header, rows := r.readDataset("process/sru.csv.gz")
	for i, row := range rows {
		if i%labelEvery != 0 {
			clear(row[slices.Index(header, "h2s"):])
		}
	}
	r.writeColumns("history.csv", header, rows[:historyRows], 0, len(header))
	r.writeColumns("later.csv", header, rows[historyRows:], 0, len(header))
	for _, target := range []string{"h2s", "so2"} {
		flags := "lwlr --samples history.csv --queries later.csv --time time --features u1,u2,u3,u4,u5 --delay 30 --bias --target " + target
		chosen, byHand := r.backtest(flags+" --lags auto"), r.backtest(flags + " --lags 1,3,5,7,9,15").Results[0].RMSE
		if t.Logf("%s: %+v; by hand %.3g", target, chosen, byHand); chosen.Results[0].RMSE > 1.1*byHand {
			t.Fail()
		}
	}
}
