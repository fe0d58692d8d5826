// Package ops_test checks what an operator relies on, against real processes:
// access, TLS, metrics, traces and the files in deploy/.
package ops_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/delayd/delayd/internal/testenv"
)

const (
	patience = time.Minute
	often    = 50 * time.Millisecond
)

// call makes a request. headers are pairs of name and value.
func call(t *testing.T, client *http.Client, method, url, body string, headers ...string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(reply)
}

// must makes a plain request that has to succeed.
func must(t *testing.T, node *testenv.Node, method, path, body string, headers ...string) string {
	t.Helper()
	status, reply := call(t, http.DefaultClient, method, node.URL+path, body, headers...)
	require.Equal(t, http.StatusOK, status, reply)
	return reply
}

func dial(t *testing.T, node *testenv.Node, creds credentials.TransportCredentials) *grpc.ClientConn {
	t.Helper()
	if creds == nil {
		creds = insecure.NewCredentials()
	}
	conn, err := grpc.NewClient(node.GRPCAddr, grpc.WithTransportCredentials(creds))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func as(t *testing.T, token string) context.Context {
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
}

// receiver returns a target, yet to be started, and the headers of its callbacks.
func receiver(t *testing.T) (*httptest.Server, <-chan http.Header) {
	callbacks := make(chan http.Header, 100)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		callbacks <- r.Header
		if r.Header.Get("Delayd-Task-Id") == "doomed" {
			w.Header().Set("Delayd-Retry", "never")
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(server.Close)
	return server, callbacks
}

func next[T any](t *testing.T, events <-chan T) (event T) {
	t.Helper()
	select {
	case event = <-events:
	case <-time.After(patience):
		t.Fatal("nothing arrived")
	}
	return event
}

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func read(t *testing.T, pathInRepository string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + pathInRepository)
	require.NoError(t, err)
	return string(text)
}
