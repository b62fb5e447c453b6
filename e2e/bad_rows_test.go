package e2e

import (
	"io"
	"strings"
	"testing"
)

func TestAFeedOutlivesBadRowsAndRestarts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("")
	r.pushLine("")
	r.start("sink --model line --out out.csv")
	feed := func(flags, text string) (*process, io.Closer) {
		cmd := command("ingest", strings.Fields("--model line --source log - "+flags)...)
		pipe, err := cmd.StdinPipe()
		r.must(err)
		p := r.startCommand(cmd)
		_, err = io.WriteString(pipe, text)
		r.must(err)
		return p, pipe
	}
	awaitRow := func(id string) {
		eventually(t, "row "+id+" is answered", func() bool { return strings.Contains(r.read("out.csv"), "\n"+id+",") })
	}

	log := "id,x\na,0\nb,I/O Timeout\nc\nd,1\n"
	stopped, _ := feed("--bad-rows stop", log)
	r.expect(stopped, 1, "--bad-rows mark")

	killed, _ := feed("", log)
	r.awaitLog(killed, `row 2 (line 3)`)
	awaitRow("d")
	killed.kill()

	last, pipe := feed("", log+"e,\"1\nf,\xff\ng,0.5\n")
	awaitRow("g")
	r.must(pipe.Close())
	r.expect(last, 0, "bad rows marked in all: 4")
	r.expect(last, 0, "sent 3 rows")
	r.same(r.read("out.csv"), "id,prediction,status\na,1,ok\nb,,invalid_input\nc,,invalid_input\nd,3,ok\ne,,invalid_input\nf,,invalid_input\ng,2,ok\n")
}

func TestBadSamplesAreNotLearned(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("")
	r.pushLine("--window 3")
	r.write("q.csv", "x\n1\n")
	const ingest = "ingest --model line --learn --source lab --bad-rows mark lab.csv"
	answer := func(job string) string {
		r.run("ingest --model line --job " + job + " q.csv")
		return r.run("sink --model line --job " + job)
	}

	// The window holds (0, 1), (1, 3) and (2, 8), whose mean is on the line.
	r.write("lab.csv", "x,y\n5,pending\n2,8\n7,7,7\n")
	r.expect(r.start(ingest), 0, "bad rows marked in all: 2")
	r.same(answer("first"), "prediction\n4\n")

	// Now it holds (1, 3), (2, 8) and (0, 7).
	r.write("lab.csv", r.read("lab.csv")+"0,7\n9\n")
	r.expect(r.start(ingest), 0, "sent 2 rows")
	r.same(answer("second"), "prediction\n6\n")
}
