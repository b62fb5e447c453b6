package table

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"github.com/kernflow/kernflow/codec"
)

// localDate matches a date whose year comes last, and any time after it.
var localDate = regexp.MustCompile(`^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4})( .*)?$`)

// normaliser applies Options.Missing and Options.Dates to a cell before it is parsed.
type normaliser struct {
	missing []string
	dates   string
}

func (o Options) normaliser() normaliser { return normaliser{o.Missing, o.Dates} }

func (r *normaliser) apply(cell []byte) []byte {
	if len(r.missing) == 0 && r.dates == "" {
		return cell
	}
	return r.rewrite(cell)
}

func (r *normaliser) rewrite(cell []byte) []byte {
	text := bytes.TrimSpace(cell)
	if slices.Contains(r.missing, string(text)) {
		return nil
	} else if r.dates == "" {
		return cell
	}
	parts := localDate.FindSubmatch(text)
	if parts == nil {
		return cell
	}
	day, month := parts[1], parts[2]
	if r.dates == "mdy" {
		day, month = month, day
	}
	return fmt.Appendf(nil, "%s-%s-%s%s", parts[3], twoDigits(month), twoDigits(day), parts[4])
}

func twoDigits(digits []byte) string { return "0"[:2-len(digits)] + string(digits) }

// missingNumbers returns the numeric codes in Missing. They match by value, so -999 also matches -999.0.
func (o Options) missingNumbers() (codes []float64) {
	for _, word := range o.Missing {
		if value, kind := parseNumber([]byte(word)); kind == cellNumber {
			codes = append(codes, value)
		}
	}
	return codes
}

// replaceMissingCodes sets the codes to null in the number fields.
func replaceMissingCodes(b *codec.Batch, fields []Field, codes []float64) (*codec.Batch, error) {
	columns := b.Columns()
	setNull(columns, fields, func(_ int, value float64) bool { return slices.Contains(codes, value) })
	return codec.NewBatch(columns...)
}
