// Sink collects a job's results from NATS, in order and once each.
package main

import "github.com/kernflow/kernflow/internal/cli/sinkcmd"

func main() { sinkcmd.Main() }
