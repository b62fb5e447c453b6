package cli

import (
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/broker"
	"github.com/kernflow/kernflow/numerics"
)

type httpFlag struct {
	HTTP string `name:"http" placeholder:"ADDR" help:"Serve /metrics and /healthz here, such as 127.0.0.1:9100."`
}

// monitor serves a process's metrics and health. It records nothing without --http.
type monitor struct {
	session atomic.Pointer[session]
	server  *http.Server
	status  statusCache
	// models are those whose standstill makes the process unhealthy; none means all. broker is set if it is the process's own.
	models []string
	broker *broker.Broker

	rows, batches *prometheus.CounterVec
	seconds       *prometheus.HistogramVec
}

func (f httpFlag) monitor(e *env, own *broker.Broker, models ...string) (*monitor, error) {
	m := &monitor{broker: own, models: models}
	if f.HTTP == "" {
		return m, nil
	}
	listener, err := net.Listen("tcp", f.HTTP)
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
	m.seconds = create.NewHistogramVec(prometheus.HistogramOpts{
		Name: "kernflow_batch_seconds", Help: "Time that a stage took for a batch.", Buckets: prometheus.ExponentialBuckets(1e-4, 3, 13),
	}, []string{"stage", "model"})

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", m.serveHealth)
	m.server = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = m.server.Serve(listener) }()
	e.log.Info("serving metrics", "address", listener.Addr().String())
	return m, nil
}

// connect joins the broker. Until then the process is unhealthy.
func (m *monitor) connect(e *env, f *connectFlags) (*session, error) {
	s, err := f.connect(e.ctx, e)
	m.session.Store(s)
	return s, err
}

func (m *monitor) close() {
	if s := m.session.Load(); s != nil {
		s.close()
	}
	if m.server != nil {
		_ = m.server.Close()
	}
}

// record counts a batch. Its rows are nil if it failed.
func (m *monitor) record(stage, model string, rows *codec.Batch, took time.Duration) {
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
	for s, n := range countStatuses(rows) {
		m.rows.WithLabelValues(stage, model, numerics.Status(s).String()).Add(float64(n))
	}
}

var brokerGauges = map[*prometheus.Desc]func(flow.ModelStatus) float64{
	modelGauge("kernflow_backlog_batches", "Query batches that have no result yet."):                       func(m flow.ModelStatus) float64 { return float64(m.Backlog) },
	modelGauge("kernflow_failed_batches", "Failed batches that status lists."):                             func(m flow.ModelStatus) float64 { return float64(m.Failed) },
	modelGauge("kernflow_blocked", "1 if the model's rows stand still, for the reason that status gives."): func(m flow.ModelStatus) float64 { return float64(min(len(m.Blocked), 1)) },
	modelGauge("kernflow_warnings", "Warnings that status gives."):                                         func(m flow.ModelStatus) float64 { return float64(len(m.Warnings)) },
	modelGauge("kernflow_input_fill_ratio", "How full the model's log is."):                                func(m flow.ModelStatus) float64 { return fill(m.InputBytes, m.InputLimit) },
	modelGauge("kernflow_result_fill_ratio", "How full the model's results are."):                          func(m flow.ModelStatus) float64 { return fill(m.ResultBytes, m.ResultLimit) },
}

var statusAge = prometheus.NewDesc("kernflow_status_age_seconds", "Time since the gauges of the models were read from the broker.", nil, nil)

func modelGauge(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"model"}, nil)
}

func fill(bytes uint64, limit int64) float64 { return max(float64(bytes)/float64(limit), 0) }

// Describe and Collect give the gauges that are read from the broker at each scrape.
func (m *monitor) Describe(to chan<- *prometheus.Desc) {
	to <- statusAge
	for gauge := range brokerGauges {
		to <- gauge
	}
}

func (m *monitor) Collect(to chan<- prometheus.Metric) {
	status := m.status.get(m.session.Load())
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
