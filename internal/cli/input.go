package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table"
)

// readFlags override what the table reader tells from a file.
type readFlags struct {
	Delimiter string   `enum:",comma,semicolon,tab,space,bar" default:"" placeholder:"NAME" group:"Reading" help:"What parts the cells of text tables: comma, semicolon, tab, space (any run) or bar. Default: by content."`
	Decimal   string   `enum:",point,comma" default:"" placeholder:"point|comma" group:"Reading" help:"The decimal mark. Default: by content."`
	Header    string   `enum:",yes,no" default:"" placeholder:"yes|no" group:"Reading" help:"Whether text tables have a header. Default: if the first row has a word."`
	SkipLines *uint16  `placeholder:"N" group:"Reading" help:"Lines above the table. Default: any titles and comments."`
	EveryRow  bool     `group:"Reading" help:"Take every row below the header as data, also comments, notes, totals and rows of empty cells."`
	Missing   []string `placeholder:"A,B" group:"Reading" help:"Further words or numbers that mean a missing number, such as Bad,-999."`
	BadRows   string   `enum:"stop,mark" default:"stop" placeholder:"stop|mark" group:"Reading" help:"At a row that cannot be read: stop (default), or mark it and go on. A marked query is invalid_input, and a marked sample is skipped."`
	Dates     string   `enum:",dmy,mdy" default:"" placeholder:"dmy|mdy" group:"Reading" help:"Accept dates that start with the day, or the month."`
	Transpose bool     `group:"Reading" help:"Each row is a variable such as a gene, named in the first column, and each numeric column is a sample."`
}

var namedCharacters = map[string]byte{"comma": ',', "semicolon": ';', "tab": '\t', "space": ' ', "bar": '|', "point": '.'}

func (f readFlags) open(e *env, path string) (*table.Reader, error) {
	return f.openLabelled(e, path, "")
}

func (f readFlags) openLabelled(e *env, path, classes string) (*table.Reader, error) {
	o := table.Options{
		Classes: classes, Delimiter: namedCharacters[f.Delimiter], Decimal: namedCharacters[f.Decimal], Header: f.Header, EveryRow: f.EveryRow,
		Missing: f.Missing, Dates: f.Dates, Transpose: f.Transpose, MarkBadRows: f.BadRows == "mark",
		Notice: func(text string) { e.notice("%s", printable(text)) },
		Warn:   func(text string) { e.log.Warn(printable(text)) },
	}
	if f.SkipLines != nil {
		o.SkipLines = new(int(*f.SkipLines))
	}
	return await(e.ctx, func() (*table.Reader, error) { return table.Open(path, o) })
}

func fileName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && err == nil && info.Mode().IsRegular()
}

// sampleFlags say what to learn from, for every method.
type sampleFlags struct {
	Samples  string   `required:"" placeholder:"FILE" help:"Table to learn from; - is standard input."`
	Features []string `placeholder:"A,B" help:"Feature columns; a backslash keeps a comma in a name. Default: every numeric column but the target, weight, label and id."`
	Scale    string   `enum:"z,none" default:"z" placeholder:"z|none" help:"z (default) gives each feature mean 0 and deviation 1; none leaves its units."`
	readFlags
	CLS string `name:"cls" placeholder:"FILE" help:"CLS file for GCT or transposed samples; its classes become the column label. Default for GCT: one of the same name."`
}

func (f *sampleFlags) open(e *env, path string) (*table.Reader, error) {
	if path == f.Samples {
		return f.openLabelled(e, path, f.CLS)
	}
	return f.readFlags.open(e, path)
}

type keepFlag struct {
	Keep string `enum:",other,all,none" default:"" placeholder:"WHICH" help:"Query columns to pass through: other (all but the features; default), all or none."`
}

func (f keepFlag) keep() string { return strings.TrimPrefix(f.Keep, "other") }

func (f *sampleFlags) source() *sampleFlags { return f }

// words spells the flags again, for a command that reads the same samples.
func (f *sampleFlags) words() []string {
	words := []string{"--samples", f.Samples}
	for _, flag := range [][2]string{
		{"--features", kong.JoinEscaped(f.Features, ',')}, {"--scale", strings.TrimPrefix(f.Scale, "z")},
		{"--delimiter", f.Delimiter}, {"--decimal", f.Decimal}, {"--header", f.Header}, {"--cls", f.CLS},
		{"--missing", kong.JoinEscaped(f.Missing, ',')}, {"--dates", f.Dates}, {"--bad-rows", strings.TrimPrefix(f.BadRows, "stop")},
	} {
		if flag[1] != "" {
			words = append(words, flag[:]...)
		}
	}
	if f.SkipLines != nil {
		words = append(words, "--skip-lines", fmt.Sprint(*f.SkipLines))
	}
	if f.EveryRow {
		words = append(words, "--every-row")
	}
	if f.Transpose {
		words = append(words, "--transpose")
	}
	return words
}

func (f *sampleFlags) inputs() []string { return []string{f.Samples, f.CLS} }

// chooseFeatures fills in a spec's features and checks its other columns.
func (f *sampleFlags) chooseFeatures(e *env, r *table.Reader, spec *model.Spec) error {
	taken := map[int]string{}
	for _, role := range [][2]string{{"--target", spec.Target}, {"--weight", spec.Weight}, {"--label", spec.Label}} {
		if flag, name := role[0], role[1]; name != "" {
			column, err := r.Find(name)
			if err != nil {
				return err
			}
			if taken[column] != "" {
				return usagef("%s and %s both name column %q", taken[column], flag, name)
			}
			taken[column] = flag
		}
	}
	for _, name := range f.Features {
		column, err := r.Find(name)
		if err != nil {
			return err
		}
		if flag, twice := taken[column]; twice {
			return usagef("column %q is in --features, and %s names it already; use it once", name, flag)
		}
		taken[column] = "--features"
	}
	if spec.Features = f.Features; len(f.Features) == 0 {
		for i, c := range r.Columns() {
			if c.Numeric && taken[i] == "" && !strings.EqualFold(c.Name, "id") {
				spec.Features = append(spec.Features, c.Name)
			}
		}
		adviseOnFeatures(e, spec.Features)
	}
	if len(spec.Features) == 0 {
		return fmt.Errorf("%s has no numeric column to use as a feature; check the file, or name the columns with --features", fileName(f.Samples))
	}
	return nil
}

// numberFields selects columns as numbers, under the given names.
func numberFields(r *table.Reader, names []string) ([]table.Field, error) {
	fields, taken := make([]table.Field, len(names)), map[int]string{}
	for i, name := range names {
		column, err := r.Find(name)
		if err != nil {
			return nil, err
		}
		if other, twice := taken[column]; twice {
			return nil, fmt.Errorf("%s has one column for both %q and %q, and each needs its own", r.Name(), other, name)
		}
		fields[i], taken[column] = table.Field{Column: column, Name: name, Number: true}, name
	}
	return fields, nil
}

// sampleFields selects the numbers that a spec learns from.
func sampleFields(r *table.Reader, spec model.Spec) ([]table.Field, error) {
	fields, err := numberFields(r, spec.SampleColumns())
	if err == nil && spec.Weight != "" {
		fields[len(fields)-1].Weight = true
	}
	return fields, err
}

// queryFields selects a model's features as numbers, and the columns that pass through as they are, all in the file's order.
func queryFields(e *env, r *table.Reader, features, results []string, keep string) ([]table.Field, error) {
	fields, err := numberFields(r, features)
	if err != nil || keep == model.KeepNone {
		return fields, err
	}
	isFeature := map[int]bool{}
	for _, field := range fields {
		isFeature[field.Column] = true
	}
	var passed []string
	for i, c := range r.Columns() {
		if !isFeature[i] {
			fields = append(fields, table.Field{Column: i, Name: c.Name})
		}
		if !isFeature[i] || keep == model.KeepAll {
			passed = append(passed, c.Name)
		}
	}
	for i, name := range model.PassedNames(passed, results) {
		if name != passed[i] {
			e.notice("column %q is named like a result, and passes through as %q", passed[i], name)
		}
	}
	slices.SortFunc(fields, func(a, b table.Field) int { return a.Column - b.Column })
	return fields, nil
}
