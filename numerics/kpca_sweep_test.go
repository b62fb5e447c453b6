package numerics

import (
	"math/rand/v2"
	"testing"
)

func TestASweepMatchesTheDefinitions(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	x, queries := withOffset(taperedRows(rng, 110, 4), 1), taperedRows(rng, 9, 4)
	for _, scale := range []Scale{ScaleNone, ScaleZ} {
		sweep, err := NewKPCASweep(t.Context(), x, queries, scale)
		if err != nil {
			t.Fatal(err)
		}
		for _, kernel := range []Kernel{KernelGaussian, KernelExponential, KernelPseudoCauchy, KernelPolynomial, KernelTanh, KernelLinear} {
			config := KPCAConfig{Scale: scale, Kernel: kernel, Components: 3}
			own, others, err := sweep.Scores(t.Context(), config)
			if err != nil {
				t.Fatal(err)
			}
			m := mustFitKPCA(t, x, config)
			agreeWithin(t, string(kernel), own.Data, mustProject(t, m, x).Scores.Data, 1e-7)
			want := mustProject(t, m, queries).Scores.Data
			if scale == ScaleNone {
				_, want, _ = plainKPCA(t, m.Config(), x, queries)
			}
			agreeWithin(t, string(kernel), others.Data, want, 1e-7)
		}
	}
}

func TestARoughSweepKeepsItsTolerance(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	sweep, err := NewKPCASweep(t.Context(), taperedRows(rng, 600, 10), taperedRows(rng, 9, 10), "")
	if err != nil {
		t.Fatal(err)
	}
	var scores [2]Matrix
	for i, s := range []*KPCASweep{sweep.Roughly(1e-4), sweep} {
		if _, scores[i], err = s.Scores(t.Context(), KPCAConfig{Kernel: KernelGaussian, Components: 30}); err != nil {
			t.Fatal(err)
		}
	}
	agreeWithin(t, "rough", scores[0].Data, scores[1].Data, 1e-4)
}
