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
)

// mayImport lists the packages of this module that each one may import outside
// its tests. A name covers the packages below it too, and need not exist.
var mayImport = map[string][]string{
	".":                 nil,
	"cmd":               {"internal/cli"},
	"codec":             nil,
	"e2e":               nil,
	"examples":          {"codec", "flow", "numerics"},
	"flow":              {"codec", "internal/durable"},
	"internal/durable":  nil,
	"numerics":          {"internal/eigen", "internal/kdtree", "internal/parallel", "internal/record", "internal/vec"},
	"internal/broker":   {"internal/durable"},
	"internal/chart":    nil,
	"internal/classify": {"numerics", "internal/kdtree", "internal/parallel", "internal/record", "internal/vec"},
	"internal/cli":      {"codec", "flow", "numerics", "internal"},
	"internal/eigen":    {"internal/parallel", "internal/vec"},
	"internal/kdtree":   {"internal/parallel", "internal/vec"},
	"internal/model":    {"codec", "numerics", "internal/classify"},
	"internal/parallel": nil,
	"internal/parquet":  {"codec"},
	"internal/record":   nil,
	"internal/study":    {"numerics", "internal/classify", "internal/parallel"},
	"internal/table":    {"codec", "internal/parquet"},
	"internal/vec":      nil,
}

// mustNotLink lists what a user of each public package is spared, however indirectly.
var mustNotLink = map[string][]string{
	"codec":    {gonum, nats},
	"flow":     {gonum, natsServer},
	"numerics": {arrow, nats},
}

func TestImportsFollowTheArrows(t *testing.T) {
	for _, p := range listPackages(t) {
		owner, allowed, found := ruleFor(mayImport, p.name())
		if !found {
			t.Errorf("%s has no entry in mayImport; add one", p.name())
			continue
		}
		for _, path := range p.Imports {
			name, ours := strings.CutPrefix(path, module+"/")
			if ours && !within(name, owner) && !within(name, allowed...) {
				t.Errorf("%s imports %s, but may import only %v", p.name(), name, allowed)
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
