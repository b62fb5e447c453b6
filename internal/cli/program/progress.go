package program

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/kernflow/kernflow/internal/base/feedback"
)

// IsTerminal reports whether a person sees what is written to a file.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// bar is drawn on standard error. Failing to draw it is no reason to stop, so its errors are dropped.
type bar struct{ drawn *progressbar.ProgressBar }

func newBar(unit string) feedback.Bar {
	return bar{progressbar.NewOptions64(-1, progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString(unit), progressbar.OptionSetWidth(25),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))}
}

func (b bar) Set(done, total int64) {
	if total > 0 {
		b.drawn.ChangeMax64(max(total, done+1)) // the total can be an estimate, and a bar that reaches it would end
	}
	_ = b.drawn.Set64(done)
}

func (b bar) Finish() { _ = b.drawn.Finish() }
