// Worker answers the queries of every model on a NATS broker.
package main

import "github.com/kernflow/kernflow/internal/cli"

func main() { cli.Worker() }
