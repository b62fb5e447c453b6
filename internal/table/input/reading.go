package input

import (
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/internal/table"
)

// Reading has the settings with which tables are read.
type Reading struct {
	recipe.Gaps
	Format
}

// Format overrides what the table reader tells from a file.
type Format struct {
	Delimiter string   `enum:",comma,semicolon,tab,space,bar" default:"" placeholder:"NAME" group:"Reading" help:"What parts the cells of text tables: comma, semicolon, tab, space (any run) or bar. Default: by content."`
	Decimal   string   `enum:",point,comma" default:"" placeholder:"point|comma" group:"Reading" help:"The decimal mark. Default: by content."`
	Header    string   `enum:",yes,no" default:"" placeholder:"yes|no" group:"Reading" help:"Whether text tables have a header. Default: if the first row has a word."`
	SkipLines *uint16  `placeholder:"N" group:"Reading" help:"Lines above the table. Default: any titles and comments."`
	EveryRow  bool     `group:"Reading" help:"Take every row below the header as data, also comments, notes, totals and rows of empty cells."`
	BadRows   string   `enum:",stop,mark" default:"" placeholder:"stop|mark" group:"Reading" help:"At a row that cannot be read: stop, or mark it and go on. A marked query is invalid_input, and a marked sample is skipped. Default: stop, but ingest marks unless it has a --job."`
	Dates     string   `enum:",dmy,mdy,ymd,none" default:"" placeholder:"ORDER" group:"Reading" help:"The order of dates: dmy, mdy or ymd. With none, numbers like 20240131 are no dates. Default: by content."`
	Encoding  Encoding `placeholder:"NAME" group:"Reading" help:"The encoding of text, such as windows-1252 or shift_jis. Default: UTF-8."`
	Sheet     string   `placeholder:"NAME" group:"Reading" help:"The sheet of an .xlsx workbook. Default: the first that holds a table."`
	Transpose bool     `group:"Reading" help:"Each row is a variable such as a gene, named in the first column, and each numeric column is a sample."`
}

// Encoding is a table's encoding that remembers its name.
type Encoding struct {
	table.Encoding
	name string
}

// UnmarshalText takes the names that browsers know.
func (e *Encoding) UnmarshalText(name []byte) error {
	e.name = string(name)
	return e.Encoding.UnmarshalText(name)
}

func (e Encoding) String() string { return e.name }

var namedCharacters = map[string]byte{"comma": ',', "semicolon": ';', "tab": '\t', "space": ' ', "bar": '|', "point": '.'}

// Source returns the table at a path.
func (f Reading) Source(path string) Source {
	o := table.Options{
		Delimiter: namedCharacters[f.Delimiter], Decimal: namedCharacters[f.Decimal], Header: f.Header, EveryRow: f.EveryRow,
		Missing: f.Missing, Dates: f.Dates, Transpose: f.Transpose, MarkBadRows: f.BadRows == "mark", StopAtBadRows: f.BadRows == "stop",
		NotMissing: f.NotMissing, Encoding: f.Encoding.Encoding, Sheet: f.Sheet,
	}
	if f.SkipLines != nil {
		o.SkipLines = new(int(*f.SkipLines))
	}
	return Source{Path: path, Options: o}
}
