package jet

import "time"

// Whatever waits for a model is woken by a notification, and also looks by itself, in case that was lost or there is none.
// A client with many models looks at the idle ones less often, so that all of them together cost what restingLike would.
const restingLike = 8

// SetModels tells the client how many models it serves.
func (c *Client) SetModels(n int) { c.models.Store(int64(n)) }

// Rest returns how long to wait in place of a usual pause, for a model that was last active at some time.
func (c *Client) Rest(usual time.Duration, active time.Time) time.Duration {
	return max(usual, min(time.Since(active), usual*time.Duration(c.models.Load())/restingLike))
}
