package fit

import (
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// TakesWords reports whether the target may be two words in place of numbers.
func (c Config) TakesWords() bool {
	return c.Method == model.LWLR && (c.LWLR.Family == numerics.Binomial || c.LWLR.Family == "" && c.LWLR.Robust == 0)
}

// UseWords makes the model one of a yes/no target, given the distinct words in it.
func (c *Config) UseWords(found []string) error {
	if len(found) != 2 {
		return setting.Errorf("the target %q has %s: %s; it must be numbers, or two words for a yes/no outcome. If one means a gap, give it to {missing}; for more classes, use kpca with {classifier}",
			c.Target, words.Plural(len(found), "different word"), words.SomeOf(found))
	}
	c.LWLR.Family = numerics.Binomial
	c.Rules = c.Rules.With(column.Rules{Columns: map[string]column.Rule{c.Target: {Words: column.TwoWords(found[0], found[1])}}})
	return nil
}

// settleFamily chooses the family if the settings leave it open, on the labels of all groups, and checks them. rowOf numbers a label's row.
func (c *Config) settleFamily(labels []float64, rowOf func(int) int) error {
	if c.familyKnown || c.Method != model.LWLR {
		return nil
	}
	isOther := func(y float64) bool { return y != 0 && y != 1 && !math.IsNaN(y) }
	if c.TakesWords() && !c.hasWidth() && !slices.ContainsFunc(labels, isOther) && slices.Contains(labels, 0) && slices.Contains(labels, 1) {
		c.LWLR.Family = numerics.Binomial
	}
	if c.familyKnown = true; c.LWLR.Family == "" || c.LWLR.Family == numerics.Gaussian {
		c.LWLR.Family = ""
		return nil
	}
	c.Family = c.LWLR.Family
	switch i := slices.IndexFunc(labels, func(y float64) bool { return !math.IsNaN(y) && !c.Family.Allows(y) }); {
	case i < 0:
		return nil
	case c.Family == numerics.Binomial:
		return fmt.Errorf("row %d has %v as %q, and a binomial target has just two classes: 0 and 1, or two words", rowOf(i), labels[i], c.Target)
	default:
		return fmt.Errorf("row %d has %v as %q, and a Poisson target is a count, which is not negative, nor above 1e15", rowOf(i), labels[i], c.Target)
	}
}
