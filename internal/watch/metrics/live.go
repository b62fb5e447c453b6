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
	for status := numerics.OK; status <= numerics.ImputedExtrapolated; status++ {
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
	collectUnits(to, m.Name, s)
	if a := s.Alarms; a != nil {
		add(prometheus.CounterValue, "alarm_rows_total", "Rows with an alarm.", new(float64(a.Rows)))
		add(prometheus.CounterValue, "alarm_episodes_total", "Alarms that were raised.", new(float64(a.Episodes)))
		gauge("open_alarms", "Alarms that have not cleared.", new(float64(a.Open)))
	}
}

// collectUnits gives figures only for the units that the summary lists, so that hundreds do not flood Prometheus.
func collectUnits(to chan<- prometheus.Metric, model string, s *live.Summary) {
	if s.Units == 0 {
		return
	}
	troubled := s.Unlisted
	for _, u := range s.Listed {
		gauge := func(name, help string, value *float64) {
			if value != nil {
				to <- prometheus.MustNewConstMetric(prometheus.NewDesc("kernflow_unit_"+name, help, []string{"model", "unit"}, nil), prometheus.GaugeValue, *value, model, u.Name)
			}
		}
		problems := s.UnitProblems(u, time.Now())
		troubled += min(problems, 1)
		gauge("problems", "What status lists as needing attention in a unit.", new(float64(problems)))
		gauge("rmse", "Root mean squared error on a unit's recent labels.", u.RMSE)
		gauge("bias", "Mean of label less prediction, on a unit's recent labels.", u.Bias)
		if u.Promised > 0 {
			gauge("promised_rmse", "The error that the fit measured for a unit.", &u.Promised)
		}
		if u.LastRow.Count > 0 {
			gauge("last_row_age_seconds", "Time since a unit's newest row that has a result arrived.", new(time.Since(u.LastRow.Time).Seconds()))
		}
		if u.Alarms != nil {
			gauge("open_alarms", "A unit's alarms that have not cleared.", new(float64(u.Alarms.Open)))
		}
	}
	to <- prometheus.MustNewConstMetric(modelGauge("kernflow_units", "Units that the model has."), prometheus.GaugeValue, float64(s.Units), model)
	to <- prometheus.MustNewConstMetric(modelGauge("kernflow_troubled_units", "Units that need attention."), prometheus.GaugeValue, float64(troubled), model)
}
