//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// post is a command that a storm keeps running. Its lock is held by the one strike that works on it.
type post struct {
	sync.Mutex
	line string
	*process
}

// storm disturbs a pipeline. Strikes on different posts overlap.
type storm struct {
	*rig
	// The steady worker and sink are never killed, so whatever they leak adds up.
	broker, sink, steadyWorker, steadySink *post
	workers                                [2]*post
	// sender is the ingest or push that is running.
	sender   atomic.Pointer[process]
	striking sync.WaitGroup
	// rotations is guarded by the sink's lock.
	rotations int

	mu     sync.Mutex
	counts map[string]int
}

func newStorm(r *rig) *storm {
	r.monitor = freeAddress(r)
	return &storm{rig: r, counts: map[string]int{}}
}

func (s *storm) begin() {
	keep := func(line string) *post { return &post{line: line, process: s.start(line)} }
	s.broker = keep(s.brokerLine("--workers 0 --sync-every 1m"))
	s.run("kernflow model push m --input-mb 2 --result-mb 1 --ack-wait 1s " + soakModel(0))
	s.steadyWorker, s.workers = keep("worker"), [2]*post{keep("worker"), keep("worker --models m")}
	s.steadySink, s.sink = keep("sink --model m --name steady --out steady.csv"), keep("sink --model m --out out.csv")
	// Results are kept only for sinks that the broker knows.
	eventually(s, "both sinks are known", func() bool {
		jobs := s.status().Models[0].Jobs
		return len(jobs) == 1 && len(jobs[0].Sinks) == 2
	})
}

func (s *storm) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}

func (s *storm) total() (n int) {
	for _, count := range s.counts {
		n += count
	}
	return n
}

// finish runs a command until it is let live to its end. Only strikes kill it, and their number is bounded.
func (s *storm) finish(line string) {
	for {
		p := s.start(line)
		s.sender.Store(p)
		if s.await(line+" ends", p.exited); p.ProcessState.Exited() {
			s.expect(p, 0, "")
			return
		}
	}
}

// await is eventually, with the evidence that a standstill needs.
func (s *storm) await(what string, holds func() bool) {
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.striking.Wait()
			for _, p := range []*process{s.broker.process, s.steadyWorker.process, s.steadySink.process, s.sink.process, s.sender.Load()} {
				log := p.stderr.String()
				s.Logf("%v:\n%s", p.Args, log[max(len(log)-2000, 0):])
			}
			s.Errorf("gave up waiting until %s", what)
			s.Fatal(s.run("kernflow status"))
		}
	}
}

func (s *storm) push(line string, rng *rand.Rand) {
	if life := time.Duration(rng.IntN(80)) * time.Millisecond; life < 50*time.Millisecond {
		p := s.start(line)
		time.Sleep(life)
		p.kill()
	}
	s.finish(line)
	s.count("push")
}

// ingest runs one to its end, amid a number of strikes.
func (s *storm) ingest(line string, strikes int, rng *rand.Rand) {
	var delay time.Duration
	for range strikes {
		delay += time.Duration(rng.IntN(120)) * time.Millisecond
		wait, strike := delay, s.choose(rng)
		s.striking.Go(func() {
			time.Sleep(wait)
			strike()
		})
	}
	done := time.After(delay)
	defer func() {
		if s.Failed() {
			s.striking.Wait() // nothing may start once the test has ended
		}
	}()
	s.finish(line)
	<-done
}

func (s *storm) choose(rng *rand.Rand) func() {
	worker := s.workers[rng.IntN(len(s.workers))]
	// One pause in four outlasts the ack wait.
	pause := time.Duration([]int{20, 100, 300, 1300}[rng.IntN(4)]) * time.Millisecond
	switch n := rng.IntN(100); {
	case n < 4:
		return func() { s.restart(s.broker, "kill broker") }
	case n < 20:
		return func() { s.restart(worker, "kill worker") }
	case n < 34:
		return func() { s.restart(s.sink, "kill sink") }
	case n < 50:
		return func() {
			if p := s.sender.Load(); p != nil && !p.exited() {
				p.kill()
				s.count("kill ingest")
			} else {
				s.restart(worker, "kill worker")
			}
		}
	case n < 72:
		p := []*post{s.broker, s.sink, s.steadySink, s.steadyWorker, worker, worker}[rng.IntN(6)]
		return func() { s.pause(p, pause) }
	case n < 90:
		way := []string{"rename", "rename and SIGHUP", "copy and truncate", "SIGHUP"}[rng.IntN(4)]
		return func() { s.rotate(way) }
	}
	return func() { s.join(pause) }
}

func (s *storm) restart(p *post, what string) {
	p.Lock()
	defer p.Unlock()
	if p.kill(); p.ProcessState.Exited() {
		s.Errorf("%s ended by itself:\n%s", p.line, &p.stderr)
	}
	p.process = s.start(p.line)
	s.count(what)
}

func (s *storm) pause(p *post, length time.Duration) {
	p.Lock()
	defer p.Unlock()
	p.frozen(func() { time.Sleep(length) })
	s.count("pause")
}

// join adds a worker for a while, which then leaves in good order.
func (s *storm) join(stay time.Duration) {
	p := s.start("worker --grace 5s")
	time.Sleep(stay)
	if p.exited() {
		s.Errorf("a new worker ended by itself:\n%s", &p.stderr)
	}
	_ = p.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(90 * time.Second):
		s.Errorf("a worker does not stop:\n%s", &p.stderr)
	}
	s.count("join")
}

// frozen calls do while all of a process's threads stand still.
func (p *process) frozen(do func()) {
	_ = p.Process.Signal(syscall.SIGSTOP)
	defer func() { _ = p.Process.Signal(syscall.SIGCONT) }()
	threads := fmt.Sprintf("/proc/%d/task/*/stat", p.Process.Pid)
	for tries, running := 0, true; running && tries < 60_000 && !p.exited(); tries++ {
		time.Sleep(time.Millisecond)
		running = false
		paths, _ := filepath.Glob(threads)
		for _, path := range paths {
			stat, err := os.ReadFile(path)
			running = running || err == nil && !strings.Contains(string(stat), ") T ")
		}
	}
	do()
}
