package table

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/kernflow/kernflow/codec"
)

// localDate matches a date whose year comes last, and the hour after it.
var localDate = regexp.MustCompile(`^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4})( .*)?$`)

// respelling rewrites the cells that only the user can explain into a form that the reader knows.
type respelling struct {
	missing []string
	dates   string
}

func (o Options) respelling() respelling { return respelling{o.Missing, o.Dates} }

func (r *respelling) apply(cell []byte) []byte {
	if len(r.missing) == 0 && r.dates == "" {
		return cell
	}
	return r.rewrite(cell)
}

func (r *respelling) rewrite(cell []byte) []byte {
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

// missingNumbers returns the codes, such as -999, that can also be spelled otherwise or stored as numbers.
func (o Options) missingNumbers() (codes []float64) {
	for _, word := range o.Missing {
		if value, kind := parseNumber([]byte(word)); kind == cellNumber {
			codes = append(codes, value)
		}
	}
	return codes
}

// withoutCodes makes those values null in the fields that are read as numbers.
func withoutCodes(b *codec.Batch, fields []Field, codes []float64) (*codec.Batch, error) {
	columns := b.Columns()
	for i, f := range fields {
		if !f.Number {
			continue
		}
		values, err := columns[i].Floats()
		if err != nil {
			return nil, err
		}
		values = slices.Clone(values)
		for row, value := range values {
			if slices.Contains(codes, value) {
				values[row] = math.NaN()
			}
		}
		columns[i] = codec.Floats(f.Name, values)
	}
	return codec.NewBatch(columns...)
}
