package vec

const pairWeightsBytes = 2 * 4 * Width

func weighPeersAssembly(probes []Probe, peers []Peers, weights []pairWeights) {
	kernel := weighPeersAVX2
	if active == AVX512 {
		kernel = weighPeersAVX512
	}
	kernel(&probes[0].At[0], len(probes), &peers[0].At[0][0], len(peers), &weights[0].plain[0], len(peers)*pairWeightsBytes)
}

func pullPeersAssembly(probes []Probe, peers []Peers, weights []pairWeights, pulls []Pulls) {
	kernel := pullPeersAVX2
	if active == AVX512 {
		kernel = pullPeersAVX512
	}
	kernel(&probes[0].At[0], len(probes), &peers[0].At[0][0], len(peers), &weights[0].plain[0], len(peers)*pairWeightsBytes, &pulls[0].At[0][0])
}

func blendAssembly(points, table []Point, p Places, rows []int32) {
	kernel := blendAVX2
	if active == AVX512 {
		kernel = blendAVX512
	}
	kernel(&points[0][0], &table[0][0], &p.places[0].At, p.width, &rows[0], len(rows))
}

func spreadAssembly(points, table []Point, p Places, rows []int32) {
	kernel := spreadAVX2
	if active == AVX512 {
		kernel = spreadAVX512
	}
	kernel(&points[0][0], &table[0][0], &p.places[0].At, p.width, &rows[0], len(rows))
}
