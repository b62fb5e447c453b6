package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// readClasses returns the labels of a GCT file's samples, or nil if it has no CLS file.
func readClasses(gct string, samples int, o Options) ([]string, error) {
	path := o.Classes
	if path == "" {
		path = strings.TrimSuffix(gct, ".gz")
		path = strings.TrimSuffix(path, filepath.Ext(path)) + ".cls"
		if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
			return nil, nil
		}
		o.Notice(fmt.Sprintf("the column \"label\" comes from %s", path))
	}
	lines, err := readWords(path)
	if err != nil {
		return nil, err
	}
	if len(lines) < 3 || len(lines[0]) < 2 || !strings.HasPrefix(lines[1][0], "#") {
		return nil, fmt.Errorf("%s is not a CLS file of classes, which has the counts, then # and the names, and then each sample's class", path)
	}
	names := lines[1]
	names[0] = names[0][1:]
	if names[0] == "" {
		names = names[1:]
	}
	labels := slices.Concat(lines[2:]...)
	if len(labels) != samples || lines[0][0] != strconv.Itoa(samples) {
		return nil, fmt.Errorf("%s promises %s labels and has %d, but %s has %d samples", path, excerpt(lines[0][0]), len(labels), gct, samples)
	}
	if !nameClasses(labels, names) {
		return nil, fmt.Errorf("%s uses more classes than the %d that it names", path, len(names))
	}
	return labels, nil
}

// nameClasses replaces the labels by names. The format allows three ways: labels
// are the names, or count them from 0, or else stand for them in order of appearance.
func nameClasses(labels, names []string) bool {
	same, counted, appearing := map[string]string{}, map[string]string{}, map[string]string{}
	for i, name := range names {
		same[name], counted[strconv.Itoa(i)] = name, name
	}
	for _, label := range labels {
		if appearing[label] == "" && len(appearing) < len(names) {
			appearing[label] = names[len(appearing)]
		}
	}
	for _, meaning := range []map[string]string{same, counted, appearing} {
		if !slices.ContainsFunc(labels, func(label string) bool { return meaning[label] == "" }) {
			for i, label := range labels {
				labels[i] = meaning[label]
			}
			return true
		}
	}
	return false
}

// readWords returns the words on each line that has some.
func readWords(path string) (lines [][]string, err error) {
	in, err := openInput(path, "")
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.close() }() // nothing was written
	s := &scanner{textBuffer: newTextBuffer(in), dialect: dialect{delimiter: ' '}}
	for count := 0; count <= 2*maxColumns; count += len(s.cells) {
		if err := s.record(context.Background(), nil); errors.Is(err, io.EOF) {
			return lines, nil
		} else if err != nil {
			return nil, err
		}
		words := make([]string, len(s.cells))
		for i, cell := range s.cells {
			words[i] = string(cell)
		}
		lines = append(lines, words)
	}
	return nil, fmt.Errorf("%s has more than %d labels", path, maxColumns)
}
