package cli

import (
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/kernflow/kernflow/internal/table"
)

func isTerminal(w io.Writer) bool {
	if patient, ok := w.(patientWriter); ok {
		w = patient.to
	}
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// newBar returns a bar on the terminal, or one that draws nothing. A total of -1 is unknown.
func newBar(e *env, total int64, unit string, wanted bool) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, progressbar.OptionSetWriter(e.stderr), progressbar.OptionSetVisibility(wanted && isTerminal(e.stderr)),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString(unit), progressbar.OptionSetWidth(25),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
}

// progress shows how many of a table's rows are done. Their total is estimated from the bytes read.
type progress struct {
	bar         *progressbar.ProgressBar
	table       *table.Reader
	read, total atomic.Int64
}

func startProgress(e *env, r *table.Reader, wanted bool) *progress {
	return &progress{bar: newBar(e, -1, "rows", wanted), table: r}
}

func (p *progress) sent(rows int) {
	sent := p.read.Add(int64(rows))
	if read, size := p.table.Progress(); size > 0 && read > 0 {
		p.total.Store(int64(float64(sent) * float64(size) / float64(read)))
	}
}

// A bar that cannot be drawn is no reason to stop, so its errors are dropped.
func (p *progress) done(rows int64) {
	if total := p.total.Load(); total > 0 {
		p.bar.ChangeMax64(max(total, rows+1))
	}
	_ = p.bar.Set64(rows)
}

func (p *progress) finish() { _ = p.bar.Finish() }
