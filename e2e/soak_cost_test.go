//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// figure is one cost. It counts as flat while it stays below one and a half times its early value, plus slack.
type figure struct {
	name         string
	value, slack float64
}

type cost []figure

// idleRequests bounds what the soak's processes ask in a second when there is nothing to do.
// It goes into the slack, so that a slow machine does not pass for growth.
const idleRequests = 200

// settle waits for the storm to die down. A worker that was restarted or paused may still
// be replaying the log when the backlog is gone, and those requests belong to no round.
func (s *storm) settle() {
	s.striking.Wait()
	s.await("the backlog clears", func() bool { return s.status().Models[0].Backlog == 0 })
	for _, worker := range s.workers {
		s.awaitLog(worker.process, "serving")
	}
	s.await("the processes are idle", func() bool {
		start, before := time.Now(), s.requests()
		time.Sleep(200 * time.Millisecond)
		return s.requests()-before <= idleRequests*time.Since(start).Seconds()
	})
}

// gauge measures one round, with a new worker and a status in it.
func (s *storm) gauge(round soakRound) (c cost) {
	s.settle()
	start, before := time.Now(), s.requests()
	joiner := s.start("worker")
	s.awaitLog(joiner, "serving")
	for _, line := range round.ingests() {
		s.finish(line)
	}
	s.await("the sinks catch up", func() bool {
		return s.endsWithRow("out.csv", round.lastRow) && s.endsWithRow("steady.csv", round.lastRow)
	})
	s.status()
	const rows = gaugeSamples + gaugeQueries
	c = cost{{"requests per row", (s.requests() - before) / rows, idleRequests * time.Since(start).Seconds() / rows}}

	for _, p := range []struct {
		name string
		*process
	}{{"steady worker", s.steadyWorker.process}, {"steady sink", s.steadySink.process}, {"new worker", joiner}, {"sink", s.sink.process}, {"broker", s.broker.process}} {
		if p.exited() {
			s.Fatalf("the %s ended by itself:\n%s", p.name, &p.stderr)
		}
		descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.Process.Pid))
		s.must(err)
		c = append(c, figure{p.name + ", MB resident", s.residentMB(p.process), 16}, figure{p.name + ", descriptors", float64(len(descriptors)), 4})
	}
	joiner.kill()
	// The broker frees a stream's files a block at a time, and a block has up to 8 MB.
	return append(c, figure{"store, MB", s.folderMB("store"), 16}, figure{"sink's state, MB", s.folderMB("out.csv.kernflow"), 2})
}

// requests counts all messages that clients have sent to the broker.
func (s *storm) requests() float64 {
	var counters struct {
		In float64 `json:"in_msgs"`
	}
	s.must(json.Unmarshal([]byte(fetch("http://"+s.monitor+"/varz")), &counters))
	return counters.In
}

// residentMB leaves out the program's own file, whose pages come and go.
func (r *rig) residentMB(p *process) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	r.must(err)
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	var kB float64
	_, err = fmt.Sscan(rest, &kB)
	r.must(err)
	return kB / 1000
}

// residents shows the trend between the two gauges.
func (s *storm) residents() string {
	mb := func(p *post) float64 {
		p.Lock()
		defer p.Unlock()
		if p.exited() {
			s.Fatalf("%s ended by itself:\n%s", p.line, &p.stderr)
		}
		return s.residentMB(p.process)
	}
	return fmt.Sprintf("broker %.0f, steady worker %.0f, steady sink %.0f, sink %.0f MB", mb(s.broker), mb(s.steadyWorker), mb(s.steadySink), mb(s.sink))
}

func (r *rig) folderMB(name string) (size float64) {
	// Files vanish meanwhile, and then count for nothing.
	_ = fs.WalkDir(os.DirFS(filepath.Join(r.dir, name)), ".", func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size += float64(info.Size()) / 1e6
			}
		}
		return nil
	})
	return size
}

func compareCosts(t *testing.T, early, late cost) {
	t.Logf("%-28s %8s %8s", "", "early", "late")
	for i, now := range late {
		t.Logf("%-28s %8.2f %8.2f", now.name, early[i].value, now.value)
		if now.value > 1.5*early[i].value+now.slack {
			t.Errorf("%s has grown", now.name)
		}
	}
}
