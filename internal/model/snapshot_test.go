package model

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
)

func TestAnyModelTakesOverTheSamplesOfAnother(t *testing.T) {
	rows, queries := plantRows(7, 60), plantRows(8, 10)
	for _, old := range []features{{encoding: true}, {encoding: true, correction: true, guard: true}, {encoding: true, groups: true, correction: true}} {
		stored := must(taught(t, old.fit(t), rows).Snapshot())
		for _, next := range []features{{}, {lwlr: true, encoding: true, guard: true}, {groups: true}} {
			restored, err := next.fit(t).Restore(t.Context(), stored)
			if next.groups && !old.groups {
				wantError(t, err, `no column "g"`)
				continue
			}
			wantClose(t, allAnswers(t, must(restored, err), queries), allAnswers(t, taught(t, next.fit(t), rows), queries), 1e-8)
		}
	}
}

func TestAModelWithACorrectionScoresTheSamplesOfOneWithout(t *testing.T) {
	rows, queries, next := plantRows(7, 60), plantRows(8, 10), features{correction: true}.fit(t)
	restored := must(next.Restore(t.Context(), must(taught(t, features{}.fit(t), rows).Snapshot())))
	wantClose(t, allAnswers(t, restored, queries), allAnswers(t, taught(t, next, rows), queries), 1e-8)
}

func TestTheSamplesOfAGroupThatIsGoneAreLeftOut(t *testing.T) {
	stored := must(taught(t, features{groups: true}.fit(t), plantRows(7, 60)).Snapshot())
	if rows := must(grouped(features{}.fit(t)).Restore(t.Context(), stored)).LearnedRows(); rows != 30 {
		t.Errorf("took %d samples, want 30", rows)
	}
}

func TestColumnsOfSamplesCannotSetTheState(t *testing.T) {
	m, rows, queries := features{correction: true, guard: true}.fit(t), plantRows(7, 20), plantRows(8, 10)
	named := withText(with(rows, arrowMean, func(int) float64 { return 99 }), arrowGuard, func(int) string { return "any note" })
	wantClose(t, allAnswers(t, taught(t, m, named), queries), allAnswers(t, taught(t, m, rows), queries), 0)
}

func TestASnapshotThatCannotBeReadIsRefused(t *testing.T) {
	m := features{groups: true, correction: true, guard: true}.fit(t)
	stored := must(taught(t, m, plantRows(7, 6)).Snapshot())
	for at := 1; at < len(stored); at += 5 {
		_, err := m.Restore(t.Context(), stored[:at])
		wantError(t, err, "damaged")
	}
	stored[len(snapshotMagic)]++
	if _, err := m.Restore(t.Context(), stored); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a later version gives the error %v", err)
	}
}

// Each folder has a model, its snapshot, and the answers that the release which stored them gave after it had learned more.
func TestReleasedSnapshotsGoOnAsTheyDid(t *testing.T) {
	folders, _ := filepath.Glob("../../testdata/compat/snapshots/*")
	if len(folders) == 0 {
		t.Fatal("no snapshots")
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			read := func(name string) []byte { return must(os.ReadFile(filepath.Join(folder, name))) }
			m := must(must(Decode(read("model.kfm"))).Restore(t.Context(), read("snapshot")))
			m = taught(t, m, must(codec.Decode(read("more.arrows"))))
			answered := must(codec.Decode(read("answers.arrows")))
			queries := must(column.Select(answered, []string{"a", "b", "c", "g"}))
			for _, name := range []string{"prediction", "lower", "upper"} {
				wantClose(t, result(t, m, queries, name), column.Floats(answered, name), 1e-7)
			}
		})
	}
}
