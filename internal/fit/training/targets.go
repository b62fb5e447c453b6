package training

import (
	"context"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/table/input"
)

// ByTarget returns a config for each target. If there may be several, it makes the sources rereadable, and remove deletes any copies.
// The first source has the samples, and the second any labels.
func ByTarget(ctx context.Context, c fit.Config, sources ...*input.Source) (configs []fit.Config, remove func(), err error) {
	var removals []func()
	remove = func() {
		for _, remove := range removals {
			remove()
		}
	}
	for i := 0; i < len(sources) && strings.Contains(c.Target, ","); i++ {
		var own func()
		if *sources[i], own, err = sources[i].Rereadable(ctx); err != nil {
			remove()
			return nil, nil, err
		}
		removals = append(removals, own)
	}
	if configs, err = c.ByTarget(func(name string) bool {
		return slices.ContainsFunc(sources[:2], func(s *input.Source) bool { return s.Has(ctx, name) || s.HasTag(ctx, c.Join.Tags, name) })
	}); err != nil {
		remove()
	}
	return configs, remove, err
}

// SettleWords looks for a target of two words, and has the sources read it as 0 and 1. remove deletes any copy that it made of a pipe.
func SettleWords(ctx context.Context, c *fit.Config, samples, labels *input.Source) (remove func(), err error) {
	source := samples
	if labels.Path != "" {
		source = labels
	}
	if !c.TakesWords() {
		return func() {}, nil
	} else if *source, remove, err = source.Rereadable(ctx); err != nil {
		return nil, err
	}
	if found := source.Words(ctx, c.Target); found != nil {
		if err := c.UseWords(found); err != nil {
			remove()
			return nil, naming(*source, err)
		}
		*source = source.Under(c.Rules)
	}
	return remove, nil
}
