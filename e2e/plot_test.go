package e2e

import (
	"encoding/xml"
	"errors"
	"fmt"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// plotted runs a command with --plot, and returns its standard output, the SVG, and the SVG's texts.
func plotted(t *testing.T, args ...string) (out, svg string, texts []string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plot.svg")
	out = kernflow(t, append(args, "--plot", path)...)
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for decoder := xml.NewDecoder(strings.NewReader(string(file))); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return out, string(file), texts
		} else if err != nil {
			t.Fatal(err)
		}
		if text, ok := token.(xml.CharData); ok && strings.TrimSpace(string(text)) != "" {
			texts = append(texts, string(text))
		}
	}
}

func plotTable(t *testing.T, header string, rows int, row func(i int) string) string {
	t.Helper()
	lines := []string{header}
	for i := range rows {
		lines = append(lines, row(i))
	}
	path := filepath.Join(t.TempDir(), "table.csv")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEachPlotNamesWhatItShows(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"CURVE": "../testdata/tutorial.csv", "WINE": "../testdata/wine.csv", "MODEL": filepath.Join(t.TempDir(), "m.kfm"),
		"X":     plotTable(t, "x", 3, func(i int) string { return fmt.Sprint("0.", i+1) }),
		"BARE":  plotTable(t, "ash,hue", 5, func(i int) string { return fmt.Sprint("2,", i) }),
		"NULL":  plotTable(t, "ash,hue", 5, func(int) string { return "NA,NA" }),
		"EMPTY": plotTable(t, "x,ash,hue", 0, nil),
		"FLAT":  plotTable(t, "x,y", 9, func(i int) string { return fmt.Sprint(i, ",4") }),
		"ODD":   plotTable(t, "a,b,<i>$k^{$&\x01", 300, func(i int) string { return fmt.Sprintf("%d,%d,<g%d>", i, i*i%17, i%100) }),
		"CASES": plotTable(t, "ash,hue,Hue", 9, func(i int) string { return fmt.Sprint(i*i, ",", i, ",", i%3) }),
		"LABEL": "<i>$k^{$&\x01",
	}
	kernflow(t, "fit", "lwlr", "--samples", files["CURVE"], "--target", "y", "--interval", "0.9", "--out", files["MODEL"])
	for line, want := range map[string][]string{
		"run lwlr --samples CURVE --target y --interval 0.95":                                        {"x", "y", "200 observations", "95% interval", "fit"},
		"run ols --samples CURVE --target y --queries X":                                             {"200 samples", "3 predictions"},
		"run ols --samples FLAT --target y --interval 0.5":                                           {"9 observations", "4.0"},
		"apply MODEL --queries CURVE":                                                                {"200 observations", "90% interval"},
		"apply MODEL --queries EMPTY":                                                                {"no rows to draw"},
		"run ols --samples WINE --target proline":                                                    {"actual proline", "predicted proline", "178 rows"},
		"run ols --samples WINE --target proline --features ash,hue --queries BARE":                  {"row", "predicted proline"},
		"run ols --samples WINE --target proline --features ash,hue --queries NULL":                  {"no rows to draw"},
		"run ols --samples CASES --target Hue --queries BARE":                                        {"row", "predicted Hue"},
		"run kpca --samples WINE":                                                                    {"cultivar", "class_0", "class_2", "eigenvalue"},
		"run kpca --samples WINE --components 1":                                                     {"row", "class_1"},
		"run kpca --samples ODD --label LABEL":                                                       {"<i>$k^{$& ", "<g0>", "79 others"},
		"run kpca --samples WINE --features ash,hue --queries NULL":                                  {"no rows to draw"},
		"run kpca --samples WINE --features ash,hue --monitor":                                       {"T²", "SPE", "alarm"},
		"run kpca --samples WINE --features ash,hue --monitor --queries EMPTY":                       {"no rows to draw"},
		"run kpca --samples WINE --features ash,hue --label cultivar --classifier nb --queries BARE": {"predicted class"},
		"backtest ols --samples CURVE --queries CURVE --target y":                                    {"replayed row", "RMSE of each 4 rows", "ols"},
		"study --samples WINE --label cultivar --kernel none,linear --repeats 1 --json":              {"none", "linear", "svm", "knn", "nb"},
	} {
		args := strings.Fields(line)
		for i, arg := range args {
			if file, ok := files[arg]; ok {
				args[i] = file
			}
		}
		out, _, texts := plotted(t, args...)
		for _, text := range want {
			if !slices.Contains(texts, text) {
				t.Errorf("%s: no %q in %q", line, text, texts)
			}
		}
		if out != kernflow(t, args...) {
			t.Errorf("%s: --plot changed the results", line)
		}
	}
}

func TestAPlotIsBoundedAndIgnoresKeepAndBatches(t *testing.T) {
	t.Parallel()
	rows := plotTable(t, "a,b,y", 100_000, func(i int) string { return fmt.Sprintf("%d,%d,%d", i, i*i%101, i+i%5000) })
	args := []string{"run", "ols", "--samples", rows, "--target", "y"}
	_, all, _ := plotted(t, append(args, "--keep", "all")...)
	_, none, _ := plotted(t, append(args, "--keep", "none", "--batch-rows", "777")...)
	if all != none || len(all) > 1<<20 {
		t.Errorf("got pictures of %d and %d bytes; want the same one, under 1 MiB", len(all), len(none))
	}
}

func TestAPlotIsWholeOrAbsent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "p.PNG")
	for _, line := range []string{"run ols --target y", "backtest ols --target y --queries absent.csv", "study --label y"} {
		// The samples are absent, so an error about the plot shows that it was checked first.
		for plot, want := range map[string]string{"p.jpg": "must end in .png or .svg", "no/p.svg": "cannot write", "p.PNG": "absent.csv"} {
			cmd := command("kernflow", append(strings.Fields(line), "--samples", "absent.csv", "--plot", filepath.Join(dir, plot))...)
			if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), want) || plot != "p.PNG" && cmd.ProcessState.ExitCode() != 2 {
				t.Errorf("%s --plot %s: %v: %s", line, plot, err, out)
			}
		}
	}
	args := []string{"run", "ols", "--samples", "../testdata/tutorial.csv", "--target", "y", "--plot", path}
	if out, _ := command("kernflow", append(args, "--format", "csv", "--out", path)...).CombinedOutput(); !strings.Contains(string(out), "would overwrite") {
		t.Errorf("one name for --out and --plot: %s", out)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("failed commands left %v", left)
	}
	kernflow(t, args...)
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if picture, err := png.Decode(file); err != nil || picture.Bounds().Dx() != 1200 {
		t.Errorf("want a PNG that is 1200 pixels wide: %v", err)
	}
}
