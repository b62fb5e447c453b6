package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/kernflow/kernflow/codec"
)

var gctStart = regexp.MustCompile(`^#1\.[23][\t ]*[\r\n]`)

// gctValues is how many values one pass over a file holds. Tests lower it.
var gctValues = 32 << 20

// gctFile is a GCT file, which has a line for each gene and a column for each sample.
// It is read transposed, so a large one takes a pass for each block of samples.
type gctFile struct {
	*scanner
	genes, samples int
	// lead is the cells before the values on each line, and traits the lines about the samples above the first gene.
	lead, traits int
	labels       []string
	respell      respelling
	perPass      int
	delivered    int
}

func openGCT(s *scanner, o Options) (source, error) {
	g := &gctFile{scanner: s, respell: o.respelling()}
	if err := g.readSizes(); err != nil {
		return nil, err
	}
	if g.perPass = g.samples; s.in.regular {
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
	return newBatchSource(s.in, first.Slice(0, 0), o, func() (block *codec.Batch, err error) {
		if block, first = first, nil; block != nil {
			return block, nil
		} else if g.delivered == g.samples {
			return nil, io.EOF
		}
		second, err := s.in.again()
		if err != nil {
			return nil, err
		}
		g.scanner = &scanner{textBuffer: newTextBuffer(second)}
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
	g.genes, g.samples, g.lead, g.traits, g.delimiter = sizes[0], sizes[1], 1+sizes[2], sizes[3], '\t'
	return nil
}

// nextLine returns a line's name, and its cells for the samples of this pass.
func (g *gctFile) nextLine() (string, [][]byte, error) {
	if err := g.record(context.Background(), nil); errors.Is(err, io.EOF) {
		return "", nil, fmt.Errorf("%s ends before the %d genes that its line 2 promises", g.in.name, g.genes)
	} else if err != nil {
		return "", nil, err
	}
	if width := g.lead + g.samples; len(g.cells) < width || !allEmpty(g.cells[width:]) {
		return "", nil, fmt.Errorf("%s, line %d: the number of cells is %d, but %d samples need %d", g.in.name, g.line, len(g.cells), g.samples, width)
	} else if !utf8.Valid(g.cells[0]) {
		return "", nil, fmt.Errorf("%s, line %d: the name is not UTF-8 text; save the file as UTF-8", g.in.name, g.line)
	}
	return string(g.cells[0]), g.cells[g.lead+g.delivered : g.lead+min(g.delivered+g.perPass, g.samples)], nil
}

func (g *gctFile) readBlock() (*codec.Batch, error) {
	var columns []codec.Column
	var ids []string
	numbers := cellReader{decimals: decimals{presumed: true}, respelling: g.respell, spellings: []spelling{asNumber}}
	lines := map[string]int{}
	for i := range 1 + g.traits + g.genes {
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
		if lines[name] = g.line; i <= g.traits {
			texts := make([]string, len(cells))
			for k, cell := range cells {
				if texts[k] = string(cell); !utf8.Valid(cell) {
					return nil, fmt.Errorf("%s, line %d is not UTF-8 text; save the file as UTF-8", g.in.name, g.line)
				}
			}
			if columns = append(columns, codec.Strings(name, texts, nil)); i == 0 {
				ids = texts
			}
			continue
		}
		values := make([]float64, len(cells))
		for k, cell := range cells {
			var kind cellKind
			if values[k], kind = numbers.number(0, cell); kind >= cellWord {
				return nil, numbers.fault(fmt.Sprintf("%s, line %d", g.in.name, g.line), 0, ids[k], cell)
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
