package jet

import (
	"testing"
	"time"
)

func TestOnlyALastingRushIsPaced(t *testing.T) {
	var p Pace
	now := time.Unix(1e9, 0)
	for second := range 10 {
		for range 20 {
			if delay := p.Delay(now); delay != 0 {
				t.Fatalf("a burst in second %d waits %v", second, delay)
			}
		}
		now = now.Add(time.Second)
	}
	rounds := 0
	for end := now.Add(10 * time.Second); now.Before(end); rounds++ {
		delay := p.Delay(now)
		if now = now.Add(delay); delay > paceInterval {
			t.Fatalf("a round waits %v", delay)
		}
	}
	if rounds != 240 {
		t.Errorf("a rush of ten seconds has %d rounds, want a burst of 40 and then 20 a second", rounds)
	}
}
