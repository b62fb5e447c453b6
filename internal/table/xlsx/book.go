// Package xlsx writes a sheet of an Excel workbook as CSV, without holding the sheet in memory.
//
// It reads the XML itself, as the libraries' row iterators give neither a cell's style nor the merged ranges.
package xlsx

import (
	"archive/zip"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

// A small file can unpack to any size, so everything has a limit.
const (
	maxSheetBytes   = 1 << 30
	maxStringsBytes = 256 << 20
	maxIndexBytes   = 32 << 20 // of the styles, and of the lists of sheets and parts
	maxTextBytes    = 1 << 20  // of a cell; Excel allows 32,767 characters
	maxCells        = 50_000_000
	maxMerges       = 2_000_000
	maxRows         = 1 << 20
	maxColumns      = 1 << 14
)

// ErrLimit is wrapped by the errors for a workbook that is too large.
var ErrLimit = errors.New("over the limit")

// Book is an open workbook.
type Book struct {
	Tabs []Tab
	// Decimal is the mark of numbers stored as text, which the others get too. If it is 0, the sheet's texts decide.
	Decimal byte

	parts    map[string]*zip.File
	from1904 bool
	// layouts has the way to write the times of each style, or "" if its cells are numbers.
	layouts []string
	// The cells' shared strings, end to end, and where each ends.
	shared     []byte
	sharedEnds []uint32
}

// Tab names a sheet.
type Tab struct {
	Name   string
	Hidden bool
	part   string
}

// Open reads what the sheets have in common.
func Open(file io.ReaderAt, size int64) (*Book, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, err
	}
	b := &Book{parts: map[string]*zip.File{}}
	for _, part := range archive.File {
		b.parts[partKey(part.Name)] = part
	}
	top, err := b.links("")
	if err != nil {
		return nil, err
	}
	var index struct {
		Properties struct {
			From1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			Link  string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	main := top["officeDocument"]
	links, err := b.links(main)
	if err = cmp.Or(err, b.decode(main, &index)); err != nil {
		return nil, err
	}
	b.from1904 = index.Properties.From1904
	for _, s := range index.Sheets {
		b.Tabs = append(b.Tabs, Tab{Name: s.Name, Hidden: s.State != "" && s.State != "visible", part: links[s.Link]})
	}
	return b, cmp.Or(b.readStyles(links["styles"]), b.readStrings(links["sharedStrings"]))
}

// partKey evens out the ways in which programs spell a part's name.
func partKey(name string) string {
	return strings.ToLower(path.Clean("/" + strings.ReplaceAll(name, `\`, "/")))
}

// links returns the parts that a part refers to, both by the link's id and by its type.
func (b *Book) links(from string) (map[string]string, error) {
	var list struct {
		Links []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:"Type,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	folder, name := path.Split(from)
	err := b.decode(folder+"_rels/"+name+".rels", &list)
	links := map[string]string{}
	for _, l := range list.Links {
		if !path.IsAbs(l.Target) {
			l.Target = folder + l.Target
		}
		links[l.ID], links[path.Base(l.Type)] = l.Target, l.Target
	}
	return links, err
}

func (b *Book) has(part string) bool { return b.parts[partKey(part)] != nil }

// open trusts the size that a part declares, as the zip reader fails on any byte beyond it.
func (b *Book) open(part string, limit uint64) (io.ReadCloser, error) {
	file := b.parts[partKey(part)]
	if file == nil {
		return nil, fmt.Errorf("it lacks the part %q", part)
	} else if file.UncompressedSize64 > limit {
		return nil, fmt.Errorf("its part %q is %w of %d MiB unpacked", part, ErrLimit, limit>>20)
	}
	return file.Open()
}

func (b *Book) decode(part string, into any) error {
	text, err := b.open(part, maxIndexBytes)
	if err != nil {
		return err
	}
	defer text.Close()
	return xml.NewDecoder(text).Decode(into)
}

func (b *Book) readStrings(part string) error {
	b.sharedEnds = []uint32{0}
	if !b.has(part) {
		return nil
	}
	return b.walk(part, maxStringsBytes, func(xml.StartElement) error { return nil }, "si", func(text []byte) error {
		b.shared = append(b.shared, unescape(string(text))...)
		b.sharedEnds = append(b.sharedEnds, uint32(len(b.shared)))
		return nil
	})
}

// walk streams a part. It calls start for each element, and end with the text of each one that is called item.
func (b *Book) walk(part string, limit uint64, start func(xml.StartElement) error, item string, end func(text []byte) error) error {
	from, err := b.open(part, limit)
	if err != nil {
		return err
	}
	defer from.Close()
	var (
		budget           = &io.LimitedReader{R: from} // the decoder holds a whole token
		decoder          = xml.NewDecoder(budget)
		text             []byte
		depth            int
		isText, phonetic bool
	)
	for err == nil {
		budget.N = maxTextBytes
		token, failure := decoder.RawToken()
		if budget.N == 0 || len(text) > maxTextBytes {
			return fmt.Errorf("a cell is %w of %d MiB", ErrLimit, maxTextBytes>>20)
		} else if errors.Is(failure, io.EOF) && depth == 0 {
			return nil
		} else if failure != nil {
			return fmt.Errorf("its part %q is damaged: %s", part, failure.Error())
		}
		switch t := token.(type) {
		case xml.StartElement:
			depth++
			name := t.Name.Local
			if name == item {
				text = text[:0]
			}
			isText, phonetic = name == "v" || name == "t", phonetic || name == "rPh"
			err = start(t)
		case xml.CharData:
			if isText && !phonetic {
				text = append(text, t...)
			}
		case xml.EndElement:
			depth--
			isText, phonetic = false, phonetic && t.Name.Local != "rPh"
			if t.Name.Local == item {
				err = end(text)
			}
		}
	}
	return err
}
