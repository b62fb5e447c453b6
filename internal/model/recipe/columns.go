package recipe

import "strings"

// Sampling says what to learn from, for every method.
type Sampling struct {
	Samples    string   `file:"" required:"" placeholder:"FILE" help:"Table to learn from; - is standard input."`
	Features   []string `placeholder:"A,B" help:"Feature columns; a backslash keeps a comma in a name. Default: every numeric column that has no other use and does not just number the rows, and for a regression the categories."`
	Categories []string `placeholder:"A,B|auto|none" help:"Features whose values are levels, not amounts, as are text columns in --features. auto adds each text column with few levels, as a regression without --features does unless you give none."`
	Impute     *bool    `negatable:"" help:"Learn from rows with gaps in their features, and answer them; --no-impute does not. Default: on for a regression that is no series."`
	Scale      string   `enum:"z,none" default:"z" placeholder:"z|none" help:"z (default) gives each feature mean 0 and deviation 1; none leaves its units."`
	Cycles
	Gaps
	CLS string `file:"" name:"cls" placeholder:"FILE" help:"CLS file for GCT or transposed samples; its classes become the column label. Default for GCT: one of the same name."`
}

// Gaps say which cells count as missing. A model stores them, and applies them to every table and message.
type Gaps struct {
	Missing    []string `placeholder:"A,B" group:"Reading" help:"Further words or numbers that mean a missing value, such as Bad,-999."`
	NotMissing []string `placeholder:"A,B" group:"Reading" help:"Words such as NA, and numbers such as -999, that are values and no gaps."`
}

// Passing says which columns of the queries pass through to the results.
type Passing struct {
	Keep string `enum:",other,all,none" default:"" placeholder:"WHICH" help:"Query columns to pass through: other (all but the features; default), all or none."`
}

// Kept returns the value for a model's spec, in which the default is empty.
func (p Passing) Kept() string { return strings.TrimPrefix(p.Keep, "other") }
