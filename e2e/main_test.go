package e2e

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestScripts(t *testing.T) {
	dependOnSources()
	testdata, err := filepath.Abs("../testdata")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("TESTDATA", testdata)
			env.Setenv("KERNFLOW_KERNELS", os.Getenv("KERNFLOW_KERNELS"))
			env.Setenv("GORACE", os.Getenv("GORACE"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"near": scriptNear, "fails": scriptFails},
	})
}

// near GOT WANT compares the columns that WANT has, numbers to 1e-8.
func scriptNear(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(compareTables(ts.ReadFile(args[0]), ts.ReadFile(args[1]), 1e-8))
}

// fails STATUS PATTERN COMMAND... wants that exit status, and one line on standard error that holds the pattern.
func scriptFails(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[2], args[3:]...)
	if err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
	if text := ts.ReadFile("stderr"); !strings.Contains(text, args[1]) || strings.Count(text, "\n") != 1 {
		ts.Fatalf("want one line with %q", args[1])
	}
}

func compareTables(gotText, wantText string, tolerance float64) error {
	got, err := csv.NewReader(strings.NewReader(gotText)).ReadAll()
	if err != nil {
		return err
	}
	want, err := csv.NewReader(strings.NewReader(wantText)).ReadAll()
	if err != nil {
		return err
	}
	if len(got) != len(want) {
		return fmt.Errorf("got %d lines, want %d", len(got), len(want))
	}
	for j, name := range want[0] {
		k := slices.Index(got[0], name)
		if k < 0 {
			return fmt.Errorf("no column %q in %q", name, got[0])
		}
		for i := 1; i < len(want); i++ {
			g, notNumber := strconv.ParseFloat(got[i][k], 64)
			w, alsoNot := strconv.ParseFloat(want[i][j], 64)
			if got[i][k] != want[i][j] && (notNumber != nil || alsoNot != nil || !(math.Abs(g-w) <= tolerance*max(1, math.Abs(w)))) {
				return fmt.Errorf("row %d, %s: got %q, want %q", i, name, got[i][k], want[i][j])
			}
		}
	}
	return nil
}

func command(name string, args ...string) *exec.Cmd {
	dependOnSources()
	if name == "nats-server" {
		return exec.Command(otherServer(), args...)
	}
	return exec.Command(filepath.Join(bin, name), args...)
}

// kernflow runs a command that must succeed, and returns its standard output.
func kernflow(t testing.TB, args ...string) string {
	t.Helper()
	cmd := command("kernflow", args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("kernflow %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

func dataset(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("KERNFLOW_DATASETS")
	if dir == "" {
		t.Skip("set KERNFLOW_DATASETS to the folder of public data sets to run this test")
	}
	return filepath.Join(dir, name)
}

// column reads one column of a CSV text as numbers.
func column(t testing.TB, text, name string) (values []float64) {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	j := slices.Index(rows[0], name)
	if j < 0 {
		t.Fatalf("no column %q in %q", name, rows[0])
	}
	for _, row := range rows[1:] {
		v, err := strconv.ParseFloat(row[j], 64)
		if err != nil {
			t.Fatal(err)
		}
		values = append(values, v)
	}
	return values
}
