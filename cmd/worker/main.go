// Worker answers the queries of the models on a NATS broker.
package main

import "github.com/kernflow/kernflow/internal/cli/workercmd"

func main() { workercmd.Main() }
