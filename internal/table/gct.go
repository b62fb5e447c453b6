package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/table/scalar"
)

var gctStart = regexp.MustCompile(`^#1\.[23][\t ]*[\r\n]`)

// gctValues is how many values one pass over a file holds. Tests lower it.
var gctValues = 32 << 20

// gctFile is a GCT file, which has a line for each gene and a column for each sample.
// It is read transposed, so a large one takes a pass for each block of samples.
type gctFile struct {
	*scanner
	genes, samples int
	// leadingCells come before the values on each line. annotations are the lines above the first gene.
	leadingCells, annotations int
	labels                    []string
	rules                     scalar.Rules
	perPass                   int
	delivered                 int
}

func openGCT(s *scanner, o Options) (source, error) {
	g := &gctFile{scanner: s, rules: o.Rules()}
	if err := g.readSizes(); err != nil {
		return nil, err
	}
	g.perPass = g.samples
	if s.in.regular {
		g.perPass = max(gctValues/g.genes, 1)
	}
	var err error
	if g.labels, err = readClasses(s.in.name, g.samples, o); err != nil {
		return nil, err
	}
	first, err := g.readBlock()
	if err != nil {
		return nil, err
	}
	return newBatchSource(s.in, first, o, func() (_ *codec.Batch, err error) {
		if g.delivered == g.samples {
			return nil, io.EOF
		}
		if g.scanner, err = s.again(); err != nil {
			return nil, err
		}
		if err := g.readSizes(); err != nil {
			return nil, err
		}
		return g.readBlock()
	})
}

func (g *gctFile) readSizes() error {
	g.delimiter = ' '
	err := g.skipLine()
	if err == nil {
		err = g.record(context.Background(), nil)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	sizes := []int{0, 0, 1, 0} // version 1.2 has one description of each gene
	for i, cell := range g.cells[:min(len(g.cells), len(sizes))] {
		if sizes[i], err = strconv.Atoi(string(cell)); err != nil {
			sizes[i] = -1
		}
	}
	if min(sizes[0], sizes[1]) < 1 || slices.Min(sizes) < 0 || slices.Max(sizes) > maxColumns {
		return fmt.Errorf("%s, line 2: a GCT file gives its numbers of genes and samples here, each from 1 to %d", g.in.name, maxColumns)
	}
	g.genes = sizes[0]
	g.samples = sizes[1]
	g.leadingCells = 1 + sizes[2]
	g.annotations = sizes[3]
	g.delimiter = '\t'
	return nil
}

// nextLine returns a line's name, and its cells for the samples of this pass.
func (g *gctFile) nextLine() (string, [][]byte, error) {
	if err := g.record(context.Background(), nil); errors.Is(err, io.EOF) {
		return "", nil, fmt.Errorf("%s ends before the %d genes that its line 2 promises", g.in.name, g.genes)
	} else if err != nil {
		return "", nil, err
	}
	if width := g.leadingCells + g.samples; len(g.cells) < width || !allEmpty(g.cells[width:]) {
		return "", nil, fmt.Errorf("%s, line %d: the number of cells is %d, but %d samples need %d", g.in.name, g.line, len(g.cells), g.samples, width)
	} else if !utf8.Valid(g.cells[0]) {
		return "", nil, fmt.Errorf("%s, line %d: the name "+notUTF8, g.in.name, g.line)
	}
	return string(g.cells[0]), g.cells[g.leadingCells+g.delivered : g.leadingCells+min(g.delivered+g.perPass, g.samples)], nil
}

func (g *gctFile) readBlock() (*codec.Batch, error) {
	var columns []codec.Column
	var ids []string
	numbers := cellReader{decimals: decimals{assumePoint: true}, Rules: g.rules, valueTypes: []valueType{numberType}, formats: make([]cellFormat, 1)}
	lines := map[string]int{}
	for i := range 1 + g.annotations + g.genes {
		name, cells, err := g.nextLine()
		if err != nil {
			return nil, err
		}
		if i == 0 {
			name = "id"
		}
		if first, taken := lines[name]; taken {
			return nil, fmt.Errorf("%s: lines %d and %d are both named %s; rename one", g.in.name, first, g.line, excerpt(name))
		}
		lines[name] = g.line
		if i <= g.annotations {
			texts := make([]string, len(cells))
			for k, cell := range cells {
				texts[k] = string(cell)
				if !utf8.Valid(cell) {
					return nil, fmt.Errorf("%s, line %d "+notUTF8, g.in.name, g.line)
				}
			}
			columns = append(columns, codec.Strings(name, texts, nil))
			if i == 0 {
				ids = texts
			}
			continue
		}
		values := make([]float64, len(cells))
		for k, cell := range cells {
			var kind scalar.Kind
			values[k], kind = numbers.number(0, cell)
			if kind >= scalar.Word {
				return nil, numbers.parseError(fmt.Sprintf("%s, line %d", g.in.name, g.line), &Field{}, ids[k], cell)
			}
		}
		columns = append(columns, codec.Floats(name, values))
	}
	if g.labels != nil {
		columns = slices.Insert(columns, 1, codec.Strings("label", g.labels[g.delivered:][:len(ids)], nil))
	}
	g.delivered += len(ids)
	return g.finishBlock(columns)
}

func (g *gctFile) finishBlock(columns []codec.Column) (*codec.Batch, error) {
	err := g.record(context.Background(), nil)
	for err == nil && allEmpty(g.cells) {
		err = g.record(context.Background(), nil)
	}
	if err == nil {
		return nil, fmt.Errorf("%s, line %d: there are more than the %d genes that line 2 promises", g.in.name, g.line, g.genes)
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	block, err := codec.NewBatch(columns...)
	return block, g.in.failureBeforeEnd(err)
}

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
	in, err := openInput(path, Options{})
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
