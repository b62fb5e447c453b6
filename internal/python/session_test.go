package python

import (
	"context"
	"crypto/sha256"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/internal/table"
)

// child runs a session, and returns the function that exchanges messages with it.
func child(t *testing.T) func(message) message {
	requests, toChild := io.Pipe()
	fromChild, replies := io.Pipe()
	ended := make(chan error, 1)
	go func() { ended <- Serve(context.Background(), requests, replies) }()
	t.Cleanup(func() {
		_ = toChild.Close()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return func(request message) message {
		t.Helper()
		if err := write(toChild, request); err != nil {
			t.Fatal(err)
		}
		reply, err := new(session).read(fromChild)
		if err != nil {
			t.Fatal(err)
		}
		return reply
	}
}

var line = map[string][]byte{"X": []byte("x,y\n1,3\n2,5\n3,7\n-999,0\n4,9\n")}

func TestAModelKeepsItsRulesInAnotherProcess(t *testing.T) {
	fitted := child(t)(message{Do: "fit", Method: "ols", Name: "m", Blobs: line, Settings: map[string]any{"samples": "X", "target": "y", "missing": -999}})
	call := child(t)
	apply := message{Do: "apply", Name: "m", Blobs: map[string][]byte{"X": []byte("x\n10\n-999\n")}}
	if reply := call(apply); reply.Error != errModelNotKept.Error() {
		t.Fatalf("without the model: %q", reply.Error)
	}
	sum := sha256.Sum256(fitted.Blobs["model"])
	apply.Blobs["model"] = append(fitted.Blobs["model"], sum[:]...)
	reply := call(apply)
	r, err := table.Open("results", table.Options{Content: reply.Blobs["results"]})
	if err != nil {
		t.Fatal(err, fitted.Error, reply.Error)
	}
	defer r.Close()
	results, err := r.Next(t.Context(), 10)
	if err != nil {
		t.Fatal(err)
	}
	predictions, _ := results.Column("prediction")
	if got, err := predictions.Floats(); err != nil || len(got) != 2 || math.Abs(got[0]-21) > 1e-9 || !math.IsNaN(got[1]) {
		t.Errorf("got %v, %v, want 21 and no answer", got, err)
	}
}

func TestErrorsNamePythonsParameters(t *testing.T) {
	call := child(t)
	for want, request := range map[string]message{
		"n_components and variance cannot be used together": {Method: "kpca", Settings: map[string]any{"components": 2, "variance": 0.5}},
		`clear_after is "soon"`:                             {Method: "monitor", Settings: map[string]any{"clear-after": "soon"}},
		`target and near both name column "y"`:              {Method: "lwlr", Settings: map[string]any{"target": "y", "near": "y"}},
		`"--my-column"`:                                     {Method: "ols", Settings: map[string]any{"target": "--my-column"}},
	} {
		request.Do, request.Blobs, request.Settings["samples"] = "fit", line, "X"
		if got := call(request).Error; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
