package wire_test

import (
	"testing"

	"github.com/kernflow/kernflow/flow/internal/wire"
)

func TestAnEnvelopeSurvivesItsHeaders(t *testing.T) {
	e := wire.Envelope{
		Stamp: wire.Stamp{Query: 7, Digest: "sha256:00", LastSample: 5}, QueryTime: 99, Origin: wire.Origin{Source: "s", Batch: 3},
		Kind: wire.KindRows, Attempt: "a", Part: 2, Parts: 2, Varying: true,
	}
	if got, err := wire.ReadEnvelope(e.Header()); err != nil || got != e {
		t.Errorf("got %+v (%v), want %+v", got, err, e)
	}
	e.Part = 3
	if _, err := wire.ReadEnvelope(e.Header()); err == nil {
		t.Error("part 3 of 2 was accepted")
	}
}
