package testenv_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestANodeComesBackWithItsPortsAndData(t *testing.T) {
	node := testenv.Delayd(t)
	call := func(method, body string) int {
		request, err := http.NewRequest(method, node.URL+"/v1/queues/q", strings.NewReader(body))
		require.NoError(t, err)
		request.Close = true
		reply, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		return reply.StatusCode
	}
	require.Equal(t, http.StatusOK, call(http.MethodPut, `{"http": {"url": "`+node.URL+`/healthz"}}`))
	killed := node.Pid()
	require.NoError(t, node.Restart())
	require.NotEqual(t, killed, node.Pid())
	require.Equal(t, http.StatusOK, call(http.MethodGet, ""))
	require.True(t, listens(node.GRPCAddr))
	require.NoError(t, node.Stop())
	require.False(t, listens(node.HTTPAddr))
}
