package classify

import (
	"errors"
	"fmt"
	"slices"
)

// Number returns the classes' names in order, and each label's place among them.
func Number(labels []string) (names []string, numbers []int, err error) {
	names = slices.Compact(slices.Sorted(slices.Values(labels)))
	switch {
	case len(names) == 0:
		return nil, nil, errors.New("no complete row has a label")
	case len(names) == 1:
		return nil, nil, fmt.Errorf("every label is %q, and classifying needs at least two classes", names[0])
	case len(names) > maxClasses:
		return nil, nil, fmt.Errorf("the labels name %d classes, and the limit is %d; check that the label column holds classes", len(names), maxClasses)
	}
	numbers = make([]int, len(labels))
	for i, label := range labels {
		numbers[i], _ = slices.BinarySearch(names, label)
	}
	return names, numbers, nil
}
