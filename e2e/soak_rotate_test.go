//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

func rotatedName(i int) string { return fmt.Sprint("out.csv.", i) }

// rotate does what logrotate would to the sink's file.
func (s *storm) rotate(way string) {
	s.sink.Lock()
	defer s.sink.Unlock()
	out, old := filepath.Join(s.dir, "out.csv"), filepath.Join(s.dir, rotatedName(s.rotations))
	var err error
	switch way {
	case "rename", "rename and SIGHUP":
		err = os.Rename(out, old)
	case "copy and truncate":
		// Rows written between the copy and the cut are lost to any program, so there must be none.
		s.sink.frozen(func() {
			var text []byte
			if text, err = os.ReadFile(out); err == nil {
				if err = os.WriteFile(old, text, 0o600); err == nil {
					err = os.Truncate(out, 0)
				}
			}
		})
	}
	if err != nil && !os.IsNotExist(err) { // the sink may not have made the next file yet
		s.Error(err)
	} else if err == nil && way != "SIGHUP" {
		s.rotations++
	}
	if strings.HasSuffix(way, "SIGHUP") {
		s.hangUp()
	}
	s.count(way)
}

// hangUp signals the sink, and restarts one that was too young to be listening.
func (s *storm) hangUp() {
	_ = s.sink.Process.Signal(syscall.SIGHUP)
	for range 200 {
		if time.Sleep(10 * time.Millisecond); s.sink.exited() || s.sink.hasOpen("out.csv.kernflow") {
			break
		}
	}
	if s.sink.exited() && !s.sink.ProcessState.Exited() {
		s.sink.process = s.start(s.sink.line)
	}
}

func (p *process) hasOpen(name string) bool {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.Process.Pid))
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.Contains(target, name) {
			return true
		}
	}
	return false
}

// rotatedOutput joins the sink's files into one table. Each that is not empty must be a table itself.
func (s *storm) rotatedOutput() string {
	header, _, _ := strings.Cut(s.read("steady.csv"), "\n")
	header += "\n"
	whole := []string{header}
	for i := range s.rotations + 1 {
		name := rotatedName(i)
		if i == s.rotations {
			name = "out.csv"
		}
		text := s.read(name)
		rows, headed := strings.CutPrefix(text, header)
		if text != "" && (!headed || !strings.HasSuffix(text, "\n")) {
			s.Errorf("%s lacks its header or ends in mid-row: %.100q ... %q", name, text, text[max(len(text)-100, 0):])
		}
		whole = append(whole, rows)
	}
	return strings.Join(whole, "")
}
