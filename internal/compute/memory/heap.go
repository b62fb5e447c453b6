// Package memory finds how much memory a process may use, and tunes Go's heap for large batches.
package memory

import (
	"cmp"
	"math"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/compute/vec"
)

// Affordable shrinks a size to a small share of the process's memory, as some limits count even untouched pages.
func Affordable(bytes uint64) int { return int(min(bytes, cmp.Or(Limit(), math.MaxUint64)/16)) }

// holdBallast spaces out garbage collections. Go collects when the heap has doubled, which in a process
// that holds little but its batches is after every few of them. The ballast counts as heap, and is never touched.
var holdBallast = sync.OnceValue(func() []byte { return make([]byte, Affordable(16<<20)) })

// MakeRoomFor holds the ballast once batches are large, so that a process with a trickle of rows stays small.
func MakeRoomFor(rows *codec.Batch) {
	const manyCells = 1 << 14
	if rows != nil && rows.Rows()*len(rows.Columns()) >= manyCells {
		holdBallast()
	}
}

// PrepareHeap is for run, apply and study. It grows the heap by huge pages, and frees them
// for what follows, as faulting in small ones can take longer than a cheap model's arithmetic. Only those in use take memory.
var PrepareHeap = sync.OnceFunc(func() {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // so that one collection is enough
	holdBallast()
	vec.Large(Affordable(256<<20) / 8)
	runtime.GC()
})
