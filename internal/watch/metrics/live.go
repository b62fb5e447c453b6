package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/watch/live"
	"github.com/kernflow/kernflow/numerics"
)

// liveMetrics gives the figures that workers record. Only serve and watch have them, so that a sum over processes counts no row twice.
type liveMetrics struct{ *Monitor }

// Describe lists nothing, as the metrics that a model has depend on its kind.
func (liveMetrics) Describe(chan<- *prometheus.Desc) {}

func (m liveMetrics) Collect(to chan<- prometheus.Metric) {
	if status := m.status.get(m.conn.Load()); status != nil {
		for _, model := range status.Models {
			collectLive(to, model)
		}
	}
}

var resultsTotal = prometheus.NewDesc("kernflow_results_total", "Rows that have a result, each counted once.", []string{"model", "status"}, nil)

func collectLive(to chan<- prometheus.Metric, m flow.ModelStatus) {
	add := func(kind prometheus.ValueType, name, help string, value *float64) {
		if value != nil {
			to <- prometheus.MustNewConstMetric(modelGauge("kernflow_"+name, help), kind, *value, m.Name)
		}
	}
	gauge := func(name, help string, value *float64) { add(prometheus.GaugeValue, name, help, value) }
	gauge("workers", "Workers that serve the model.", new(float64(len(m.Workers))))
	s := live.Of(m)
	if s == nil {
		return
	}
	for status := numerics.OK; status <= numerics.UnknownGroup; status++ {
		to <- prometheus.MustNewConstMetric(resultsTotal, prometheus.CounterValue, float64(s.Statuses[status.String()]), m.Name, status.String())
	}
	gauge("live_problems", "What status lists as needing attention.", new(float64(len(s.Problems(time.Now())))))
	gauge("live_rmse", "Root mean squared error on recent labels.", s.RMSE)
	gauge("live_bias", "Mean of label less prediction, on recent labels.", s.Bias)
	gauge("live_coverage_ratio", "Share of recent labels that lay in their interval.", s.Coverage)
	if s.Target != "" {
		gauge("live_labels", "How many labels are recent.", new(float64(s.Labels)))
	}
	if s.Promised > 0 {
		gauge("promised_rmse", "The error that the fit measured.", &s.Promised)
	}
	if s.LastRow.Count > 0 {
		gauge("last_row_age_seconds", "Time since the newest row that has a result arrived.", new(time.Since(s.LastRow.Time).Seconds()))
	}
	if s.LastLabel.Count > 0 {
		gauge("last_label_age_seconds", "Time since the newest label arrived.", new(time.Since(s.LastLabel.Time).Seconds()))
	}
	if a := s.Alarms; a != nil {
		add(prometheus.CounterValue, "alarm_rows_total", "Rows with an alarm.", new(float64(a.Rows)))
		add(prometheus.CounterValue, "alarm_episodes_total", "Alarms that were raised.", new(float64(a.Episodes)))
		gauge("open_alarms", "Alarms that have not cleared.", new(float64(a.Open)))
	}
}
