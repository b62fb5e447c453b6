// Package numerics fits and applies least squares (OLS), locally weighted
// regression (LWLR) and kernel PCA (KPCA).
//
// All arithmetic is float64, and a missing answer is NaN with a [Status] that
// says why. Fitting copies what it keeps and returns an immutable model that
// is safe for concurrent use. Fits and queries use all cores, and stop early
// when their context ends. Bad input gives an error, never a panic.
package numerics
