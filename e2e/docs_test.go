package e2e

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	// A block that needs Docker, outside data or another terminal says so after "sh", and is not matched.
	// A block marked "text output" right below it has lines that its commands must print, in that order.
	shellBlock = regexp.MustCompile("(?m)^```sh\n((?:(?:[^`\n].*)?\n)*)```\n(?:\n```text output\n((?s:.*?))^```)?")
	// A block that names a file is saved before the script runs.
	fileBlock = regexp.MustCompile("(?ms)^```\\w+ file=(\\S+)\n(.*?)^```")
	goCommand = regexp.MustCompile(`(?m)^.*\bgo (test|install|mod) .*$`)
	timing    = regexp.MustCompile(`in \S+ s, \S+ a second`)
	fraction  = regexp.MustCompile(`\d+\.\d+(e-?\d+)?`)
	codeBlock = regexp.MustCompile("(?ms)^```.*?^```")
	localLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^a-z0-9 -]`)
)

const (
	examplePlant = "examples/plant/kernflow.yaml"
	// nextBlock does nothing, and parts the blocks in the shell's trace.
	nextBlock = ": next block\n"
)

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
		blocks := shellBlock.FindAllStringSubmatch(text, -1)
		for _, block := range blocks {
			script += nextBlock + goCommand.ReplaceAllString(block[1], "")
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
				r.must(os.MkdirAll(filepath.Join(r.dir, filepath.Dir(block[1])), 0o755))
				r.write(block[1], block[2])
				if strings.HasSuffix(block[1], ".go") {
					// Built in this module, the program needs no network.
					source := filepath.Join(r.dir, block[1])
					build := exec.Command("go", "build", "-C", root, "-o", filepath.Join(filepath.Dir(source), "program"), source)
					if out, err := build.CombinedOutput(); err != nil {
						t.Fatalf("%s: %v\n%s", block[1], err, out)
					}
				}
			}
			r.env = append(r.env, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
			script := strings.NewReplacer(
				"go run ./cmd/", "", "go run .", "./program",
				"127.0.0.1:4222", r.address(), "127.0.0.1:9100", freeAddress(t), "127.0.0.1:4280", freeAddress(t),
				"kernflow serve", "kernflow serve --listen "+r.address(),
			).Replace(script)
			// A job that has only just been forked can miss the first signal.
			const prologue = "trap 'while kill $(jobs -pr) 2>/dev/null; do sleep 1; done; wait' EXIT; exec >&2; set -euxo pipefail\n"
			printed := r.expect(r.startCommand(exec.Command(bash, "-c", prologue+script)), 0, "").stderr.String()
			for i, got := range strings.Split(printed, nextBlock)[1:] {
				if line := notPrinted(blocks[i][2], got); line != "" {
					t.Errorf("the page shows\n%s\nbut its commands print\n%s", line, got)
				}
			}
		})
	}
}

// notPrinted returns the first shown line that the output lacks. A line of three dots stands for any.
func notPrinted(shown, printed string) string {
	rest := strings.Split(printed, "\n")
	for line := range strings.SplitSeq(shown, "\n") {
		if line == "" || line == "..." {
			continue
		}
		at := slices.IndexFunc(rest, func(got string) bool { return sameLine(line, got) })
		if at < 0 {
			return line
		}
		rest = rest[at+1:]
	}
	return ""
}

// sameLine ignores spacing, timings, and the digits after the third, which vary with the CPU.
func sameLine(a, b string) bool {
	a, b = timing.ReplaceAllString(a, ""), timing.ReplaceAllString(b, "")
	words := func(line string) []string { return strings.Fields(fraction.ReplaceAllString(line, "#")) }
	return slices.Equal(words(a), words(b)) && slices.EqualFunc(fraction.FindAllString(a, -1), fraction.FindAllString(b, -1), func(a, b string) bool {
		x, _ := strconv.ParseFloat(a, 64)
		y, _ := strconv.ParseFloat(b, 64)
		return math.Abs(x-y) <= 1e-3*x
	})
}

func TestShownOutputMayDifferOnlyInTimingsAndLastDigits(t *testing.T) {
	const printed = "model  ols\nresults 3 rows in 0.01 s, 300 a second: 3 ok\n-1.23456,ok\n"
	for shown, missed := range map[string]string{
		"model ols\n...\n-1.23457,ok\n":                  "",
		"results 3 rows in 2.50 s, 1 a second: 3 ok\n":   "",
		"results 4 rows in 0.01 s, 300 a second: 3 ok\n": "results 4 rows in 0.01 s, 300 a second: 3 ok",
		"-1.24,ok\n":               "-1.24,ok",
		"1.23456,ok\n":             "1.23456,ok",
		"-1.23456,ok\nmodel ols\n": "model ols",
	} {
		if got := notPrinted(shown, printed); got != missed {
			t.Errorf("of %q, %q is missed, want %q", shown, got, missed)
		}
	}
}

// A stray line between a block and its output would leave that unchecked.
func TestEveryShownOutputFollowsItsCommands(t *testing.T) {
	checked := regexp.MustCompile("(?m)^```(?:sh|python)\n(?:(?:[^`\n].*)?\n)*```\n\n```text output\n")
	for path, text := range pages(t, "..") {
		shown := strings.Count(text, "```text output\n")
		if shown != len(checked.FindAllString(text, -1)) || shown == 0 && strings.Contains(path, "guides") {
			t.Errorf("%s has output that no test checks, or is a guide that shows none", path)
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	texts := pages(t, "..")
	for path, text := range texts {
		for _, link := range localLink.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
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
