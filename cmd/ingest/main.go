// Ingest publishes a table's rows onto NATS, as queries or samples.
package main

import "github.com/kernflow/kernflow/internal/cli/ingestcmd"

func main() { ingestcmd.Main() }
