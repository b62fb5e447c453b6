package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// The rows lie on y = 1 + 2a - b.
const (
	cleanTable   = "k,a,b,y\np,0.5,1,1\nq,1.25,5,-1.5\nr,1000.125,2,1999.25\ns,,7,4\nt,-3,3,-8\nu,2,1234,-1229\n"
	cleanResults = "k,prediction,status\np,1,ok\nq,-1.5,ok\nr,1999.25,ok\ns,,invalid_input\nt,-8,ok\nu,-1229,ok\n"
)

func replacing(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

func around(before, after string) func(string) string {
	return func(text string) string { return before + text + after }
}

func inUTF16(order unicode.Endianness) func(string) string {
	return func(text string) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
}

func rewriting(pattern, with string) func(string) string {
	return func(text string) string { return regexp.MustCompile(pattern).ReplaceAllString(text, with) }
}

var savedForms = map[string]func(string) string{
	"semicolons":         replacing(",", ";"),
	"tabs":               replacing(",", "\t"),
	"bars":               replacing(",", "|"),
	"runs of spaces":     replacing(",,", "  NA ", ",", "   ", "\n", " \n  "),
	"decimal commas":     replacing(",", ";", ".", ","),
	"quoted commas":      rewriting(`(-?\d+)\.(\d+)`, `"$1,$2"`),
	"thousands commas":   replacing("1000.125", `"1,000.125"`, "1234", `"1,234"`),
	"thousands points":   replacing("1000.125", "1.000,125", "1234", "1.234", ",", ";", ".", ","),
	"thousands spaces":   replacing("1234", "1\u00a0234"),
	"byte-order mark":    around("\ufeff", ""),
	"UTF-16LE":           inUTF16(unicode.LittleEndian),
	"UTF-16BE":           inUTF16(unicode.BigEndian),
	"CRLF":               replacing("\n", "\r\n"),
	"CR":                 replacing("\n", "\r"),
	"doubled line ends":  replacing("\n", "\r\r\n"),
	"no last line end":   strings.TrimSpace,
	"title":              around("Plant 2, March\n\n", ""),
	"padded title":       around("Plant 2,,,\n,,,\n", ",,,\n,,,\n"),
	"Excel's sep line":   around("sep=,\n", ""),
	"comments":           replacing("k,", "# by hand\n# 2024\nk,", "r,", "# recalibrated\nr,", "-1229\n", "-1229\n# end\n"),
	"notes below":        around("", "\nSource: the historian, line 2\n(6 rows)\n"),
	"totals":             around("", "Total,1000.875,1252,765.75\n"),
	"stray spaces":       replacing(",", " , ", "\n", " \n"),
	"trailing delimiter": replacing("\n", ",\n"),
	"all quoted":         rewriting(`[^,\n]+`, `"$0"`),
	"capitals":           replacing("a,b,y", "A,B,Y"),
	"NA":                 replacing(",,", ",NA,"),
	"NaN":                replacing(",,", ",NaN,"),
	"null":               replacing(",,", ",null,"),
	"#N/A":               replacing(",,", ",#N/A,"),
	"index":              replacing("k,", ",k,", "p,", "0,p,", "q,", "1,q,", "r,", "2,r,", "s,", "3,s,", "t,", "4,t,", "u,", "5,u,"),
	"JSON Lines": func(text string) string {
		_, rows, _ := strings.Cut(strings.Replace(text, ",,", ",null,", 1), "\n")
		return rewriting(`(.*),(.*),(.*),(.*)`, `{"y":$4, "k":"$1", "a":$2, "b":$3}`)(rows)
	},
}

func TestSavedFormsGiveTheSameResults(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	clean := writeFile(t, dir, "clean.csv", cleanTable)
	for name, resave := range savedForms {
		saved := writeFile(t, dir, "saved", resave(cleanTable))
		for role, files := range map[string][2]string{"samples": {saved, clean}, "queries": {clean, saved}} {
			got := kernflow(t, "run", "ols", "--samples", files[0], "--queries", files[1], "--target", "y", "--no-impute")
			want := cleanResults
			if name == "totals" && role == "queries" { // it could be a query's name
				want += "Total,750.75,extrapolated\n"
			}
			if err := compareTables(got, want, 1e-9); err != nil {
				t.Errorf("%s in the %s: %v", name, role, err)
			}
		}
	}
}

func TestFilesFromPandasPolarsPyarrowAndR(t *testing.T) {
	t.Parallel()
	const want = "note,prediction\nplain,1\n\"say \"\"hi\"\"\",-1.5\n\"a, b; c\",1999.25\nZürich,\ntwo words,-8\nx,-99995\n"
	// Each day is 86,400 seconds after the last, from 2024-03-05.
	days := writeFile(t, t.TempDir(), "days.csv", "day,n\n1709596800,0\n1709683200,1\n")
	files, err := os.ReadDir("testdata/peers")
	if err != nil || len(files) < 18 {
		t.Fatalf("found %d files: %v", len(files), err)
	}
	for _, file := range files {
		if path := filepath.Join("testdata/peers", file.Name()); filepath.Ext(path) != ".py" {
			if err := compareTables(kernflow(t, "run", "ols", "--samples", path, "--target", "y", "--no-impute"), want, 1e-9); err != nil {
				t.Errorf("%s: %v", path, err)
			}
			if err := compareTables(kernflow(t, "run", "ols", "--samples", days, "--target", "n", "--queries", path), "prediction\n0\n1\n2\n3\n4\n5\n", 1e-9); err != nil {
				t.Errorf("the dates in %s: %v", path, err)
			}
		}
	}
}

func TestGCTWithItsClasses(t *testing.T) {
	t.Parallel()
	got := kernflow(t, "run", "kpca", "--samples", dataset(t, "genes/all_aml_test.gct"), "--label", "label")
	if !strings.HasPrefix(got, "id,label,pc1,pc2,status\nALL 19769 TA+ Norel,ALL,") || strings.Count(got, ",ALL,") != 21 || strings.Count(got, ",AML,") != 14 {
		t.Errorf("got %.200s", got)
	}
}
