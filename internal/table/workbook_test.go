package table

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
)

// workbook has a title in B1, a table below it in the given number formats, and a second sheet.
func workbook(t *testing.T, formats []string, rows ...[]any) string {
	t.Helper()
	book := excelize.NewFile()
	must(t, book.SetCellStr("Sheet1", "B1", "March report"))
	for i, row := range rows {
		for j, value := range row {
			cell, err := excelize.CoordinatesToCellName(j+2, i+3)
			must(t, err)
			must(t, book.SetCellValue("Sheet1", cell, value))
			style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &formats[j]})
			must(t, err)
			must(t, book.SetCellStyle("Sheet1", cell, cell, style))
		}
	}
	_, err := book.NewSheet("lab")
	must(t, err)
	must(t, book.SetSheetCol("lab", "A1", &[]any{"ph", 7.5}))
	content, err := book.WriteToBuffer()
	must(t, err)
	return save(t, "book.xlsx", content.String())
}

func TestASheetGivesStoredValuesAndRealDates(t *testing.T) {
	path := workbook(t, []string{"dd.mm.yyyy", `0.0" days"`, "[Red]0%", "h:mm", "[h]:mm"},
		[]any{"when", "age", "share", "shift", "run"},
		[]any{time.Date(2024, 1, 31, 14, 30, 15, 250e6, time.UTC), 1.234567, 0.125, 0.25, 2.5},
		[]any{time.Date(2024, 2, 1, 0, 0, 0, 0, time.UTC), "#DIV/0!", nil, 0.5})
	var notices []string
	got, err := showFile(t, path, Options{Decimal: ',', Notice: func(text string) { notices = append(notices, text) }})
	must(t, err)
	wantText(t, got, "when|age#|share#|shift|run# 2024-01-31 14:30:15.25|1.234567|0.125|06:00:00|2.5 2024-02-01 00:00:00|~|~|12:00:00|~")
	if !strings.Contains(notices[0], `--sheet to choose among "Sheet1", "lab"`) {
		t.Errorf("got the notices %q", notices)
	}
	got, err = showFile(t, path, Options{Sheet: "lab"})
	must(t, err)
	wantText(t, got, "ph# 7.5")
	_, err = showFile(t, path, Options{Sheet: "plant"})
	wantError(t, err, `no sheet "plant"`, `"lab"`)
}

func TestAWorkbookHasLimits(t *testing.T) {
	book := excelize.NewFile()
	must(t, book.SetCellInt("Sheet1", "XFD1", 1))
	must(t, book.SetCellInt("Sheet1", "A5000", 1))
	sparse, err := book.WriteToBuffer()
	must(t, err)
	_, err = showFile(t, save(t, "sparse.xlsx", sparse.String()), Options{})
	wantError(t, err, "5000 rows and 16384 columns", "limit of 50000000 cells")

	_, err = showFile(t, withSheet(t, "", 1<<30+1), Options{})
	wantError(t, err, "limit of 1024 MiB")
	_, err = showFile(t, withSheet(t, "<worksheet><row><c><v>"+strings.Repeat("1", 2<<20), 0), Options{})
	wantError(t, err, "a cell is over the limit")
}

// withSheet saves a workbook whose sheet is the given XML. It claims to have the size, unless that is 0.
func withSheet(t *testing.T, sheet string, size uint64) string {
	t.Helper()
	content, err := excelize.NewFile().WriteToBuffer()
	must(t, err)
	from, err := zip.NewReader(bytes.NewReader(content.Bytes()), int64(content.Len()))
	must(t, err)
	var out bytes.Buffer
	to := zip.NewWriter(&out)
	for _, part := range from.File {
		if part.Name != "xl/worksheets/sheet1.xml" {
			must(t, to.Copy(part))
			continue
		}
		w, err := to.CreateRaw(&zip.FileHeader{Name: part.Name, CRC32: crc32.ChecksumIEEE([]byte(sheet)),
			CompressedSize64: uint64(len(sheet)), UncompressedSize64: cmp.Or(size, uint64(len(sheet)))})
		must(t, err)
		_, err = w.Write([]byte(sheet))
		must(t, err)
	}
	must(t, to.Close())
	return save(t, "t.xlsx", out.String())
}

func TestASheetAsOtherProgramsWriteIt(t *testing.T) {
	const rows = `<x:worksheet xmlns:x="x"><x:sheetData><x:row><x:c t="inlineStr"><x:is><x:r><x:t>a</x:t></x:r> <x:r><x:t>_x0042_</x:t></x:r>` +
		`<x:rPh><x:t>sound</x:t></x:rPh></x:is></x:c><x:c t="str"><x:f>A1</x:f><x:v>y</x:v></x:c><x:c r="XFD1" s="1"/></x:row>` +
		`<x:row><x:c><x:v>1</x:v></x:c><x:c><x:v>2</x:v></x:c></x:row><x:row r="1048576"><x:c r="XFD1048576" s="1"/></x:row>`
	got, err := showFile(t, withSheet(t, rows+`</x:sheetData></x:worksheet>`, 0), Options{})
	must(t, err)
	wantText(t, got, "aB#|y# 1|2")
	for sheet, cause := range map[string]string{
		rows: "damaged",
		`<w><row><c t="s"><v>7</v></c></row></w>`:                                 "lacks",
		`<w><row><c r="XFE1"><v>7</v></c></row></w>`:                              "not a cell",
		`<w><row r="2"><c><v>7</v></c></row><row r="1"><c><v>7</v></c></row></w>`: "out of order",
	} {
		_, err := showFile(t, withSheet(t, sheet, 0), Options{})
		wantError(t, err, cause)
	}
}

// fillSheet takes rows with spaces between them and bars between their cells.
func fillSheet(t *testing.T, book *excelize.File, sheet, rows string) {
	t.Helper()
	for i, row := range strings.Split(rows, " ") {
		for j, text := range strings.Split(row, "|") {
			must(t, book.SetCellDefault(sheet, fmt.Sprintf("%c%d", 'B'+j, i+1), text))
		}
	}
}

func showBook(t *testing.T, book *excelize.File) string {
	t.Helper()
	content, err := book.WriteToBuffer()
	must(t, err)
	got, err := showFile(t, save(t, "t.xlsx", content.String()), Options{})
	must(t, err)
	return got
}

func TestMergedCells(t *testing.T) {
	for _, c := range []struct{ name, rows, merges, want string }{
		{"down", "site|x|y a|1|2 ||3 b||4", "B2:B3 C2:C4", "site|x#|y# a|1|2 a|1|3 b|1|4"},
		{"across", "u|v|x|y a|b|1|2 c||3|", "B3:C3 D3:E3", "u|v|x#|y# a|b|1|2 c|c|3|3"},
		{"across in the first row", "u|x|y|z a|1||2 |3|4|5", "B2:B3 C2:D2", "u|x#|y#|z# a|1|1|2 a|3|4|5"},
		{"a title", "Report x|y|z 1|2|3 4|5|6", "B1:D1", "x#|y#|z# 1|2|3 4|5|6"},
		{"tall rows", "x|y | 1|2 | 3|4", "B1:B2 C1:C2 B3:B4 C3:C4", "x#|y# 1|2 3|4"},
		{"two rows of names", "run|in||out||y |t|f|t|f a|1|2|3|4|5", "B1:B2 C1:D1 E1:F1 G1:G2", "run|in t#|in f#|out t#|out f#|y# a|1|2|3|4|5"},
		{"names that differ", "inputs||output t|f|y 1|2|3", "B1:C1", "t#|f#|y# 1|2|3"},
		{"a title over headings", "Report in||out||y t|f|t|f 1|2|3|4|5", "B1:F1 B2:C2 D2:E2", "in t#|in f#|out t#|out f#|y# 1|2|3|4|5"},
		{"years", "site|in||out |2023|2024|2023|2024 a|1|2|3|4", "B1:B2 C1:D1 E1:F1", "site|in 2023#|in 2024#|out 2023#|out 2024# a|1|2|3|4"},
		{"a wide name over data", "at||y 1|2|3 4|5|6", "B1:C1", "at#|c2#|y# 1|2|3 4|5|6"},
	} {
		t.Run(c.name, func(t *testing.T) {
			book := excelize.NewFile()
			fillSheet(t, book, "Sheet1", c.rows)
			for area := range strings.FieldsSeq(c.merges) {
				first, last, _ := strings.Cut(area, ":")
				must(t, book.MergeCell("Sheet1", first, last))
			}
			wantText(t, showBook(t, book), c.want)
		})
	}
}

func TestTheFirstSheetWithATableIsRead(t *testing.T) {
	for first, want := range map[string]string{
		"":                                       "x#|y# 1|2 3|4 5|6",
		"Notes Measured_in_March":                "x#|y# 1|2 3|4 5|6",
		"Report author|Ann version|2 site|north": "x#|y# 1|2 3|4 5|6",
		"a|b 7|8":                                "a#|b# 7|8",
	} {
		book := excelize.NewFile()
		fillSheet(t, book, "Sheet1", first)
		_, err := book.NewSheet("data")
		must(t, err)
		fillSheet(t, book, "data", "x|y 1|2 3|4 5|6")
		wantText(t, showBook(t, book), want)
	}
}

func TestASheetsTextsShowTheirDecimalComma(t *testing.T) {
	book := excelize.NewFile()
	fillSheet(t, book, "Sheet1", "x|y 0,5|1.125 1.200,25|2.5 1,250|3 2,75|4")
	wantText(t, showBook(t, book), "x#|y# 0.5|1.125 1200.25|2.5 1.25|3 2.75|4")
}

func TestAGeneralCellInAColumnOfDateFormatIsANumber(t *testing.T) {
	book := excelize.NewFile()
	fillSheet(t, book, "Sheet1", "x 1 2")
	style, err := book.NewStyle(&excelize.Style{NumFmt: 14})
	must(t, err)
	must(t, book.SetColStyle("Sheet1", "B", style))
	must(t, book.SetCellStyle("Sheet1", "B1", "B3", 0))
	wantText(t, showBook(t, book), "x# 1 2")
}

func TestFormulasWithoutResultsAndDecimalCommas(t *testing.T) {
	book := excelize.NewFile()
	must(t, book.SetSheetCol("Sheet1", "A1", &[]any{"x", 1.125, "2,5", "1.234"}))
	content, err := book.WriteToBuffer()
	must(t, err)
	got, err := showFile(t, save(t, "t.xlsx", content.String()), Options{Decimal: ','})
	must(t, err)
	wantText(t, got, "x# 1.125 2.5 1234")

	// As openpyxl writes a formula.
	book.Sheet.Clear()
	book.Pkg.Store("xl/worksheets/sheet1.xml", []byte(`<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">`+
		`<sheetData><row r="1"><c r="A1"><v>1</v></c></row><row r="2"><c r="A2"><f>A1+1</f><v/></c></row></sheetData></worksheet>`))
	content, err = book.WriteToBuffer()
	must(t, err)
	got, err = showFile(t, save(t, "t.xlsx", content.String()), Options{})
	must(t, err)
	wantText(t, got, "c1# 1 ~")
}
