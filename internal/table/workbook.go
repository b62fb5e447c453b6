package table

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/table/xlsx"
)

// maxUnpackedBytes limits a format that is held whole, as a small file can unpack to any size.
const maxUnpackedBytes = 256 << 20

// openWorkbook writes one sheet as CSV, so that titles, units and totals follow the rules of any text table.
func openWorkbook(in *input, o Options) (source, error) {
	sheet, err := chooseSheet(in, o)
	if err != nil {
		return nil, err
	}
	if o.Decimal == 0 && sheet.Decimal == ',' {
		o.Notice("numbers stored as text are read with a decimal comma")
	}
	text, err := in.scratchFile()
	if err != nil {
		return nil, err
	}
	if joined, err := sheet.WriteCSV(text); err != nil {
		return nil, workbookError(in, err)
	} else if joined > 0 {
		o.Notice(fmt.Sprintf("the names in row %d are joined with the headings above them", joined))
	}
	if in.size, err = text.Seek(0, io.SeekCurrent); err != nil {
		return nil, err
	}
	in.file, in.regular, in.start, in.encoding = text, true, 0, nil
	in.read.Store(0)
	if err := in.decompress(io.NewSectionReader(text, 0, in.size)); err != nil {
		return nil, err
	}
	o.Delimiter, o.Decimal, o.marksPipe = ',', sheet.Decimal, false
	return openDelimited(&scanner{textBuffer: newTextBuffer(in), dialect: dialect{delimiter: noDelimiter}}, o)
}

// openConverted goes on with UTF-8 text in place of the input.
func openConverted(in *input, text []byte, o Options, open func(*scanner, Options) (source, error)) (source, error) {
	in.encoding, o.marksPipe = nil, false
	if err := in.replace(text); err != nil {
		return nil, err
	}
	return open(&scanner{textBuffer: newTextBuffer(in), dialect: dialect{delimiter: noDelimiter}}, o)
}

// chooseSheet reads the sheet that the options name, or else the first visible one that holds a table.
func chooseSheet(in *input, o Options) (*xlsx.Sheet, error) {
	file, err := in.seekable()
	if err != nil {
		return nil, err
	}
	book, err := xlsx.Open(file, file.Size())
	if err != nil {
		return nil, workbookError(in, err)
	}
	book.Decimal = o.Decimal
	tabs := slices.DeleteFunc(slices.Clone(book.Tabs), func(t xlsx.Tab) bool {
		return o.Sheet == "" && t.Hidden || o.Sheet != "" && !strings.EqualFold(t.Name, o.Sheet)
	})
	if len(tabs) == 0 && o.Sheet != "" {
		return nil, fmt.Errorf("%s has no sheet %s; its sheets are %s", in.name, excerpt(o.Sheet), listTabs(book.Tabs))
	} else if len(tabs) == 0 {
		return nil, workbookError(in, errors.New("it has no sheet"))
	}
	scratch, err := in.scratchFile()
	if err != nil {
		return nil, err
	}
	sheet, tab, err := book.FirstTable(tabs, scratch)
	if err != nil {
		return nil, workbookError(in, err)
	} else if len(tabs) > 1 {
		o.Notice(setting.Speller(setting.Flag).Sprintf("the sheet %s is read; give {sheet} to choose among %s", excerpt(tab.Name), listTabs(tabs)))
	}
	return sheet, nil
}

func listTabs(tabs []xlsx.Tab) string {
	names := make([]string, len(tabs))
	for i, t := range tabs {
		names[i] = t.Name
	}
	return listNames(names)
}

// workbookError does not wrap a cause that callers could mistake for the end of the table.
func workbookError(in *input, cause error) error {
	if _, isFile := errors.AsType[*fs.PathError](cause); isFile {
		return in.failure(cause)
	} else if errors.Is(cause, xlsx.ErrLimit) {
		return fmt.Errorf("%s: %w; save the table as CSV", in.name, cause)
	}
	return fmt.Errorf("%s is a zip archive, but no .xlsx spreadsheet that can be read (%s); save the table as CSV", in.name, cause.Error())
}

// scratchFile returns a temporary file that lasts until the input is closed.
func (in *input) scratchFile() (*os.File, error) {
	file, err := os.CreateTemp("", "kernflow-")
	if err != nil {
		return nil, fmt.Errorf("reading %s needs a temporary file: %w; set TMPDIR to a folder that can be written", in.name, err)
	}
	// Where an open file can be removed, not even a killed process leaves it behind.
	removed, closeInput := os.Remove(file.Name()) == nil, in.close
	in.close = sync.OnceValue(func() error {
		err := errors.Join(closeInput(), file.Close())
		if removed {
			return err
		}
		return errors.Join(err, os.Remove(file.Name()))
	})
	return file, nil
}
