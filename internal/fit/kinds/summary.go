package kinds

import (
	"maps"
	"slices"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
)

// Summary gives line the heading and the text of each thing that was decided for a spec, with the way to undo it.
func Summary(spec model.Spec, spell setting.Speller, line func(heading, text string)) {
	gaps, levels, notations := map[string][]string{}, map[string][]string{}, map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(spec.Rules.Columns)) {
		rule := spec.Rules.Columns[name]
		for _, code := range rule.Missing {
			if code != Doubtful {
				gaps[code] = append(gaps[code], name)
			}
		}
		for _, word := range rule.NotMissing {
			levels[word] = append(levels[word], name)
		}
		for _, part := range [][2]string{{"unit ", rule.Unit}, {"decimal ", rule.Decimal}, {"dates ", rule.Dates}} {
			if part[1] != "" && part[1] != "iso" {
				notations[part[0]+part[1]] = append(notations[part[0]+part[1]], name)
			}
		}
	}
	for _, notation := range slices.Sorted(maps.Keys(notations)) {
		line("read with", notation+" in "+words.SomeOf(notations[notation]))
	}
	if len(spec.Rules.Missing) > 0 {
		line("missing", words.SomeOf(spec.Rules.Missing))
	}
	for _, code := range slices.Sorted(maps.Keys(gaps)) {
		line("missing", spell.Sprintf("%s in %s; if it is a value, give {not-missing}=%s", code, words.SomeOf(gaps[code]), code))
	}
	for _, word := range slices.Sorted(maps.Keys(levels)) {
		line("not missing", spell.Sprintf("%s in %s; if it is a gap, give {missing}=%s", word, words.SomeOf(levels[word]), word))
	}
	for _, reason := range slices.Sorted(maps.Keys(spec.LeftOut)) {
		advice := "to use one, name it in {features} with the others"
		if reason == model.Text && spec.Method == model.Monitor {
			advice = "if one is a state, name it in {features} with the others; if it names a unit, give it as {by}"
			if spec.Series == nil || spec.Series.Tags == nil {
				advice += "; if it names a long table's tags, give {tags}"
			}
		} else if reason == model.Text {
			advice = "to use one, name it in {categories}"
		}
		line("left out", spell.Sprintf("%s (%s); "+advice, words.SomeOf(spec.LeftOut[reason]), reason))
	}
}
