// Package flow carries batches of rows over NATS JetStream: producers publish
// queries and samples, workers answer them, and sinks collect the results.
// It knows no mathematics, and no format of rows but Arrow; a worker serves any [Model].
//
// A model is one ordered log, and a query is answered from exactly what
// precedes it in that log. Every query that the broker acknowledged reaches a
// sink once, in order, as rows or as a failure. When something is slow or full,
// producers wait.
//
// Below it, in internal: wire has the headers and payloads, jet the access to
// JetStream, lease the turns that processes take, reorder the buffer for early
// results, feed the join of a series' readings,
// and recorder the live figures.
//
// Calls ride out broker outages: they try again until their context ends or the
// connection is closed. Connect with nats.MaxReconnects(-1).
package flow
