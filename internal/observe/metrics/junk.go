package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// AddJunk adds the count of junk that a backend has dropped. One with no server has none.
func (m *Metrics) AddJunk(backend any) {
	promauto.With(m.Registry).NewCounterFunc(prometheus.CounterOpts{
		Name: "delayd_backend_junk_total", Help: "Messages from Redis or RabbitMQ that were not delayd's, and were dropped.",
	}, func() float64 {
		if remote, ok := backend.(interface{ Junk() uint64 }); ok {
			return float64(remote.Junk())
		}
		return 0
	})
}
