// Kernflow runs locally weighted regression and kernel PCA, on files or over NATS.
package main

import "github.com/kernflow/kernflow/internal/cli"

func main() { cli.Main() }
