package e2e

import (
	"net"
	"strings"
	"testing"
	"time"
)

// proxy returns an address that leads to the rig's broker. Whatever passes, either way, goes through change.
func (r *rig) proxy(change func([]byte) []byte) string {
	listener, err := net.Listen("tcp", freeAddress(r))
	r.must(err)
	r.Cleanup(func() { _ = listener.Close() })
	pass := func(from, to net.Conn) {
		defer to.Close()
		for buffer := make([]byte, 16<<10); ; {
			n, err := from.Read(buffer)
			if _, lost := to.Write(change(buffer[:n])); err != nil || lost != nil {
				return
			}
		}
	}
	address := r.address()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if broker, err := net.Dial("tcp", address); err != nil {
				_ = client.Close()
			} else {
				go pass(client, broker)
				go pass(broker, client)
			}
		}
	}()
	return listener.Addr().String()
}

// wideJob is lineJob with a kilobyte in each row, which passes through to the results.
func wideJob(n int) (queries, results string) {
	widen := strings.NewReplacer("\nr", "\n"+strings.Repeat("w", 1000)+"r").Replace
	queries, results = lineJob(n)
	return widen(queries), widen(results)
}

func TestAWorkerOnASlowLinkFinishesLargeBatches(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--workers 0")
	r.pushLine("")
	queries, want := wideJob(2000)
	r.write("q.csv", queries)
	r.run("ingest --model line --job j --batch-rows 1000 q.csv")
	if m := r.status().Models[0]; m.Backlog != 3 || m.InputBytes < 2e6 {
		t.Fatalf("want two batches of 1 MB and the job's end: %+v", m)
	}
	const bytesPerSecond = 700_000
	r.start("worker --server " + r.proxy(func(data []byte) []byte {
		time.Sleep(time.Duration(len(data)) * time.Second / bytesPerSecond)
		return data
	}))
	r.run("sink --model line --job j --out out.csv")
	r.same(r.read("out.csv"), want)
}
