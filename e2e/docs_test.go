package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	// A block that needs Docker, outside data or another terminal says so after "sh", and is not matched.
	shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```")
	// A block of YAML that names a file is saved before the script runs.
	fileBlock = regexp.MustCompile("(?ms)^```yaml file=(\\S+)\n(.*?)^```")
	goCommand = regexp.MustCompile(`(?m)^.*\bgo (test|install) .*$`)
	localLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^a-z0-9 -]`)
)

const examplePlant = "examples/plant/kernflow.yaml"

func pages(t *testing.T, root string) map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*.md", "testdata/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(root, pattern))
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = string(text)
		}
	}
	return texts
}

func TestTheManualsCommandsRun(t *testing.T) { runManual(t, "..") }

// What users wrote by following the last release's manual must keep working.
func TestTheReleasedManualsCommandsRun(t *testing.T) {
	released := os.Getenv("KERNFLOW_RELEASED")
	if released == "" {
		t.Skip("set KERNFLOW_RELEASED to a folder with the last release's source in _source to run this test")
	}
	runManual(t, filepath.Join(released, "_source"))
}

// runManual runs each page's blocks as one script, beside a copy of the test data and with a port of their own.
func runManual(t *testing.T, root string) {
	t.Parallel()
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("no bash")
	}
	for path, text := range pages(t, root) {
		var script string
		for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
			script += goCommand.ReplaceAllString(block[1], "")
		}
		if !strings.Contains(script, "kernflow ") {
			continue
		}
		t.Run(strings.TrimPrefix(path, root+"/"), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.must(os.CopyFS(filepath.Join(r.dir, "testdata"), os.DirFS(filepath.Join(root, "testdata"))))
			if plant, err := os.ReadFile(filepath.Join(root, examplePlant)); err == nil {
				r.must(os.MkdirAll(filepath.Join(r.dir, filepath.Dir(examplePlant)), 0o755))
				r.write(examplePlant, string(plant))
			}
			for _, block := range fileBlock.FindAllStringSubmatch(text, -1) {
				r.write(block[1], block[2])
			}
			r.env = append(r.env, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
			script := strings.NewReplacer(
				"go run ./cmd/", "", "127.0.0.1:4222", r.address(), "127.0.0.1:9100", freeAddress(t),
				"kernflow serve", "kernflow serve --listen "+r.address(),
			).Replace(script)
			// A job that has only just been forked can miss the first signal.
			const prologue = "trap 'while kill $(jobs -pr) 2>/dev/null; do sleep 1; done; wait' EXIT; set -euxo pipefail\n"
			r.expect(r.startCommand(exec.Command(bash, "-c", prologue+script)), 0, "")
		})
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	texts := pages(t, "..")
	for path, text := range texts {
		for _, link := range localLink.FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			_, err := os.Stat(target)
			found := link[2] == ""
			for _, title := range heading.FindAllStringSubmatch(texts[target], -1) {
				found = found || link[2] == strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
			}
			if err != nil || !found {
				t.Errorf("%s: the link %s leads nowhere", path, link[0][1:])
			}
		}
	}
}
