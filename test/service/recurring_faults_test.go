package service_test

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

// beats is a receiver for the occurrences of any queues. It does not mind one that is early, since the store's clock may be ahead.
type beats struct {
	url      string
	mu       sync.Mutex
	arrivals map[string][]time.Time // by queue and id
}

func newBeats(t *testing.T) *beats {
	b := &beats{arrivals: map[string][]time.Time{}}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		b.mu.Lock()
		defer b.mu.Unlock()
		key := r.Header.Get("Delayd-Queue") + "/" + r.Header.Get("Delayd-Task-Id")
		b.arrivals[key] = append(b.arrivals[key], time.Now())
	}))
	t.Cleanup(receiver.Close)
	b.url = receiver.URL
	return b
}

// add makes a queue with one schedule, named job.
func (b *beats) add(t *testing.T, n *node, name, schedule string) {
	q := &queue{t: t, node: n, name: name}
	assert.Equal(t, http.StatusOK, q.do("PUT ", fmt.Sprintf(`{"http": {"url": %q}, "retention": "1s"}`, b.url)).status)
	assert.Equal(t, http.StatusOK, q.do("PUT /schedules/job", schedule).status)
}

func (b *beats) of(queue string, due time.Time) []time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.arrivals[queue+"/"+occurrenceID("job", due)])
}

func TestSchedulesOnManyQueuesFarFromTheStore(t *testing.T) {
	t.Parallel()
	const queues, every, rounds = 300, 5 * time.Second, 7
	tap, store := testenv.Tap(t, testenv.MySQL(t))
	n, b := start(t, store), newBeats(t)
	var puts sync.WaitGroup
	for part := range 6 {
		puts.Go(func() {
			for i := part; i < queues; i += 6 {
				b.add(t, n, fmt.Sprint("q", i), `{"every": "5s"}`)
			}
		})
	}
	puts.Wait()
	tap.Before(func(string) bool { time.Sleep(5 * time.Millisecond); return true })

	first := time.Now().Truncate(every).Add(every)
	var latest time.Duration
	for i := range rounds * queues {
		name, due := fmt.Sprint("q", i%queues), first.Add(time.Duration(i/queues)*every)
		await(t, name+"/"+occurrenceID("job", due), func() bool { return len(b.of(name, due)) > 0 })
		latest = max(latest, b.of(name, due)[0].Sub(due))
	}
	assert.Less(t, latest, 5*time.Second+slack)
	t.Logf("the latest of %d occurrences was %s late", rounds*queues, latest)
}

func TestSchedulesGoOnAfterAGlitchOfTheStoresClock(t *testing.T) {
	t.Parallel()
	tap, store := testenv.Tap(t, testenv.MySQL(t))
	n, b := start(t, store), newBeats(t)
	schedules := map[string]string{
		"latest": `{"every": "1s"}`, "all": `{"every": "1s", "catch_up": "ALL"}`, "sparse": `{"every": "4s", "catch_up": "ALL"}`,
		"skip": `{"every": "4s", "catch_up": "ALL", "overlap": "SKIP"}`,
	}
	for name, schedule := range schedules {
		b.add(t, n, name, schedule)
	}
	began := time.Now()
	tap.SetClock(time.Hour)
	for name := range schedules {
		q := &queue{t: t, node: n, name: name}
		await(t, name+" to catch up", func() bool {
			return q.do("GET /tasks/"+occurrenceID("job", time.Now().Add(time.Hour+8*time.Second).Truncate(4*time.Second)), "").status == http.StatusOK
		})
	}
	time.Sleep(4*time.Second - time.Since(began))
	tap.SetClock(0)

	// An occurrence that fired during the glitch has had its turn. Any other must come, on time.
	due := time.Now().Add(5*time.Second + slack).Truncate(4 * time.Second)
	for name := range schedules {
		await(t, name+" to go on", func() bool { return len(b.of(name, due)) > 0 })
		assert.Less(t, b.of(name, due)[0].Sub(due), 5*time.Second+slack, name)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, arrivals := range b.arrivals {
		assert.Len(t, arrivals, 1, id)
	}
}

// zoneRules returns a ZONEINFO in which Test/Zone is always at one offset from UTC.
func zoneRules(t *testing.T, east time.Duration) string {
	tzif := append([]byte("TZif"), make([]byte, 16)...)
	for _, word := range []int32{0, 0, 0, 0, 1, 4, int32(east.Seconds())} { // no transitions, and one type of time with a name of 4 bytes
		tzif = binary.BigEndian.AppendUint32(tzif, uint32(word))
	}
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "Test"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Test", "Zone"), append(tzif, "\x00\x00TST\x00"...), 0o600))
	return "ZONEINFO=" + dir
}

func TestNewZoneRulesNeitherSkipNorDoubleARun(t *testing.T) {
	t.Parallel()
	tap, store := testenv.Tap(t, testenv.MySQL(t))
	q := &queue{t: t, name: "jobs"}
	restartAt := func(east time.Duration) {
		if q.node != nil {
			require.NoError(t, q.Stop())
		}
		q.node = &node{Node: testenv.DelaydWith(t, testenv.Options{Env: []string{zoneRules(t, east)}}, "--store", store)}
	}
	restartAt(0)
	q.ok("PUT ", `{"pull": {}}`)
	first := q.ok("PUT /schedules/job", fmt.Sprintf(`{"cron": "0 %d * * *", "time_zone": "Test/Zone"}`, (time.Now().UTC().Hour()+12)%24)).time(t, "next_times.0")
	last := first
	for day, east := range []time.Duration{time.Hour, -time.Hour, 0} {
		restartAt(east)
		tap.SetClock(time.Until(last) - 5*time.Second)
		path := fmt.Sprintf("tasks.%d.", day+1)
		last = q.awaitField("/tasks", path+"state", "SCHEDULED").time(t, path+"due_at")
		require.Equal(t, first.AddDate(0, 0, day+1).Add(-east), last)
	}
}
