package feed

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// A worker that dies leaves its name on the lease. For a short time after that, its successor records
// each message before it joins it, so that the next death can be laid to that message.

const (
	// maxCrashes is how many workers may die at one recorded place. The first death, which was not recorded, makes one more.
	maxCrashes = 5
	// carefulFor is longer than saveEvery, so it usually covers all that the dead worker did after its last save.
	carefulFor = 2 * saveEvery
	// loadPause is how long workers leave alone a state that keeps killing them, unless they have more memory.
	loadPause = 10 * time.Minute
)

var errPoison = fmt.Errorf("the message was set aside, because %d workers in a row died while joining it; it may need more memory than they have", maxCrashes+1)

// place is what a worker is doing to a feed.
type place struct {
	// Loading is set until the worker has read the snapshot, and repeated the messages that were joined after it.
	Loading bool `json:"loading,omitempty"`
	// Trying is the message in hand. It is recorded only after a death, and not while the worker waits for room.
	Trying uint64 `json:"trying,omitempty"`
}

// crashes lists the workers that died in a row at one place, without publishing anything.
type crashes struct {
	place
	Published uint64   `json:"published"`
	Workers   []string `json:"workers"`
	// Memory is the last one's limit, and Noticed is when its death was.
	Memory  uint64    `json:"memory"`
	Noticed time.Time `json:"noticed"`
}

// beginTurn records that the worker is loading the state, and sets aside a message that keeps killing workers.
// It fails if loading does.
func (j *join) beginTurn(ctx context.Context) error {
	p, c := &j.progress, &j.progress.Crashes
	if p.Owner != "" && p.Owner != j.Worker {
		j.careful = carefulFor
		if p.place != (place{}) {
			if c.place != p.place || c.Published != p.Published {
				*c = crashes{place: p.place, Published: p.Published}
			}
			c.Workers = append(slices.DeleteFunc(c.Workers, func(id string) bool { return id == p.Owner }), p.Owner)
			c.Memory, c.Noticed = p.Memory, j.now()
		}
	} else if c.Trying > 0 {
		j.careful = carefulFor
	}
	p.place, p.Memory, p.Full = place{Loading: true}, j.Memory, false
	if p.Moved.IsZero() {
		p.Moved = j.now()
	}
	if len(c.Workers) < maxCrashes || c.Loading && (j.Memory > c.Memory || j.now().Sub(c.Noticed) > loadPause) {
		return j.save(ctx)
	}
	// Workers also lose the lease in an outage, and those are still alive.
	dead, err := j.Log.Dead(ctx, c.Workers)
	if err != nil {
		return err
	}
	if c.Workers = dead; len(dead) >= maxCrashes && c.Loading {
		if err := j.save(ctx); err != nil {
			return err
		}
		return fmt.Errorf("%d workers in a row died while loading the state of the join; start one with more memory", len(dead))
	} else if len(dead) >= maxCrashes {
		p.SetAside, *c = append(p.SetAside, c.Trying), crashes{}
	}
	return j.save(ctx)
}

// beginMessage comes before a message that no worker has finished. It returns the function to call after it.
func (j *join) beginMessage(ctx context.Context, seq uint64) (end func(), err error) {
	start, p := time.Now(), &j.progress
	if p.place = (place{}); j.careful > 0 {
		p.Trying = seq
	}
	if p.place != j.recorded {
		err = j.save(ctx)
	}
	return func() {
		j.careful -= time.Since(start)
		p.place, p.Crashes = place{}, crashes{}
	}, err
}

// idle records that the worker has nothing in hand that could kill it.
func (j *join) idle(ctx context.Context) error {
	if j.progress.place = (place{}); j.recorded != (place{}) {
		j.progress.Crashes = crashes{}
		return j.save(ctx)
	}
	return j.saveAfter(ctx, saveSoon)
}
