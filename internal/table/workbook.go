package table

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// Formats that are held whole have these limits, as a small file can unpack to any size.
const (
	maxUnpackedBytes = 256 << 20
	maxSheetCells    = 10_000_000
)

// openWorkbook writes one sheet as CSV, so that titles, units and totals follow the rules of any text table.
func openWorkbook(in *input, o Options) (source, error) {
	text, err := sheetAsCSV(in, o)
	if err != nil {
		return nil, err
	}
	o.Delimiter, o.Decimal = ',', cmp.Or(o.Decimal, '.')
	return openConverted(in, text, o, openDelimited)
}

// openConverted goes on with UTF-8 text in place of the input.
func openConverted(in *input, text []byte, o Options, open func(*scanner, Options) (source, error)) (source, error) {
	in.encoding, o.marksPipe = nil, false
	if err := in.replace(text); err != nil {
		return nil, err
	}
	return open(&scanner{textBuffer: newTextBuffer(in), dialect: dialect{delimiter: noDelimiter}}, o)
}

func sheetAsCSV(in *input, o Options) (_ []byte, err error) {
	unreadable := func(cause any) error {
		return fmt.Errorf("%s is a zip archive, but no .xlsx spreadsheet that can be read (%v); save the table as CSV", in.name, cause)
	}
	defer func() {
		// The library indexes by numbers from the file.
		if cause := recover(); cause != nil {
			err = unreadable(cause)
		}
	}()
	book, err := excelize.OpenReader(in, excelize.Options{RawCellValue: true, UnzipSizeLimit: maxUnpackedBytes, UnzipXMLSizeLimit: maxUnpackedBytes})
	if err != nil {
		return nil, unreadable(err)
	}
	defer book.Close()
	all := book.GetSheetList()
	shown := slices.DeleteFunc(slices.Clone(all), func(name string) bool { visible, _ := book.GetSheetVisible(name); return !visible })
	if len(shown) == 0 {
		return nil, unreadable("it has no sheet")
	}
	s := sheet{book: book, name: cmp.Or(o.Sheet, shown[0]), layouts: map[int]string{}, decimalComma: o.Decimal == ','}
	if i, _ := book.GetSheetIndex(s.name); i < 0 {
		return nil, fmt.Errorf("%s has no sheet %s; its sheets are %s", in.name, excerpt(s.name), listNames(all))
	} else if o.Sheet == "" && len(shown) > 1 {
		o.Notice(fmt.Sprintf("the sheet %s is read; give --sheet to choose among %s", excerpt(s.name), listNames(shown)))
	}
	if err := s.read(); err != nil {
		return nil, unreadable(err)
	}
	text, err := s.csv()
	if err != nil {
		return nil, unreadable(err)
	}
	return text, nil
}

// sheet has the stored values of a sheet's cells, not the rounded text that a spreadsheet shows.
type sheet struct {
	book *excelize.File
	name string
	rows [][]string
	// The columns from left up to right hold all values.
	left, right int
	// layouts has the way to write the times of each style, or "" if its cells are numbers.
	layouts map[int]string
	// decimalComma says that numbers stored as text have one, so the others get one too.
	decimalComma bool
}

func (s *sheet) read() error {
	rows, err := s.book.Rows(s.name)
	if err != nil {
		return err
	}
	defer rows.Close()
	s.left = excelize.MaxColumns
	for used := 0; rows.Next(); {
		cells, err := rows.Columns(excelize.Options{RawCellValue: true})
		if err != nil {
			return err
		}
		s.rows = append(s.rows, cells)
		if len(cells) > 0 {
			first := slices.IndexFunc(cells, func(cell string) bool { return cell != "" })
			if first < 0 {
				first = len(cells) - 1
			}
			s.left, s.right, used = min(s.left, first), max(s.right, len(cells)), len(s.rows)
		}
		if used*s.right > maxSheetCells || len(s.rows) > excelize.TotalRows {
			return fmt.Errorf("the sheet spans more than %d cells", maxSheetCells)
		}
	}
	for len(s.rows) > 0 && len(s.rows[len(s.rows)-1]) == 0 {
		s.rows = s.rows[:len(s.rows)-1]
	}
	// The iterator ends quietly at damaged XML, and this call does not.
	_, err = s.book.GetCellStyle(s.name, "A1")
	return cmp.Or(rows.Error(), err)
}

func (s *sheet) csv() ([]byte, error) {
	properties, err := s.book.GetWorkbookProps()
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	out, line := csv.NewWriter(&text), make([]string, s.right)
	for i, cells := range s.rows {
		clear(line)
		for j, cell := range cells {
			line[j] = s.text(i, j, cell, *cmp.Or(properties.Date1904, new(false)))
		}
		_ = out.Write(line[min(s.left, s.right):]) // a buffer takes everything
	}
	out.Flush()
	return text.Bytes(), nil
}

func (s *sheet) text(row, column int, stored string, from1904 bool) string {
	cell, _ := excelize.CoordinatesToCellName(column+1, row+1) // read kept to the limits
	isText := func() bool {
		kind, _ := s.book.GetCellType(s.name, cell)
		return kind == excelize.CellTypeFormula || kind == excelize.CellTypeInlineString || kind == excelize.CellTypeSharedString
	}
	days, err := strconv.ParseFloat(stored, 64)
	if stored == "" && column == len(s.rows[row])-1 && !isText() {
		return "#N/A" // a row ends in an empty cell only if that is a formula with no saved result
	} else if err != nil {
		return stored
	}
	// A clock would hide the days of a longer time.
	if layout := s.timeLayout(cell); layout != "" && days >= 0 && days < 3e6 && (layout != clockLayout || days < 1) {
		return sheetTime(days, from1904).Format(layout)
	} else if s.decimalComma && !isText() {
		return strings.Replace(stored, ".", ",", 1)
	}
	return stored
}

const clockLayout = "15:04:05.999"

// sheetTime keeps milliseconds, which the library rounds away.
func sheetTime(days float64, from1904 bool) time.Time {
	day, _ := excelize.ExcelDateToTime(float64(int(days)), from1904) // only negative days fail
	return day.Add(time.Duration((days - float64(int(days))) * float64(24*time.Hour))).Round(time.Millisecond)
}

var (
	// formatLiteral matches the parts of a number format that show no value: quotes, colours, locales and padding.
	formatLiteral = regexp.MustCompile(`"[^"]*"|\[[^]]*]|[\\_*].|(?i:general)`)
	elapsedFormat = regexp.MustCompile(`(?i)\[[hms]+]`)
	dateFormat    = regexp.MustCompile(`(?i)[yd]|mmm`)
	clockFormat   = regexp.MustCompile(`(?i)[hs]`)
)

func (s *sheet) timeLayout(cell string) string {
	const date, clock = time.DateOnly, clockLayout
	id, _ := s.book.GetCellStyle(s.name, cell)
	if layout, known := s.layouts[id]; known {
		return layout
	}
	layout := ""
	style, err := s.book.GetStyle(id)
	switch {
	case err != nil: // a workbook need not have styles
	case style.CustomNumFmt != nil:
		format := formatLiteral.ReplaceAllString(*style.CustomNumFmt, "")
		if dateFormat.MatchString(format) {
			layout = date + " " + clock
		} else if clockFormat.MatchString(format) && !elapsedFormat.MatchString(*style.CustomNumFmt) {
			layout = clock
		}
	case style.NumFmt >= 18 && style.NumFmt <= 21:
		layout = clock
	case style.NumFmt >= 14 && style.NumFmt <= 22, style.NumFmt >= 27 && style.NumFmt <= 31, style.NumFmt == 36, style.NumFmt >= 50 && style.NumFmt <= 58:
		layout = date + " " + clock
	}
	s.layouts[id] = layout
	return layout
}
