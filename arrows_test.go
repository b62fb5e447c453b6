package kernflow_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/kernflow/kernflow"

	arrow      = "github.com/apache/arrow"
	gonum      = "gonum.org/v1/gonum"
	nats       = "github.com/nats-io"
	natsServer = "github.com/nats-io/nats-server"
	parquet    = "github.com/parquet-go"
	mqtt       = "github.com/eclipse"
	postgres   = "github.com/jackc"
)

// mayImport lists the packages of this module that each one may import outside
// its tests. A name covers the packages below it too, and need not exist.
var mayImport = map[string][]string{
	".":        nil,
	"cmd":      {"internal/cli"},
	"e2e":      nil,
	"examples": {"codec", "flow", "model", "numerics"},

	"codec":    nil,
	"flow":     {"codec", "internal/durable", "internal/message"},
	"model":    {"codec", "numerics", "internal/column", "internal/fit", "internal/model"},
	"numerics": {"internal/eigen", "internal/kdtree", "internal/parallel", "internal/record", "internal/vec"},

	// Without codec, column and the others that are missing here, cli cannot touch a row.
	"internal/cli": {
		"flow", "numerics", "internal/audit", "internal/backtest", "internal/broker", "internal/classify", "internal/client", "internal/drift", "internal/estimator", "internal/fit", "internal/input",
		"internal/session", "internal/live", "internal/metrics", "internal/model", "internal/output", "internal/pipeline", "internal/plot", "internal/score", "internal/series", "internal/study", "internal/table", "internal/vec",
	},
	"internal/pipeline": {
		"codec", "flow", "numerics", "internal/alarm", "internal/broker", "internal/client", "internal/column", "internal/estimator", "internal/fit", "internal/input", "internal/metrics",
		"internal/demo", "internal/live", "internal/page", "internal/message", "internal/model", "internal/output", "internal/plot", "internal/remote", "internal/score", "internal/series", "internal/table", "internal/vec",
	},
	"internal/plot": {
		"codec", "numerics", "internal/alarm", "internal/backtest", "internal/chart", "internal/column", "internal/durable", "internal/input", "internal/model",
		"internal/output", "internal/study", "internal/table",
	},
	"internal/backtest": {"codec", "numerics", "internal/audit", "internal/column", "internal/fit", "internal/input", "internal/model", "internal/output", "internal/series"},
	"internal/study":    {"numerics", "internal/classify", "internal/model", "internal/parallel"},
	"internal/metrics":  {"codec", "flow", "numerics", "internal/broker", "internal/client", "internal/column", "internal/live", "internal/page", "internal/score"},
	"internal/page":     {"flow", "internal/client", "internal/live"},
	"internal/live":     {"codec", "flow", "numerics", "internal/alarm", "internal/column", "internal/model", "internal/score"},
	"internal/demo":     {"codec", "numerics", "internal/column", "internal/fit", "internal/model"},
	"internal/client":   {"flow", "internal/broker"},
	"internal/input":    {"codec", "internal/column", "internal/durable", "internal/model", "internal/series", "internal/table", "internal/transform"},
	"internal/output":   {"codec", "internal/durable", "internal/table"},
	"internal/score":    {"codec", "numerics", "internal/column"},
	"internal/audit":    {"internal/model"},
	"internal/fit": {
		"codec", "numerics", "internal/audit", "internal/classify", "internal/column", "internal/drift", "internal/estimator", "internal/model",
		"internal/parallel", "internal/series", "internal/transform", "internal/vec",
	},
	"internal/model":     {"codec", "numerics", "internal/classify", "internal/column", "internal/drift", "internal/estimator", "internal/parallel", "internal/series", "internal/transform", "internal/vec"},
	"internal/series":    {"codec", "numerics", "internal/column", "internal/drift"},
	"internal/session":   nil,
	"internal/drift":     nil,
	"internal/alarm":     {"codec", "internal/column"},
	"internal/estimator": {"codec", "numerics", "internal/alarm", "internal/classify", "internal/column"},
	"internal/transform": {"codec", "numerics", "internal/column"},
	"internal/column":    {"codec", "numerics"},
	"internal/message":   {"codec"},
	"internal/remote":    {"codec", "internal/client", "internal/message"},
	"internal/table":     {"codec", "internal/message", "internal/parquet"},
	"internal/parquet":   {"codec"},
	"internal/broker":    {"internal/durable"},
	"internal/classify":  {"numerics", "internal/kdtree", "internal/parallel", "internal/record", "internal/vec"},
	"internal/eigen":     {"internal/parallel", "internal/vec"},
	"internal/kdtree":    {"internal/parallel", "internal/vec"},
	"internal/chart":     nil,
	"internal/durable":   nil,
	"internal/parallel":  nil,
	"internal/record":    nil,
	"internal/vec":       nil,
}

// basics import nothing of ours, and any package may import them.
var basics = []string{"internal/alike", "internal/effort", "internal/feedback", "internal/interrupt", "internal/setting", "internal/timestamp", "internal/words"}

// cliLibraries is all that cli may import from outside the module: enough to parse and print.
var cliLibraries = []string{
	"github.com/alecthomas/kong", "github.com/kballard/go-shellquote", "github.com/schollz/progressbar", "github.com/willabides/kongplete", "golang.org/x/term",
	"cmp", "context", "encoding/json", "errors", "fmt", "io", "log/slog", "math", "os", "reflect", "runtime", "slices", "strconv", "strings", "sync", "syscall", "text/tabwriter", "time",
}

// mustNotLink lists what a user of each public package is spared, however indirectly.
var mustNotLink = map[string][]string{
	"codec":    {gonum, nats},
	"flow":     {gonum, natsServer, parquet, mqtt, postgres},
	"model":    {nats, parquet, mqtt, postgres},
	"numerics": {arrow, nats},
}

func TestImportsFollowTheArrows(t *testing.T) {
	for _, p := range listPackages(t) {
		owner, allowed, found := ruleFor(mayImport, p.name())
		if !found && !within(p.name(), basics...) {
			t.Errorf("%s has no entry in mayImport; add one", p.name())
			continue
		}
		for _, path := range p.Imports {
			name, ours := strings.CutPrefix(path, module+"/")
			if ours && (!found || !within(name, slices.Concat(allowed, basics, []string{owner})...)) {
				t.Errorf("%s imports %s, but may import only %v", p.name(), name, allowed)
			} else if !ours && p.name() == "internal/cli" && !within(path, cliLibraries...) {
				t.Errorf("cli imports %s; work belongs in a package that a second front end could use", path)
			}
		}
	}
}

func TestPublicPackagesLinkOnlyWhatTheyNeed(t *testing.T) {
	for _, p := range listPackages(t) {
		_, banned, _ := ruleFor(mustNotLink, p.name())
		for _, path := range p.Deps {
			if within(path, banned...) {
				t.Errorf("%s links %s", p.name(), path)
			}
		}
	}
}

func TestOnlyCodecImportsArrow(t *testing.T) {
	for _, p := range listPackages(t) {
		for _, path := range p.Imports {
			if within(path, arrow) && !within(p.name(), "codec") {
				t.Errorf("%s imports %s; go through codec", p.name(), path)
			}
		}
	}
}

type goPackage struct {
	ImportPath    string
	Imports, Deps []string
}

func (p goPackage) name() string {
	if p.ImportPath == module {
		return "."
	}
	return strings.TrimPrefix(p.ImportPath, module+"/")
}

func within(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		return path == root || strings.HasPrefix(path, root+"/")
	})
}

func ruleFor(rules map[string][]string, name string) (owner string, rule []string, found bool) {
	for owner, rule := range rules {
		if within(name, owner) {
			return owner, rule, true
		}
	}
	return "", nil, false
}

func listPackages(t *testing.T) []goPackage {
	t.Helper()
	dependOnSourceTree(t)
	var stderr bytes.Buffer
	list := exec.CommandContext(t.Context(), "go", "list", "-json=ImportPath,Imports,Deps", "./...")
	list.Stderr = &stderr
	out, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &stderr)
	}
	var packages []goPackage
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	if !slices.ContainsFunc(packages, func(p goPackage) bool { return p.name() == "numerics" }) {
		t.Fatalf("go list found no numerics in %s; was the module renamed?", module)
	}
	return packages
}

// dependOnSourceTree reads every folder, because the test cache cannot see what
// go list reads and would otherwise keep a pass after an import changes.
func dependOnSourceTree(t *testing.T) {
	t.Helper()
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
