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
	excel      = "github.com/xuri"
	plotting   = "gonum.org/v1/plot"
)

// mayImport lists what each part of the module may import of the others, outside its tests.
// A name covers the packages below it too, unless one of them has an entry of its own.
var mayImport = map[string][]string{
	".":        nil,
	"bench":    {"codec", "model"},
	"cmd":      {"internal/cli"},
	"e2e":      nil,
	"examples": {"codec", "flow", "model", "numerics"},

	"codec":    nil,
	"flow":     {"codec"},
	"model":    {"codec", "numerics", "internal/fit", "internal/model"},
	"numerics": {"internal/compute"},

	"internal/base":      nil,
	"internal/compute":   {"codec"},
	"internal/series":    {"codec", "numerics", "internal/model/column", "internal/model/condition", "internal/model/drift", "internal/table/timestamp"},
	"internal/model":     {"codec", "numerics", "internal/compute", "internal/series", "internal/report/alarm", "internal/table/timestamp"},
	"internal/table":     {"codec", "internal/model", "internal/series"},
	"internal/fit":       {"codec", "numerics", "internal/compute", "internal/model", "internal/report/score", "internal/series", "internal/table"},
	"internal/report":    {"codec", "flow", "numerics", "internal/compute", "internal/fit", "internal/model", "internal/table"},
	"internal/connector": {"codec", "internal/model", "internal/series", "internal/service/client", "internal/table"},
	"internal/watch":     {"codec", "flow", "numerics", "internal/fit", "internal/model", "internal/report", "internal/series", "internal/service/client", "internal/table/scalar"},
	"internal/service":   {"codec", "flow", "numerics", "internal/compute", "internal/connector", "internal/model", "internal/report", "internal/series", "internal/table", "internal/watch"},
	"internal/local":     {"codec", "flow", "numerics", "internal/compute", "internal/fit", "internal/model", "internal/report", "internal/series", "internal/service", "internal/table"},
	"internal/versions":  {"flow", "internal/fit", "internal/model", "internal/service", "internal/table"},
	"internal/plant":     {"flow", "internal/versions", "internal/connector", "internal/fit", "internal/model", "internal/report", "internal/service", "internal/table", "internal/watch"},
	"internal/python":    {"codec", "internal/compute", "internal/fit", "internal/local", "internal/model", "internal/report", "internal/service", "internal/table"},

	// Without codec, cli cannot touch a row.
	"internal/cli": {"flow", "numerics", "internal"},
}

// basics import nothing of ours, and any package may import them.
var basics = []string{"internal/base"}

// cliLibraries is all that cli may import from outside the module: enough to parse and print.
var cliLibraries = []string{
	"github.com/alecthomas/kong", "github.com/kballard/go-shellquote", "github.com/schollz/progressbar", "github.com/willabides/kongplete", "golang.org/x/term",
	"cmp", "context", "encoding/json", "errors", "fmt", "io", "log/slog", "math", "os", "path/filepath", "reflect", "runtime", "slices", "strconv", "strings", "sync", "syscall", "text/tabwriter", "time",
}

// mustNotLink lists what each program, and a user of each public package, is spared, however indirectly.
var mustNotLink = map[string][]string{
	"cmd/worker": {natsServer, postgres, mqtt, parquet, excel, plotting, module + "/internal/watch/page"},
	"cmd/ingest": {natsServer, plotting},
	"cmd/sink":   {natsServer, plotting},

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
			} else if !ours && within(p.name(), "internal/cli") && !within(path, cliLibraries...) {
				t.Errorf("cli imports %s; work belongs in a package that a second front end could use", path)
			}
		}
	}
}

func TestProgramsAndPublicPackagesLinkOnlyWhatTheyNeed(t *testing.T) {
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
	for root, own := range rules {
		if within(name, root) && len(root) > len(owner) {
			owner, rule, found = root, own, true
		}
	}
	return owner, rule, found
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
