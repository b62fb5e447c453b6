// Package metrics serves a process's /metrics, /healthz and /livez, and for some, the page.
package metrics

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/score"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/numerics"
)

// Monitor counts a process's work, and watches its broker. Without an address it does nothing.
type Monitor struct {
	conn   atomic.Pointer[client.Conn]
	server *http.Server
	status statusCache
	// The process is unhealthy if one of models is blocked; none means all. broker is set if it runs in this process.
	models []string
	broker client.Server
	hide   func(string) string
	// checks has keys of the type *func() string.
	checks sync.Map

	rows, batches, messages *prometheus.CounterVec
	seconds                 *prometheus.HistogramVec
}

// Config says what a process serves.
type Config struct {
	// Address is empty for nothing.
	Address string
	// Own is the broker, if it runs in this process. Models are those whose standstill is a fault; none means all.
	Own    client.Server
	Models []string
	// Hide, if set, takes secrets out of a fault.
	Hide func(string) string
	// Page, if set, makes the page of the running models, given the address that is listened on. It also adds their live figures.
	Page func(address string, conn func() *client.Conn) http.Handler
}

// Start listens. The process is unhealthy until Watch is called.
func Start(config Config, log *slog.Logger) (*Monitor, error) {
	m := &Monitor{broker: config.Own, models: config.Models, hide: config.Hide}
	if config.Address == "" {
		return m, nil
	}
	listener, err := net.Listen("tcp", config.Address)
	if err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	create := promauto.With(registry)
	m.rows = create.NewCounterVec(prometheus.CounterOpts{Name: "kernflow_rows_total", Help: "Rows that a stage has handled."},
		[]string{"stage", "model", "status"})
	m.batches = create.NewCounterVec(prometheus.CounterOpts{Name: "kernflow_batches_total", Help: "Batches that a stage has handled."},
		[]string{"stage", "model", "outcome"})
	m.messages = create.NewCounterVec(prometheus.CounterOpts{Name: "kernflow_messages_total", Help: "Messages that ingest has read from a subscription."},
		[]string{"model", "outcome"})
	m.seconds = create.NewHistogramVec(prometheus.HistogramOpts{
		Name: "kernflow_batch_seconds", Help: "Time that a stage took for a batch.", Buckets: prometheus.ExponentialBuckets(1e-4, 3, 13),
	}, []string{"stage", "model"})

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", m.serveHealth)
	mux.HandleFunc("GET /livez", m.serveLiveness)
	if config.Page != nil {
		registry.MustRegister(liveMetrics{m})
		mux.Handle("GET /", config.Page(listener.Addr().String(), m.conn.Load))
	}
	m.server = &http.Server{Addr: listener.Addr().String(), Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = m.server.Serve(listener) }()
	log.Info("serving metrics", "address", listener.Addr().String())
	return m, nil
}

// URL is that of the page.
func (m *Monitor) URL() string { return "http://" + m.server.Addr + "/" }

// Watch gives the monitor the process's connection.
func (m *Monitor) Watch(conn *client.Conn) { m.conn.Store(conn) }

// AddCheck makes the process unhealthy while a function returns a problem.
func (m *Monitor) AddCheck(problem func() string) (remove func()) {
	m.checks.Store(&problem, nil)
	return func() { m.checks.Delete(&problem) }
}

// RecordMessages counts the messages that ingest has read from a subscription.
func (m *Monitor) RecordMessages(model string, good, bad int) {
	if m.server != nil {
		m.messages.WithLabelValues(model, "ok").Add(float64(good))
		m.messages.WithLabelValues(model, "bad").Add(float64(bad))
	}
}

// Close stops listening.
func (m *Monitor) Close() {
	if m.server != nil {
		_ = m.server.Close()
	}
}

// Record counts a batch. Its rows are nil if it failed.
func (m *Monitor) Record(stage, model string, rows *codec.Batch, took time.Duration) {
	if m.server == nil {
		return
	}
	m.seconds.WithLabelValues(stage, model).Observe(took.Seconds())
	if rows == nil {
		m.batches.WithLabelValues(stage, model, "failed").Inc()
		return
	}
	m.batches.WithLabelValues(stage, model, "ok").Inc()
	if stage == "ingest" {
		m.rows.WithLabelValues(stage, model, "sent").Add(float64(rows.Rows()))
		return
	}
	var statuses score.Statuses
	statuses.Add(column.Rows{Batch: rows, Fields: column.Standard})
	for s, n := range statuses {
		m.rows.WithLabelValues(stage, model, numerics.Status(s).String()).Add(float64(n))
	}
}

var brokerGauges = map[*prometheus.Desc]func(flow.ModelStatus) float64{
	modelGauge("kernflow_backlog_batches", "Query batches that have no result yet."):                                                     func(m flow.ModelStatus) float64 { return float64(m.Backlog) },
	modelGauge("kernflow_failed_batches", "Failed batches that status lists."):                                                           func(m flow.ModelStatus) float64 { return float64(m.Failed) },
	modelGauge("kernflow_blocked", "1 if the model's rows stand still or its feed discards readings, for the reason that status gives."): func(m flow.ModelStatus) float64 { return float64(min(len(m.Blocked), 1)) },
	modelGauge("kernflow_warnings", "Warnings that status gives."):                                                                       func(m flow.ModelStatus) float64 { return float64(len(m.Warnings)) },
	modelGauge("kernflow_input_fill_ratio", "How full the model's log is."):                                                              func(m flow.ModelStatus) float64 { return Fill(m.InputBytes, m.InputLimit) },
	modelGauge("kernflow_result_fill_ratio", "How full the model's results are."):                                                        func(m flow.ModelStatus) float64 { return Fill(m.ResultBytes, m.ResultLimit) },
}

var statusAge = prometheus.NewDesc("kernflow_status_age_seconds", "Time since the gauges of the models were read from the broker.", nil, nil)

func modelGauge(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"model"}, nil)
}

// Fill says how full a stream is, from 0 to 1.
func Fill(bytes uint64, limit int64) float64 { return max(float64(bytes)/float64(limit), 0) }

// Describe lists the gauges of Collect.
func (m *Monitor) Describe(to chan<- *prometheus.Desc) {
	to <- statusAge
	for gauge := range brokerGauges {
		to <- gauge
	}
}

// Collect gives the gauges that are read from the broker at each scrape.
func (m *Monitor) Collect(to chan<- prometheus.Metric) {
	status := m.status.get(m.conn.Load())
	if status == nil {
		return
	}
	to <- prometheus.MustNewConstMetric(statusAge, prometheus.GaugeValue, time.Since(status.read).Seconds())
	for _, model := range status.Models {
		for gauge, read := range brokerGauges {
			to <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, read(model), model.Name)
		}
	}
}
