// Package feedback carries notices, logs and progress from a job to the front end that shows them.
package feedback

import (
	"log/slog"
	"sync"

	"github.com/kernflow/kernflow/internal/base/setting"
)

// Reporter is given by the front end.
type Reporter struct {
	// Notice takes a sentence about a guess or a doubtful result.
	Notice func(text string)
	// Spell names the settings in notices. Nil spells them as flags.
	Spell setting.Speller
	Log   *slog.Logger
	// Progress starts to show a long task, which counts in a unit such as "rows".
	Progress func(unit string) Bar
}

// Bar shows the progress of one task.
type Bar interface {
	// Set takes a total of 0 if it is unknown.
	Set(done, total int64)
	Finish()
}

// Discard reports nothing.
var Discard = Reporter{Notice: func(string) {}, Log: slog.New(slog.DiscardHandler), Progress: func(string) Bar { return noBar{} }}

// Noticef formats a notice, where {name} in the format stands for a setting.
func (r Reporter) Noticef(format string, args ...any) {
	if r.Spell == nil {
		r.Spell = setting.Flag
	}
	r.Notice(r.Spell.Sprintf(format, args...))
}

type noBar struct{}

func (noBar) Set(_, _ int64) {}
func (noBar) Finish()        {}

// EachOnce returns a Reporter that does not repeat a notice.
func (r Reporter) EachOnce() Reporter {
	var given sync.Map
	notice := r.Notice
	r.Notice = func(text string) {
		if _, repeats := given.LoadOrStore(text, true); !repeats {
			notice(text)
		}
	}
	return r
}
