// Package recipe has the settings of a fit, as users give them.
package recipe

// Recipe is all that it takes to fit a model again on other rows.
type Recipe struct{}
