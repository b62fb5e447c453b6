package cli

import (
	"strings"
	"sync"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/local"
)

type summaryFlag struct {
	Summary string `placeholder:"FILE" help:"Also write the summary, with the chosen settings and the notices, as JSON."`
}

// withSummary runs a job. others are the command's other files.
func (f summaryFlag) withSummary(e *program.Env, others []string, job func() (*local.Outcome, error)) (*local.Outcome, error) {
	if strings.HasPrefix(f.Summary, "-") {
		return nil, setting.Invalidf("--summary needs the name of a file, and is followed by %s", f.Summary)
	}
	var notices []string
	var mu sync.Mutex
	notice := e.Notice
	e.Notice = func(text string) {
		mu.Lock()
		defer mu.Unlock()
		notices = append(notices, text)
		notice(text)
	}
	return local.WriteSummary(f.Summary, others, &notices, job)
}

type plotFlag struct {
	Plot string `placeholder:"FILE" help:"Also draw the results, in a .png or .svg file."`
}
