// Answer prints the seconds that the package model takes to load a model file and answer an Arrow file. doors.py runs it.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/model"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: answer MODEL QUERIES")
	}
	file, queries := must(os.ReadFile(os.Args[1])), must(codec.Decode(must(os.ReadFile(os.Args[2]))))
	start := time.Now()
	must(must(model.Load(file)).Answer(context.Background(), queries))
	fmt.Println(time.Since(start).Seconds())
}
