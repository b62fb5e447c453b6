package words

import "strings"

// Nearest returns the name that the fewest typing errors turn into a word, and whether they are few enough to be likely.
func Nearest(word string, names []string) (nearest string, likely bool) {
	typed := []rune(strings.ToLower(word))
	typed, least := typed[:min(len(typed), 100)], 0
	for _, name := range names {
		if d := editDistance(typed, []rune(strings.ToLower(name))); nearest == "" || d < least {
			nearest, least = name, d
		}
	}
	return nearest, nearest != "" && least <= max(1, (len(typed)+1)/3)
}

// editDistance counts a swap of two neighbours as one edit.
func editDistance(a, b []rune) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					d[i][j] = min(d[i][j], d[i-2][j-2]+1)
				}
			}
		}
	}
	return d[len(a)][len(b)]
}
