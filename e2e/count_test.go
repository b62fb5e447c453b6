package e2e

import "testing"

func TestAPushCountsTheLiveSamplesThatHaveGaps(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--workers 0 --sync-every 1m")
	r.write("history.csv", "x,z,y\n0,1,0\n1,0,1\n2,2,3\n3,1,4\n4,5,7\n5,3,8\n")
	r.write("live.csv", "x,z,y\n1,1,1\n,2,2\n3,,3\n4,4,\n") // only the row without a label is no sample
	r.run("kernflow fit ols --samples history.csv --target y --impute --out m.kfm")
	r.run("kernflow model push m m.kfm")
	r.run("ingest --model m --learn live.csv")
	r.expect(r.start("kernflow model push m m.kfm --discard-samples"), 0, "discarded 3 live samples")
}
