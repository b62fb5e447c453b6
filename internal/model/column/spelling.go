package column

import (
	"cmp"
	"strconv"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/kernflow/kernflow/codec"
)

var fold = cases.Fold()

// LevelKey is equal for all spellings of one level, class or group. They can differ in case, Unicode form, the spaces
// around them, and how a number is written. A flag is also its number, which is how a workbook holds it.
func LevelKey(text string) string {
	text = strings.TrimSpace(norm.NFKC.String(text))
	key := norm.NFKC.String(fold.String(text))
	switch key {
	case "true":
		return "1"
	case "false":
		return "0"
	}
	// NumPy writes 1 as 1.000000000000000000e+00. Without the point and the sign, as in 1E5, it is more likely a part number.
	if strings.Contains(key, ".") && (strings.Contains(key, "e+") || strings.Contains(key, "e-")) {
		if x, err := strconv.ParseFloat(key, 64); err == nil && x < 1e15 && x > -1e15 {
			return strconv.FormatFloat(x+0, 'f', -1, 64)
		}
	}
	// Zeros after the point go first, as a long code has more digits than a float.
	if whole, decimals, _ := strings.Cut(key, "."); decimals != "" && strings.Trim(decimals, "0") == "" && whole != "" && strings.Trim(whole, "-0123456789") == "" {
		key = whole
	}
	return spellLevel(key)
}

// SameLevel reports whether two texts spell one level, class or group.
func SameLevel(a, b string) bool { return a == b || LevelKey(a) == LevelKey(b) }

// Spellings gives each level of a column one spelling: the first that it meets. The zero value is ready to use.
type Spellings struct {
	// byText has the spelling for each text that was added. byKey has that for each [LevelKey], or "" if there are several.
	byText, byKey map[string]string
}

// Stored returns the spellings of a model's levels. Each stays a level of its own, as an older model can have both Day and day.
func Stored(levels []string) Spellings {
	s := Spellings{make(map[string]string, len(levels)), make(map[string]string, len(levels))}
	for _, level := range levels {
		key := LevelKey(level)
		s.byText[level] = level
		if _, taken := s.byKey[key]; taken {
			level = ""
		}
		s.byKey[key] = level
	}
	return s
}

// Find returns the spelling of a level, or if it has none, the text itself.
func (s Spellings) Find(text string) string {
	if level, ok := s.byText[text]; ok {
		return level
	}
	return cmp.Or(s.byKey[LevelKey(text)], text)
}

// Add is Find, but remembers a new level.
func (s *Spellings) Add(text string) string {
	if level, ok := s.byText[text]; ok {
		return level
	} else if s.byText == nil {
		*s = Stored(nil)
	}
	key := LevelKey(text)
	if _, known := s.byKey[key]; !known {
		s.byKey[key] = text
	}
	s.byText[text] = cmp.Or(s.byKey[key], text)
	return s.byText[text]
}

// Respell returns a batch in which a column of text has the spellings that spell gives to what read finds.
// The column keeps its type, and every cell that needs no change.
func Respell(b *codec.Batch, name string, read func(codec.Column, int) string, spell func(string) string) (*codec.Batch, error) {
	columns := b.Columns()
	for j, c := range columns {
		if c.Name() != name || c.Type() != "utf8" && c.Type() != "large_utf8" {
			continue
		}
		changed := false
		numbers, texts := Number(c, func(c codec.Column, i int) string {
			if text := read(c, i); spell(text) != text {
				changed = true
				return spell(text)
			}
			return string(c.AppendText(nil, i))
		})
		if !changed {
			break
		}
		values := make([][]byte, len(numbers))
		for i, number := range numbers {
			if !c.IsNull(i) {
				values[i] = []byte(texts[number])
			}
		}
		var err error
		if columns[j], err = codec.Raw(name, c.Type(), values); err != nil {
			return nil, err
		}
		return codec.NewBatch(columns...)
	}
	return b, nil
}
