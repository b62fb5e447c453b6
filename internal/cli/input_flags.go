package cli

import (
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/table/input"
)

// readFlags override what the table reader tells from a file.
type readFlags struct {
	Delimiter  string         `enum:",comma,semicolon,tab,space,bar" default:"" placeholder:"NAME" group:"Reading" help:"What parts the cells of text tables: comma, semicolon, tab, space (any run) or bar. Default: by content."`
	Decimal    string         `enum:",point,comma" default:"" placeholder:"point|comma" group:"Reading" help:"The decimal mark. Default: by content."`
	Header     string         `enum:",yes,no" default:"" placeholder:"yes|no" group:"Reading" help:"Whether text tables have a header. Default: if the first row has a word."`
	SkipLines  *uint16        `placeholder:"N" group:"Reading" help:"Lines above the table. Default: any titles and comments."`
	EveryRow   bool           `group:"Reading" help:"Take every row below the header as data, also comments, notes, totals and rows of empty cells."`
	Missing    []string       `placeholder:"A,B" group:"Reading" help:"Further words or numbers that mean a missing value, such as Bad,-999."`
	NotMissing []string       `placeholder:"A,B" group:"Reading" help:"Words such as NA that are a label or a category's level, and not a missing one."`
	BadRows    string         `enum:"stop,mark" default:"stop" placeholder:"stop|mark" group:"Reading" help:"At a row that cannot be read: stop (default), or mark it and go on. A marked query is invalid_input, and a marked sample is skipped."`
	Dates      string         `enum:",dmy,mdy,ymd" default:"" placeholder:"dmy|mdy|ymd" group:"Reading" help:"Accept dates that start with the day, or the month, or are numbers like 20240131."`
	Encoding   table.Encoding `placeholder:"NAME" group:"Reading" help:"The encoding of text, such as windows-1252 or shift_jis. Default: UTF-8."`
	Sheet      string         `placeholder:"NAME" group:"Reading" help:"The sheet of an .xlsx workbook. Default: the first."`
	Transpose  bool           `group:"Reading" help:"Each row is a variable such as a gene, named in the first column, and each numeric column is a sample."`
}

var namedCharacters = map[string]byte{"comma": ',', "semicolon": ';', "tab": '\t', "space": ' ', "bar": '|', "point": '.'}

func (f readFlags) source(path string) input.Source {
	o := table.Options{
		Delimiter: namedCharacters[f.Delimiter], Decimal: namedCharacters[f.Decimal], Header: f.Header, EveryRow: f.EveryRow,
		Missing: f.Missing, Dates: f.Dates, Transpose: f.Transpose, MarkBadRows: f.BadRows == "mark",
		NotMissing: f.NotMissing, Encoding: f.Encoding, Sheet: f.Sheet,
	}
	if f.SkipLines != nil {
		o.SkipLines = new(int(*f.SkipLines))
	}
	return input.Source{Path: path, Options: o}
}

// sampleFlags say what to learn from, for every method.
type sampleFlags struct {
	Samples    string   `required:"" placeholder:"FILE" help:"Table to learn from; - is standard input."`
	Features   []string `placeholder:"A,B" help:"Feature columns; a backslash keeps a comma in a name. Default: every numeric column but the target, weight, label and id."`
	Categories []string `placeholder:"A,B|auto" help:"Features whose values are levels, not amounts; auto is each text column with few. A text column in --features is one too."`
	Impute     bool     `help:"Learn from rows with gaps in their features, and answer them. A gap gets the samples' median."`
	Scale      string   `enum:"z,none" default:"z" placeholder:"z|none" help:"z (default) gives each feature mean 0 and deviation 1; none leaves its units."`
	readFlags
	CLS string `name:"cls" placeholder:"FILE" help:"CLS file for GCT or transposed samples; its classes become the column label. Default for GCT: one of the same name."`
}

func (f sampleFlags) source(path string) input.Source {
	source := f.readFlags.source(path)
	if path == f.Samples {
		source.Options.Classes = f.CLS
	}
	return source
}

func (f sampleFlags) spec(method string) model.Spec {
	return model.Spec{Method: method, Features: f.Features, Categories: f.Categories, Impute: f.Impute}
}
