package service

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"
)

const (
	maxBody     = 1 << 20
	callTimeout = 30 * time.Second
)

// Refusal is an answer other than 200.
type Refusal struct {
	Status  int
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a Refusal.
func Refuse(status int, format string, args ...any) error {
	return &Refusal{Status: status, Message: fmt.Sprintf(format, args...)}
}

// StatusOf returns the status of a Refusal, and 0 for any other error.
func StatusOf(err error) int {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Status
	}
	return 0
}

// JSON serves a function whose argument and result are JSON. An error that is
// no Refusal becomes a 503: each of the shop's requests is safe to repeat.
func JSON[In, Out any](serve func(r *http.Request, in In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		body := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody))
		body.DisallowUnknownFields()
		if err := body.Decode(&in); err != nil && !errors.Is(err, io.EOF) {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		switch out, err := serve(r, in); {
		case err == nil:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(out) // fails only if the caller has gone
		case StatusOf(err) != 0:
			http.Error(w, err.Error(), StatusOf(err))
		default:
			slog.Error("request failed", "route", r.Pattern, "error", err)
			http.Error(w, "try again", http.StatusServiceUnavailable)
		}
	}
}

// Call is the other end of JSON.
func Call[Out any](ctx context.Context, method, url string, in any) (out Out, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return out, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, maxBody)); err != nil {
		return out, err
	}
	if response.StatusCode != http.StatusOK {
		return out, Refuse(response.StatusCode, "%s", strings.TrimSpace(string(body)))
	}
	err = json.Unmarshal(body, &out)
	return out, err
}
