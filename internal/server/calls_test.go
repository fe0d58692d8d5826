package server

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/delayd/delayd/internal/observe/metrics"
)

func TestAPanicFailsOnlyItsCallAndCannotFloodTheLog(t *testing.T) {
	var log strings.Builder
	c := newCalls(slog.New(slog.NewTextHandler(&log, nil)), metrics.New())
	const panics = 500
	for range panics {
		_, err := c.observe(t.Context(), nil, &grpc.UnaryServerInfo{FullMethod: "/delayd.v1.TaskService/GetTask"},
			func(context.Context, any) (any, error) { panic("private detail") })
		require.Equal(t, codes.Internal, status.Code(err))
		require.NotContains(t, err.Error(), "private detail")
	}
	require.Contains(t, log.String(), `msg="a call panicked" method=GetTask panic="private detail"`)
	require.Less(t, strings.Count(log.String(), "\n"), panics/2)
}
