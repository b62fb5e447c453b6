package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// bin holds the commands, built once. Under go test -race they have the race detector too.
var bin string

func TestMain(m *testing.M) {
	// The tests wait for half of their time, so two cores have room for four of them.
	if err := flag.Set("test.parallel", fmt.Sprint(max(4, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	os.Exit(buildAndRun(m))
}

func buildAndRun(m *testing.M) int {
	var err error
	bin, err = os.MkdirTemp("", "kernflow-e2e-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(bin) }()
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	// Without a debugger's tables, linking is much faster.
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", fmt.Sprint("-race=", race), "-o", bin, "../cmd/...").CombinedOutput(); err != nil {
		fmt.Printf("building the commands: %v\n%s", err, out)
		return 1
	}
	// Races are reported in files, because the tests kill many commands and ignore their exit status.
	reports := filepath.Join(bin, "race")
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0 log_path="+reports); err != nil {
		panic(err)
	}
	status := m.Run()
	found, _ := filepath.Glob(reports + ".*")
	for _, path := range found {
		report, _ := os.ReadFile(path)
		fmt.Printf("%s\n", report)
		status = 1
	}
	return status
}

// dependOnSources makes go test forget a cached result when the commands' source changes.
// The cache cannot see the build in a subprocess, but it records each folder that a running test lists.
var dependOnSources = sync.OnceFunc(func() {
	_, _ = os.Stat("../go.mod")
	for _, root := range strings.Fields("cmd codec flow internal numerics") {
		_ = filepath.WalkDir(filepath.Join("..", root), func(string, fs.DirEntry, error) error { return nil })
	}
})
