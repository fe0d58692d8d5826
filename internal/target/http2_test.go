package target

import (
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

func TestARequestWhoseStreamIsResetIsNotSentAgain(t *testing.T) {
	var requests atomic.Int64
	receiver := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if requests.Add(1) > 1 {
			panic(http.ErrAbortHandler)
		}
	}))
	receiver.EnableHTTP2 = true
	receiver.StartTLS()
	defer receiver.Close()
	roots := x509.NewCertPool()
	roots.AddCert(receiver.Certificate())
	target := Factory{Roots: roots}.New(&queue.Queue{Settings: queue.Settings{HTTP: &queue.HTTPTarget{URL: receiver.URL}}.WithDefaults()})
	defer target.Close()
	for _, want := range []task.Result{task.Accepted, task.Failed} {
		assert.Equal(t, want, target.Deliver(t.Context(), task.Attempt{Task: &task.Task{ID: "a"}}).Result)
	}
	assert.EqualValues(t, 2, requests.Load())
}
