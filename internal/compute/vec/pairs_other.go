//go:build !amd64

package vec

func weighPeersAssembly([]Probe, []Peers, []pairWeights) { panic(unreachable) }

func pullPeersAssembly([]Probe, []Peers, []pairWeights, []Pulls) { panic(unreachable) }

func blendAssembly(_, _ []Point, _ Places, _ []int32) { panic(unreachable) }

func spreadAssembly(_, _ []Point, _ Places, _ []int32) { panic(unreachable) }
