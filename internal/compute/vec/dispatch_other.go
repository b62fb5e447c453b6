//go:build !amd64

package vec

func best() Set { return Portable }

const unreachable = "vec: no assembly for this architecture"

func productAssembly(pairing, *Rows, *Scalars, *Rows, int, int, int) { panic(unreachable) }

func applyAssembly(operation, *float64, *float64, *float64, int, float64, float64) {
	panic(unreachable)
}

func reduceAssembly(reduction, *float64, *float64, int, float64) float64 { panic(unreachable) }

func selectAssembly(_, _ Rows, _ int, _ *float64, _ int, _ float64) int { panic(unreachable) }

func boxDistancesAssembly([]float64, Rows, []float64) { panic(unreachable) }

func gramAssembly(_, _, _ *float64, _, _ int) { panic(unreachable) }

func selectNearAssembly(_, _ *Rows, _, _ int, _ []float64, _ float64) int { panic(unreachable) }

func findNearAssembly(_, _ *Rows, _ uint32, _ []float64, _, _ float64) int { panic(unreachable) }

func withinAssembly(*[32]float64, float64) uint32 { panic(unreachable) }

func splitAssembly([]float64, float64) (count int, below, above float64) { panic(unreachable) }

func leastAssembly(*[32]float64) int { panic(unreachable) }

func pickAssembly(_, _ []float64, _ *[Lanes]int, _ []uint32, _ *[Lanes]float64, _ []float64) {
	panic(unreachable)
}

func invertAssembly(*[Lanes][Lanes]float64, int) bool { panic(unreachable) }

func momentWeightsAssembly(_ *Moments, _, _ *float64) { panic(unreachable) }

func momentSumsAssembly(*Moments) { panic(unreachable) }

func stampAssembly(_ *float64, _ int, _, _, _ *float64, _, _ float64, _ int) { panic(unreachable) }

func rotateAssembly([]float64, int, []Rotation) { panic(unreachable) }

func mirroredAssembly(_, _ []float64, _ Rows, _, _ []float64, _, _, _ int) { panic(unreachable) }
