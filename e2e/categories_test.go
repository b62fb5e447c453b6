package e2e

import "testing"

func TestCategoriesAndGapsAreLearnedLive(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--sync-every 1h")
	r.write("old.csv", "x,shift,y\n0,day,0\n2,day,0\n0,night,0\n2,night,0\n")
	r.run("kernflow fit ols --samples old.csv --target y --categories shift --impute --window 4 --out m.kfm")
	r.run("kernflow model push m m.kfm")
	// y = 2x, plus 10 at night. The gap gets the first samples' median, 1.
	r.write("new.csv", "x,shift,y\n0,day,0\n2,day,4\n,night,12\n3,night,16\n")
	r.run("ingest --model m --learn new.csv")
	r.write("q.csv", "x,shift\n1,day\n2,night\n,night\n1,dawn\n")
	const want = "prediction,status\n2,ok\n14,ok\n12,imputed\n7,unseen_level\n"
	r.run("ingest --model m --job j q.csv")
	r.same(r.run("sink --model m --job j"), want)
	r.same(r.run("kernflow ask --model m q.csv"), want)

	r.run("kernflow model pull m live.kfm --live")
	r.same(r.run("kernflow apply live.kfm --queries q.csv"), want)
	r.run("kernflow model push m m.kfm")
	r.same(r.run("kernflow ask --model m q.csv"), want)
}
