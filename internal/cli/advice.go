package cli

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/kernflow/kernflow/flow"
)

// usageAdvice follows the parser's complaint.
func usageAdvice(parser *kong.Kong, args []string, complaint string) string {
	if len(args) == 0 {
		return "see --help"
	}
	flag, unknown := strings.CutPrefix(complaint, "unknown flag --")
	flag, _, _ = strings.Cut(flag, ",")
	fitTakesIt := slices.ContainsFunc(parser.Model.Leaves(true), func(n *kong.Node) bool {
		return n.Parent != nil && n.Parent.Name == "fit" && slices.ContainsFunc(n.Flags, func(f *kong.Flag) bool { return f.Name == flag })
	})
	stray, unexpected := strings.CutPrefix(complaint, "unexpected argument ")
	switch {
	case unknown && fitTakesIt && slices.Contains([]string{"apply", "ask", "model"}, args[0]):
		return "the model holds that setting; give it to `kernflow fit`"
	case unexpected && isRegular(stray) && args[0] == "apply":
		return "name the table with --queries"
	case unexpected && isRegular(stray) && slices.Contains([]string{"run", "fit", "backtest", "study"}, args[0]):
		return "name the table with --samples; see --help"
	}
	return "see --help"
}

var identifier = regexp.MustCompile(`(?i)^(.*[ ._-])?(id|index|row|serial)$|(?-i:[a-z]I[dD])$`)

// adviseOnFeatures is for features that were chosen by default.
func adviseOnFeatures(e *env, features []string) {
	if ids := slices.DeleteFunc(slices.Clone(features), func(name string) bool { return !identifier.MatchString(name) }); len(ids) > 0 {
		e.notice("features that look like identifiers: %s; to leave them out, name the others in --features", someOf(ids))
	}
}

// adviseIfIdle names what the broker does have, as a misspelt name would make a stage wait for ever.
// It looks once, after the time that stages take to start together. The job may be empty.
func (s *session) adviseIfIdle(e *env, model, job string) (cancel func() bool) {
	return time.AfterFunc(2*time.Second, func() {
		all, err := s.Models(e.ctx)
		if err != nil {
			return
		}
		var models, jobs []string
		for _, m := range all {
			models = append(models, m.Name)
			for _, j := range m.Jobs {
				if m.Name == model && (j.Ended || j.Waiting+j.Results > 0) {
					jobs = append(jobs, j.Name)
				}
			}
		}
		if !slices.Contains(models, model) && models != nil {
			e.notice("there is no model %s yet; the broker has %s", model, someOf(models))
		} else if models != nil && job != "" && job != flow.DefaultJob && !slices.Contains(jobs, job) {
			others := ""
			if jobs != nil {
				others = "; these have some: " + someOf(jobs)
			}
			e.notice("waiting for the input of job %s%s", job, others)
		}
	}).Stop
}
