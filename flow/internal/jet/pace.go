package jet

import (
	"context"
	"time"
)

const (
	paceInterval = 50 * time.Millisecond
	paceBurst    = 40
)

// Pace spaces out a reader's rounds while messages keep coming, so that each takes several: a round costs
// the same few requests for one message as for a hundred. A trickle, or a short burst, never waits.
type Pace struct{ next time.Time }

// Delay counts a round that is wanted at some time, and returns how long it should wait.
func (p *Pace) Delay(now time.Time) time.Duration {
	if earliest := now.Add(-paceBurst * paceInterval); p.next.Before(earliest) {
		p.next = earliest
	}
	p.next = p.next.Add(paceInterval)
	return max(p.next.Sub(now), 0)
}

// Wait comes before a round. It returns ctx's error.
func (p *Pace) Wait(ctx context.Context) error {
	if delay := p.Delay(time.Now()); delay > 0 {
		return Sleep(ctx, delay)
	}
	return ctx.Err()
}
