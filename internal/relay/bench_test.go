package relay

import (
	"flag"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/throwaway"
)

var onPostgres = flag.Bool("postgres", false, "put the benchmarks' outbox on PostgreSQL")

// durableFixture has the outbox and the store on one MySQL that syncs every commit. With -args -postgres, the outbox is on such a PostgreSQL.
func durableFixture(b *testing.B) *fixture {
	server := testenv.StartMySQL(b)
	storeURL, err := throwaway.NewDatabase(server.URL)
	require.NoError(b, err)
	if *onPostgres {
		server = testenv.StartPostgres(b)
	}
	return newFixtureOn(b, server.URL, storeURL)
}

// BenchmarkDrain reports how fast a backlog is stored and deleted. Run it with -benchtime 50000x.
func BenchmarkDrain(b *testing.B) {
	f := durableFixture(b)
	f.writeMany("q", b.N)
	f.exec(`UPDATE delayd_outbox SET payload = REPEAT('1', 200)`)
	r := f.relay()
	b.ResetTimer()
	f.drain(r)
	b.StopTimer()
	require.Empty(b, f.left())
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "rows/s")
}

// BenchmarkCommitToStored reports the time from the return of a row's commit
// to that of its task's, with rows committed one by one at a steady rate. At the
// low rate each row finds the relay idle. Run it with -benchtime 20s.
func BenchmarkCommitToStored(b *testing.B) {
	for _, perSecond := range []int{7, 1000} {
		b.Run(strconv.Itoa(perSecond)+"-a-second", func(b *testing.B) {
			f := durableFixture(b)
			f.app.SetMaxOpenConns(32)
			f.app.SetMaxIdleConns(32)
			committed, stored := make([]time.Time, b.N), make([]time.Time, b.N)
			f.backend.on = func(hints []task.Hint) {
				for _, hint := range hints {
					i, _ := strconv.Atoi(hint.ID)
					stored[i] = time.Now()
				}
			}
			stop := f.run(f.relay())

			b.ResetTimer()
			var writers sync.WaitGroup
			for i, start := 0, time.Now(); i < b.N; i++ {
				time.Sleep(time.Until(start.Add(time.Duration(i+1) * time.Second / time.Duration(perSecond))))
				writers.Go(func() {
					_, err := f.app.Exec(`INSERT INTO delayd_outbox (op, queue, task_id, delay_ms, payload) VALUES ('schedule', 'q', ` +
						strconv.Itoa(i) + `, 3600000, REPEAT('1', 200))`)
					committed[i] = time.Now()
					assert.NoError(b, err)
				})
			}
			writers.Wait()
			f.awaitDrained()
			stop()

			lags := make([]float64, b.N)
			for i := range lags {
				require.NotZero(b, stored[i])
				lags[i] = stored[i].Sub(committed[i]).Seconds() * 1000
			}
			slices.Sort(lags)
			b.ReportMetric(lags[b.N/2], "p50-ms")
			b.ReportMetric(lags[b.N*99/100], "p99-ms")
		})
	}
}

// BenchmarkOvertake reports how soon a reschedule is applied behind a backlog: one that
// commits with the backlog and lies deep in it, and one that commits later. Run it with -benchtime 1000000x.
func BenchmarkOvertake(b *testing.B) {
	f := durableFixture(b)
	f.write(opSchedule, "order", 1)
	f.drain(f.relay())
	f.writeMany("q", b.N)
	buried := f.write(opReschedule, "order", 2)
	f.writeMany("q", min(b.N, 2*scanSpan))

	began := time.Now()
	f.run(f.relay())
	f.awaitDue("order", buried)
	b.ReportMetric(time.Since(began).Seconds(), "buried-s")
	newest := f.write(opReschedule, "order", 3)
	began = time.Now()
	f.awaitDue("order", newest)
	b.ReportMetric(time.Since(began).Seconds(), "newest-s")
}
