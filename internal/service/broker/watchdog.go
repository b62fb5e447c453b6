package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

const (
	checkEvery = time.Second
	// Restarts that do not help come ever more slowly, down to one in this time.
	maxRestartPause = 5 * time.Minute
)

// watchdog watches a standing broker's store. A stream whose write has failed refuses all
// later ones, so the watchdog restarts the server once the store can be written again.
type watchdog struct {
	config  Config
	current *currentServer
	problem atomic.Pointer[string]
	stop    func()

	// failure is why the server needs a restart, if it does.
	failure string
	// maxStore is the first server's limit. A later one would derive its own from the little space that is free.
	maxStore    int64
	lastRestart time.Time
	pause       time.Duration
}

func startWatchdog(c Config, current *currentServer) *watchdog {
	k := &watchdog{config: c, current: current}
	k.problem.Store(new(""))
	if s := current.Load(); freeBytes(c.Store) < fullBytes {
		k.failure = "it started on a full disk"
	} else if _, reserved, err := s.JetStreamReservedResources(); err == nil {
		k.maxStore = max(s.JetStreamConfig().MaxStore, reserved)
	}
	k.report()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { k.watch(ctx) })
	k.stop = func() {
		cancel()
		running.Wait()
	}
	return k
}

func (k *watchdog) watch(ctx context.Context) {
	for tick := time.Tick(checkEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if k.failure == "" {
			k.failure = k.current.Load().failure()
		}
		k.report()
		if k.failure != "" && time.Since(k.lastRestart) >= k.pause && isWritable(k.config.Store) {
			k.restart()
			k.report()
		}
	}
}

func (s *instance) failure() string {
	if cause := s.log.writeError.Load(); cause != nil {
		return *cause
	} else if !s.JetStreamEnabled() {
		return "JetStream has been disabled"
	}
	return ""
}

func (k *watchdog) report() {
	var problem string
	switch free := freeBytes(k.config.Store); {
	case free < fullBytes, free < restartBytes && k.failure != "":
		problem = fmt.Sprintf("the disk of the broker's store %s is full; free at least %d MiB, and the broker carries on by itself", k.config.Store, restartBytes>>20)
	case k.failure != "":
		problem = fmt.Sprintf("the broker cannot write to its store %s (%s); it restarts by itself once the folder can be written", k.config.Store, k.failure)
	}
	if before := k.problem.Swap(&problem); *before == problem {
		return
	}
	if problem == "" {
		k.config.Logger.Info("the broker can write to its store again")
	} else {
		k.config.Logger.Error(problem)
	}
}

func (k *watchdog) restart() {
	if time.Since(k.lastRestart) > 2*maxRestartPause {
		k.pause = 0
	}
	k.lastRestart, k.pause = time.Now(), min(max(2*k.pause, checkEvery), maxRestartPause)
	k.config.Logger.Warn("restarting the broker", "cause", k.failure)
	// The old server goes on serving reads if the configuration has been spoilt meanwhile.
	next, err := k.config.prepare(k.maxStore)
	if err == nil {
		k.current.Load().stop()
		err = next.start()
	}
	if err != nil {
		k.failure = "a restart failed: " + err.Error()
		return
	}
	k.current.Store(next)
	k.failure = ""
}

const (
	// fullBytes is too little for a batch.
	fullBytes = 1 << 20
	// restartBytes is enough to be worth a restart.
	restartBytes = 8 << 20
)

// isWritable tries a write, because free space says nothing of quotas, permissions or a read-only mount.
func isWritable(dir string) bool {
	if freeBytes(dir) < restartBytes {
		return false
	}
	file, err := os.Create(filepath.Join(dir, ".probe"))
	if err != nil {
		return false
	}
	_, err = file.Write(make([]byte, fullBytes))
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(file.Name())) == nil
}
