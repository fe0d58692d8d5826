package gateway

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/delayd/delayd/internal/api/inflight"
	"github.com/delayd/delayd/internal/task"
)

// discardFor bounds the wait for the rest of a refused body.
const discardFor = 10 * time.Second

// readBody reads a body once there is room for it. The caller must release the room, even after an error.
func readBody(w http.ResponseWriter, r *http.Request, budget *inflight.Budget) (body []byte, room *inflight.Room, err error) {
	if r.ContentLength > task.MaxRequest {
		return nil, nil, &http.MaxBytesError{Limit: task.MaxRequest}
	}
	source, size := http.MaxBytesReader(w, r.Body, task.MaxRequest), int(r.ContentLength)
	if size <= inflight.Window { // read first, so that a sender that stalls holds no room
		if body, err = io.ReadAll(io.LimitReader(source, inflight.Window+1)); err != nil {
			return nil, nil, err
		}
		if len(body) <= inflight.Window {
			room, err = budget.Request(r.Context(), len(body))
			return body, room, err
		}
		size = task.MaxRequest // it comes in chunks, and may be of any size
	}
	if room, err = budget.Request(r.Context(), size); err != nil {
		return nil, nil, err
	}
	room.Watch(func() { _ = http.NewResponseController(w).SetReadDeadline(time.Now()) })
	whole := bytes.NewBuffer(append(make([]byte, 0, size+bytes.MinRead), body...))
	_, err = whole.ReadFrom(source)
	if !room.Arrived() {
		w.Header().Set("Connection", "close")
		err = inflight.ErrSlow
	}
	return whole.Bytes(), room, err
}

func refuseBody(w http.ResponseWriter, r *http.Request, err error) {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		writeError(w, http.StatusRequestEntityTooLarge, codes.ResourceExhausted, task.LimitExceeded, "body: is over the limit of 4 MiB; split the batch")
	case errors.Is(err, inflight.ErrSlow):
		writeOverloaded(w, err)
	case task.ReasonOf(err) == task.Overloaded:
		// Many clients read nothing until they have sent everything, and would see only a broken connection.
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		writeOverloaded(w, err)
		_, _ = control.Flush(), control.SetReadDeadline(time.Now().Add(discardFor))
		_, _ = io.CopyN(io.Discard, r.Body, task.MaxRequest+1)
	default:
		writeError(w, http.StatusBadRequest, codes.InvalidArgument, task.InvalidArgument, "body: did not arrive whole; send the request again")
	}
}
