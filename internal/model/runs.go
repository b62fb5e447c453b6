package model

import "slices"

// runs is an append-only list, oldest first. Its slices never change, so successive versions of a model share them.
type runs[T any] [][]T

// with returns the list with more cells at its end. If limit is above 0, only that many of the newest cells stay.
func (l runs[T]) with(added []T, limit int) runs[T] {
	if len(added) == 0 {
		return l
	}
	// Each run is over twice the next, so they are few, and a row is copied O(log n) times.
	keep, size := len(l), len(added)
	for ; keep > 0 && len(l[keep-1]) <= 2*size; keep-- {
		size += len(l[keep-1])
	}
	next := append(slices.Clone(l[:keep]), slices.Concat(append(slices.Clone(l[keep:]), added)...))
	for excess := next.size() - limit; limit > 0 && excess > 0; {
		cut := min(excess, len(next[0]))
		next[0], excess = next[0][cut:], excess-cut
		if len(next[0]) == 0 {
			next = slices.Delete(next, 0, 1)
		}
	}
	return next
}

// column reads the list as rows of some width, and returns cell j of each.
func (l runs[T]) column(j, width int) []T {
	cells := make([]T, 0, l.size()/width)
	for _, run := range l {
		for at := j; at < len(run); at += width {
			cells = append(cells, run[at])
		}
	}
	return cells
}

// first returns the list of the oldest n cells.
func (l runs[T]) first(n int) (kept runs[T]) {
	for _, run := range l {
		if taken := min(n, len(run)); taken > 0 {
			kept, n = append(kept, run[:taken]), n-taken
		}
	}
	return kept
}

// last returns a copy of the newest n cells.
func (l runs[T]) last(n int) []T {
	cells := make([]T, n)
	for _, run := range slices.Backward(l) {
		taken := min(n, len(run))
		n -= copy(cells[n-taken:], run[len(run)-taken:])
	}
	return cells
}

func (l runs[T]) size() (numbers int) {
	for _, run := range l {
		numbers += len(run)
	}
	return numbers
}

// at returns cell i, which must be there.
func (l runs[T]) at(i int) T {
	for ; i >= len(l[0]); l = l[1:] {
		i -= len(l[0])
	}
	return l[0][i]
}

func (l runs[T]) all() []T { return l.last(l.size()) }

func (l runs[T]) newest() (cell T, ok bool) {
	if len(l) == 0 {
		return cell, false
	}
	run := l[len(l)-1]
	return run[len(run)-1], true
}
