package gateway

import (
	"net/http"

	"google.golang.org/grpc/codes"

	"github.com/delayd/delayd/internal/task"
)

// Require answers 401 to a request that fails check, before its body is read.
func Require(next http.Handler, check func(*http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := check(r); err != nil {
			writeError(w, http.StatusUnauthorized, codes.Unauthenticated, task.Unauthenticated, err.Error())
			return
		}
		next.ServeHTTP(w, r)
	})
}
