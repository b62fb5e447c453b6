package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"
)

func TestTheTutorialIsReproduced(t *testing.T) {
	ex0, file := dataset(t, "regression/ex0.txt"), filepath.Join(t.TempDir(), "m.kfm")
	kernflow(t, "fit", "ols", "--samples", ex0, "--target", "c3", "--features", "c2", "--out", file)
	var shown struct{ Coefficients []struct{ Value float64 } }
	if err := json.Unmarshal([]byte(kernflow(t, "model", "show", file, "--json")), &shown); err != nil {
		t.Fatal(err)
	}
	for i, want := range []float64{3.00774324, 1.69532264} {
		if got := shown.Coefficients[i].Value; math.Abs(got-want) > 5e-9 {
			t.Errorf("coefficient %d is %v, want %v", i, got, want)
		}
	}
	for k, want := range map[float64]float64{0.5: 0.9869292425124014, 0.1: 0.997890402610583} {
		out := kernflow(t, "run", "lwlr", "--samples", ex0, "--target", "c3", "--scale", "none", "--kernel", "exponential", "--bandwidth", fmt.Sprint(2*k*k))
		if got := stat.Correlation(column(t, out, "prediction"), column(t, out, "c3"), nil); math.Abs(got-want) > 1e-12 {
			t.Errorf("k = %v: the correlation is %v, want %v", k, got, want)
		}
	}
}

func TestManyBatchesComeOutInOrder(t *testing.T) {
	dir := t.TempDir()
	var queries strings.Builder
	queries.WriteString("id,x\n")
	for i := range 30_000 {
		fmt.Fprintf(&queries, "%d,%d\n", i, i%1000)
	}
	out := kernflow(t, "run", "ols", "--samples", writeFile(t, dir, "s.csv", "x,y\n0,1\n1,3\n"), "--target", "y",
		"--queries", writeFile(t, dir, "q.csv", queries.String()), "--batch-rows", "97")
	ids, predictions := column(t, out, "id"), column(t, out, "prediction")
	if len(ids) != 30_000 {
		t.Fatalf("got %d rows", len(ids))
	}
	for i, id := range ids {
		if id != float64(i) || math.Abs(predictions[i]-float64(1+2*(i%1000))) > 1e-9 {
			t.Fatalf("row %d is %v, %v", i, id, predictions[i])
		}
	}
}

func TestRowsFromAnOpenPipeAreAnswered(t *testing.T) {
	cmd := command("kernflow", "run", "ols", "--samples", writeFile(t, t.TempDir(), "s.csv", "x,y\n0,1\n1,3\n"), "--target", "y", "--queries", "-")
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(in, "id,x\nfirst,0\n")
	lines := bufio.NewScanner(out)
	lines.Scan() // the header
	if !lines.Scan() || !strings.HasPrefix(lines.Text(), "first,") {
		t.Errorf("got %q", lines.Text())
	}
	_ = in.Close()
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}

func TestAnInterruptedRunLeavesNothing(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send a process an interrupt")
	}
	outDir, tmp := t.TempDir(), t.TempDir()
	cmd := command("kernflow", "run", "ols", "--samples", "../testdata/tutorial.csv", "--target", "y", "--queries", "-", "--out", filepath.Join(outDir, "out.csv"))
	cmd.Env = append(os.Environ(), "TMPDIR="+tmp)
	in, _ := cmd.StdinPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(in, "x\n0.5\n")
	eventually(t, "the first result is written", func() bool {
		files, _ := os.ReadDir(outDir)
		if len(files) == 0 {
			return false
		}
		info, err := files[0].Info()
		return err == nil && info.Size() > 0
	})
	_ = cmd.Process.Signal(os.Interrupt)
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("exit status %d", cmd.ProcessState.ExitCode())
	}
	for _, dir := range []string{outDir, tmp} {
		if files, _ := os.ReadDir(dir); len(files) > 0 {
			t.Errorf("%s was left behind", files[0].Name())
		}
	}
}

func TestADamagedModelFileIsRefused(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "m.kfm")
	kernflow(t, "fit", "lwlr", "--samples", "../testdata/tutorial.csv", "--target", "y", "--bandwidth", "0.1", "--out", path)
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	flipped := []byte(string(whole))
	flipped[len(flipped)/2] ^= 1
	for content, want := range map[string]string{
		string(whole[:len(whole)-1]): "m.kfm is cut short", string(whole[:5]): "m.kfm is cut short",
		string(flipped): "m.kfm is damaged", "x,y\n1,2\n": "m.kfm is not a kernflow model file",
	} {
		out, err := command("kernflow", "apply", writeFile(t, dir, "m.kfm", content), "--queries", "../testdata/tutorial.csv").CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("got %v, %q; want %q", err, out, want)
		}
	}
}

func writeFile(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// eventually waits for a condition. Its limit only ends a test that hangs.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
