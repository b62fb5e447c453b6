package cli

import (
	"errors"
	"fmt"
	"math"

	"github.com/kernflow/kernflow/internal/model"
)

// method is the flags of one way to fit. M is their struct.
type method[M any] interface {
	*M
	source() *sampleFlags
	inputs() []string
	// check refuses wrong flags before any file is read.
	check() error
	fit(e *env) (*fit, error)
}

// fit is a new model, and what the summary says about its making.
type fit struct {
	*model.Model
	dropped int
	// tuned says how the width was chosen, if it was.
	tuned string
}

// fitted names the samples in the error of a fit.
func (f *sampleFlags) fitted(m *model.Model, dropped int, err error) (*fit, error) {
	switch _, ours := errors.AsType[readError](err); {
	case ours:
		return nil, err
	case err != nil && dropped > 0:
		return nil, fmt.Errorf("%s: %w (after dropping %s with a missing value)", fileName(f.Samples), err, plural(dropped, "row"))
	case err != nil:
		return nil, fmt.Errorf("%s: %w", fileName(f.Samples), err)
	}
	return &fit{Model: m, dropped: dropped}, nil
}

func positive(v float64) bool { return v > 0 && !math.IsInf(v, 0) }

// valueOf returns a flag's value, or zero if it was not given.
func valueOf[T any](flag *T) (value T) {
	if flag != nil {
		value = *flag
	}
	return value
}
