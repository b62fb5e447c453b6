package codec

import (
	"slices"
	"sync"
)

const (
	cachedItems       = 32
	cachedSchemaBytes = 16 << 20
)

// cache keeps Arrow's readers or writers between messages. Every message repeats
// its schema, and Arrow spends most of a short or wide message's time on that.
type cache[T interface{ schemaBytes() int }] struct {
	mutex sync.Mutex
	items []T // oldest first
	bytes int
}

// take removes and returns the newest item that matches.
func (c *cache[T]) take(matches func(T) bool) (item T, found bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for i, item := range slices.Backward(c.items) {
		if matches(item) {
			c.remove(i)
			return item, true
		}
	}
	return item, false
}

func (c *cache[T]) put(item T) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.items = append(c.items, item)
	c.bytes += item.schemaBytes()
	for len(c.items) > cachedItems || c.bytes > cachedSchemaBytes {
		c.remove(0)
	}
}

func (c *cache[T]) remove(i int) {
	c.bytes -= c.items[i].schemaBytes()
	c.items = slices.Delete(c.items, i, i+1)
}
