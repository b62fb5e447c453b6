// Package kernflow runs kernel methods over streams of Arrow batches on NATS.
//
// This package exports nothing. Import numerics for the methods, codec for
// batches and their wire format, or flow for the bus. The commands are in cmd.
package kernflow
