package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// AddOutboxes adds a gauge for each outbox, by name, of whether it is being relayed.
func (m *Metrics) AddOutboxes(working map[string]func() bool) {
	for name, isWorking := range working {
		promauto.With(m.Registry).NewGaugeFunc(prometheus.GaugeOpts{
			Name: "delayd_outbox_up", Help: "Whether the latest try to relay the outbox succeeded.", ConstLabels: prometheus.Labels{"outbox": name},
		}, func() float64 { return oneIf(isWorking()) })
	}
}
