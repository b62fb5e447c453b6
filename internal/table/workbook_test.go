package table

import (
	"archive/zip"
	"bytes"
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
	wantError(t, err, "more than 10000000 cells")

	var large bytes.Buffer
	archive := zip.NewWriter(&large)
	_, err = archive.CreateRaw(&zip.FileHeader{Name: "xl/worksheets/sheet1.xml", Method: zip.Deflate, UncompressedSize64: maxUnpackedBytes + 1})
	must(t, err)
	must(t, archive.Close())
	_, err = showFile(t, save(t, "large.xlsx", large.String()), Options{})
	wantError(t, err, "limit")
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
