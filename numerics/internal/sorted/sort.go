package sorted

import (
	"math"
	"math/bits"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

const (
	// Up to fewKeys are sorted by insertion, and up to cachedKeys fit in the cache.
	fewKeys, cachedKeys = 24, 2048
	// Writing to more than maxBuckets places at once would miss the cache.
	maxBuckets = 512
)

// Sort returns finite keys from the least, and their values. Equal keys keep their order. The results may be the arguments.
//
// It is a bucket sort that moves the values with the keys, as fetching them afterwards would take longer than the sort.
func Sort[T int | float64](keys []float64, values []T) ([]float64, []T) {
	if slices.IsSorted(keys) {
		return keys, values
	}
	all := pairs[T]{vec.Large(len(keys)), vec.LargeOf[T](len(keys))}
	s := sorter[T]{buckets: make([]uint16, len(keys))}
	s.sort(all, pairs[T]{keys, values}, true)
	return all.keys, all.values
}

type pairs[T any] struct {
	keys   []float64
	values []T
}

// sorter holds scratch space.
type sorter[T any] struct {
	pairs[T]
	buckets []uint16
}

func (s *sorter[T]) sort(dst, src pairs[T], first bool) {
	count, buckets := 2*len(src.keys), s.buckets[:len(src.keys)]
	if len(src.keys) > cachedKeys {
		count = min(max(2*len(src.keys)/cachedKeys, 16), maxBuckets)
	}
	if !assignBuckets(buckets, src.keys, count, first) {
		copy(dst.keys, src.keys)
		copy(dst.values, src.values)
		return
	}
	var room [2 * cachedKeys]uint32
	ends, start := room[:count], uint32(0)
	for _, b := range buckets {
		ends[b]++
	}
	var longest uint32
	for b, length := range ends {
		ends[b], start, longest = start, start+length, max(longest, length)
	}
	for i, b := range buckets {
		at := ends[b]
		dst.keys[at], dst.values[at], ends[b] = src.keys[i], src.values[i], at+1
	}
	if longest <= fewKeys {
		dst.insertionSort()
		return
	}
	start = 0
	for _, end := range ends {
		if bucket := (pairs[T]{dst.keys[start:end], dst.values[start:end]}); end-start <= fewKeys {
			bucket.insertionSort()
		} else {
			s.keys, s.values = append(s.keys[:0], bucket.keys...), append(s.values[:0], bucket.values...)
			s.sort(bucket, s.pairs, false)
		}
		start = end
	}
}

// assignBuckets reports false if the keys are all equal. At first it divides their range evenly, which suits most data.
// Later it divides that of their bits, so that no spread of magnitudes takes many rounds.
func assignBuckets(buckets []uint16, keys []float64, count int, first bool) bool {
	low, high := vec.Min(keys), vec.Max(keys)
	if low == high {
		return false
	}
	if scale := (float64(count) - 0.5) / (high - low); first && scale > 1e-290 && scale < 1e290 {
		for i, key := range keys {
			buckets[i] = uint16((key - low) * scale)
		}
		return true
	}
	least := ordinal(low)
	shift := max(bits.Len64(ordinal(high)-least)-bits.Len(uint(count))+1, 0)
	for i, key := range keys {
		buckets[i] = uint16((ordinal(key) - least) >> (shift & 63))
	}
	return true
}

// ordinal sorts as x does, with −0 equal to 0.
func ordinal(x float64) uint64 {
	b := math.Float64bits(x + 0)
	return b ^ (uint64(int64(b)>>63) | 1<<63)
}

func (p pairs[T]) insertionSort() {
	keys, values := p.keys, p.values[:len(p.keys)]
	for i := 1; i < len(keys); i++ {
		if keys[i-1] <= keys[i] {
			continue
		}
		key, value, at := keys[i], values[i], i
		for ; at > 0 && keys[at-1] > key; at-- {
			keys[at], values[at] = keys[at-1], values[at-1]
		}
		keys[at], values[at] = key, value
	}
}
