package ops_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func TestServeHasNoCallThatMovesItsClock(t *testing.T) {
	t.Parallel()
	node := testenv.Delayd(t)
	response, err := http.Post(node.URL+"/v1/clock:advance", "application/json", strings.NewReader(`{"by": "1h"}`))
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusNotFound, response.StatusCode)
	_, err = delaydv1.NewClockServiceClient(dial(t, node, nil)).AdvanceClock(t.Context(), &delaydv1.AdvanceClockRequest{})
	require.Equal(t, codes.Unimplemented, status.Code(err))
}
