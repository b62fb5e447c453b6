package input

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
)

func save(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSamplesAreReadAsTheSettingsSay(t *testing.T) {
	path := save(t, "plant.csv", "title\nid;t\xb0;site;y\n1;1,5;a;2\n2;Bad;b;3\n3;2,5;a;4\n")
	var reading Reading
	if err := setting.Fill(&reading, map[string]any{"delimiter": "semicolon", "decimal": "comma", "skip-lines": 1, "encoding": "latin1", "missing": "Bad"}); err != nil {
		t.Fatal(err)
	}
	spec := model.Spec{Method: model.OLS, Target: "y"}
	samples, err := reading.Source(path).Samples(t.Context(), &spec, false, feedback.Discard)
	if err != nil {
		t.Fatal(err)
	}
	defer samples.Close()
	set := model.NewSampleSet(spec)
	if err := samples.Each(t.Context(), func(rows *codec.Batch, _ int64) error { return set.Add(rows) }); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(spec.Features, []string{"t°"}) || !slices.Equal(spec.LeftOut[model.Text], []string{"site"}) {
		t.Errorf("the features are %q, without %q", spec.Features, spec.LeftOut)
	}
	if !slices.Equal(set.X.Data, []float64{1.5, 2.5}) || set.Dropped != 1 {
		t.Errorf("read %v, and dropped %d", set.X.Data, set.Dropped)
	}
}

func TestQueriesAreReadByTheModelsRules(t *testing.T) {
	r, err := Source{Path: save(t, "new.csv", "x\nBad\n-999\n2\n")}.Open(t.Context(), feedback.Discard)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	spec := model.Spec{Features: []string{"x"}, Rules: column.Rules{Missing: []string{"Bad", "-999"}}}
	rows, err := OpenRows(t.Context(), r, spec, nil, Source{}, feedback.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var got []float64
	err = rows.Each(t.Context(), 10, func(b *codec.Batch) error {
		x, _ := b.Column("x")
		values, err := x.Floats()
		got = append(got, values...)
		return err
	})
	if err != nil || fmt.Sprint(got) != "[NaN NaN 2]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestASheetNeedsOneWorkbookAmongTheInputs(t *testing.T) {
	text, workbook := save(t, "a.xlsx", "x,y\n"), save(t, "b.csv", "PK\x03\x04")
	format := Format{Sheet: "March"}
	if err := format.CheckFor(text, ""); !setting.IsInvalid(err) {
		t.Errorf("text alone gives %v", err)
	}
	if err := cmp.Or(format.CheckFor(text, workbook), format.CheckFor("-"), Format{}.CheckFor(text)); err != nil {
		t.Error(err)
	}
}
