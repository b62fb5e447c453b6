package codec_test

import (
	"fmt"
	"log"
	"math"

	"github.com/kernflow/kernflow/codec"
)

func Example() {
	batch, err := codec.NewBatch(
		codec.Strings("id", []string{"a", "b", "c"}, nil),
		codec.Floats("dose", []float64{0.5, math.NaN(), 2}),
	)
	if err != nil {
		log.Fatal(err)
	}
	message, err := codec.Encode(batch.Slice(1, 3))
	if err != nil {
		log.Fatal(err)
	}
	received, err := codec.Decode(message)
	if err != nil {
		log.Fatal(err)
	}
	for _, column := range received.Columns() {
		fmt.Printf("%s (%s): first is null: %t, second is %s\n", column.Name(), column.Type(), column.IsNull(0), column.AppendText(nil, 1))
	}
	// Output:
	// id (utf8): first is null: false, second is c
	// dose (float64): first is null: true, second is 2
}
