package model

import "github.com/kernflow/kernflow/internal/series"

// JoinConfig returns the model's Series, or without one, a config by which each line of a table is a row.
func (s Spec) JoinConfig() series.Config {
	if s.Series != nil {
		c := *s.Series
		c.Rules = s.Rules.With(c.Rules)
		return c
	}
	c := s.WithColumns(series.Config{Groups: s.labelRanges}) // so that the Joiner holds back the labels that the model would, and no others
	if s.Correction != nil {
		c.Delay = s.Correction.Delay
	}
	return c
}

// WithColumns returns a config that has the spec's columns and rules. Its features must have no lags yet.
func (s Spec) WithColumns(c series.Config) series.Config {
	c.Features, c.Near, c.Categories, c.By, c.Target, c.Weight = s.Features, s.Near, s.Categories, s.By, s.Target, s.Weight
	c.Targets = s.Targets
	if c.When, c.Rules = s.When, s.Rules.With(c.Rules); c.ByTag != "" {
		c.By = ""
	}
	return c
}
