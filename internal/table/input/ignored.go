package input

import (
	"io"
	"os"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/internal/base/setting"
)

// CheckFor refuses a setting that none of a command's tables can have a use for. Empty paths do not count.
func (f Format) CheckFor(paths ...string) error {
	mayBeWorkbook, mayBeText := false, false
	for _, path := range paths {
		if path == "" {
			continue
		}
		start, known := startOf(path)
		isWorkbook := strings.HasPrefix(start, "PK\x03\x04")
		isTyped := slices.ContainsFunc([]string{"PAR1\x15", "ARROW1\x00\x00", "\xff\xff\xff\xff"}, func(mark string) bool { return strings.HasPrefix(start, mark) })
		mayBeWorkbook, mayBeText = mayBeWorkbook || isWorkbook || !known, mayBeText || !isWorkbook && !isTyped
	}
	switch {
	case f.Sheet != "" && !mayBeWorkbook:
		return setting.Invalidf("{sheet} needs an .xlsx workbook, and no input is one")
	case mayBeText || !slices.ContainsFunc(paths, func(path string) bool { return path != "" }):
	case f.Delimiter != "":
		return setting.Invalidf("{delimiter} needs a text table, and no input is one")
	case f.Encoding.name != "":
		return setting.Invalidf("{encoding} needs a text table, and no input is one")
	case !mayBeWorkbook && (f.Header != "" || f.SkipLines != nil || f.EveryRow):
		return setting.Invalidf("{header}, {skip-lines} and {every-row} need a text table or a workbook, and no input is one")
	}
	return nil
}

// startOf returns a file's first bytes. A pipe can be read only once, and opening a table reports any error.
func startOf(path string) (start string, known bool) {
	if !(Source{Path: path}).IsFile() {
		return "", false
	}
	file, err := os.Open(path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	var bytes [8]byte
	n, _ := io.ReadFull(file, bytes[:])
	return string(bytes[:n]), true
}
