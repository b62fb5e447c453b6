package kdtree

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

func TestAPanicWhileOrderingReachesTheCaller(t *testing.T) {
	// The first split is on axis 0. Only its lower half, which another goroutine takes, is wider on axis 1, whose last point is missing.
	const count = 1 << 16
	data := make([]float64, 2*count-1)
	for i := range count {
		data[i] = float64(count - i)
		if i < count/2 {
			data[i] += 1e7
		} else if i < count-1 {
			data[count+i] = float64(i % 7 * 100_000)
		}
	}
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "index out of range") {
			t.Errorf("recovered %s", got)
		}
	}()
	Order(vec.Scalars{Data: data, RowStride: 1, ColStride: count}, count, 2, 32)
}
