package study

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kernflow/kernflow/numerics"
)

// None stands for no reduction: the classifier gets all variables.
const None numerics.Kernel = "none"

// Gamma is a number, or a multiple of the default for the rows being fitted.
type Gamma struct {
	Value    float64
	Multiple bool
}

// UnmarshalText reads 0.01 as itself, and 4x as four times the default.
func (g *Gamma) UnmarshalText(text []byte) error {
	number, multiple := strings.CutSuffix(string(text), "x")
	value, err := strconv.ParseFloat(number, 64)
	*g = Gamma{value, multiple}
	if err != nil || !(value > 0 && value <= math.MaxFloat64) {
		return fmt.Errorf("%q is neither a number above 0 nor a multiple of the default, such as 4x", text)
	}
	return nil
}

// Grid lists the values to try. An empty list means its default.
type Grid struct {
	Kernels         []numerics.Kernel
	Gammas          []Gamma
	Powers, Coef0s  []float64
	Degrees, Counts []int
}

// kernelSetting is one kernel with its parameters. Its eigenvectors serve every count of components.
type kernelSetting struct {
	config numerics.KPCAConfig
	gamma  Gamma
}

func or[T any](given []T, defaults ...T) []T {
	if len(given) > 0 {
		return given
	}
	return defaults
}

func (g Grid) withDefaults() Grid {
	g.Kernels = or(g.Kernels, None, numerics.KernelLinear, numerics.KernelGaussian, numerics.KernelExponential,
		numerics.KernelPseudoCauchy, numerics.KernelPolynomial, numerics.KernelTanh)
	g.Counts = or(g.Counts, 2, 3, 5, 7, 10, 15, 20, 30)
	return g
}

// settings come with the simplest first, as ties go to the earlier.
func (g Grid) settings(kernel numerics.Kernel) (settings []kernelSetting) {
	gammas, powers, degrees, coef0s := or(g.Gammas, Gamma{1, true}, Gamma{0.25, true}, Gamma{4, true}), []float64{0}, []int{0}, []float64{0}
	switch kernel {
	case None, numerics.KernelLinear:
		return []kernelSetting{{config: numerics.KPCAConfig{Kernel: kernel}}}
	case numerics.KernelPseudoCauchy:
		gammas, powers = or(g.Gammas, append(gammas, Gamma{Value: 1})...), or(g.Powers, 1)
	case numerics.KernelPolynomial:
		gammas, degrees, coef0s = or(g.Gammas, gammas[0]), or(g.Degrees, 2, 3), or(g.Coef0s, 1)
	case numerics.KernelTanh:
		gammas, coef0s = or(g.Gammas, gammas[0]), or(g.Coef0s, 1, -0.1)
	}
	for _, gamma := range gammas {
		for _, power := range powers {
			for _, degree := range degrees {
				for _, coef0 := range coef0s {
					s := kernelSetting{numerics.KPCAConfig{Kernel: kernel, Power: power, Degree: degree}, gamma}
					if kernel == numerics.KernelPolynomial || kernel == numerics.KernelTanh {
						s.config.Coef0 = &coef0
					}
					settings = append(settings, s)
				}
			}
		}
	}
	return settings
}

// resolve gives the setting its gamma on the sweep's samples.
func (s kernelSetting) resolve(sweep *numerics.KPCASweep, components int) (numerics.KPCAConfig, error) {
	s.config.Components = components
	if !s.gamma.Multiple {
		s.config.Gamma = s.gamma.Value
		return sweep.Resolve(s.config)
	}
	config, err := sweep.Resolve(s.config)
	config.Gamma *= s.gamma.Value
	return config, err
}
