package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/delayd/delayd/bench/internal/tally"
	"github.com/delayd/delayd/internal/testenv/throwaway"
)

const (
	workCommand = "work"
	// shopPrefix marks a callback that is the URL of a Shop's database.
	shopPrefix = "shop:"
)

// Worker is the part of a System that runs its Row.Work, in a copy of this program.
type Worker struct {
	Row     string
	Store   *throwaway.Server
	process *throwaway.Server
}

// Start implements System.
func (w *Worker) Start(_ context.Context, callback string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	w.process, err = throwaway.StartProgram("worker",
		func(string, string) *exec.Cmd { return exec.Command(self, workCommand, w.Row, w.Store.URL, callback) },
		func(s *throwaway.Server) error {
			if !strings.Contains(s.Logs(), "working") {
				return errors.New("it has not said that it is working")
			}
			return nil
		})
	return err
}

// Stop implements System.
func (w *Worker) Stop() error {
	if w.process == nil {
		return nil
	}
	defer w.Kill()
	if err := w.process.Stop(); err != nil {
		return fmt.Errorf("the worker: %w\n%s", err, w.process.Logs())
	}
	return nil
}

// Kill implements System.
func (w *Worker) Kill() {
	if w.process != nil {
		w.process.Close()
		w.process = nil
	}
}

// Pids implements System.
func (w *Worker) Pids() map[string][]int {
	pids := map[string][]int{"store": {w.Store.Pid()}}
	if w.process != nil {
		pids["service"] = []int{w.process.Pid()}
	}
	return pids
}

// work is the main function of a Worker's process.
func work(ctx context.Context, rows []Row, name, store, callback string) error {
	i := slices.IndexFunc(rows, func(r Row) bool { return r.Name == name && r.Work != nil })
	if i < 0 {
		return fmt.Errorf("no row with a worker is called %q", name)
	}
	if rows[i].Tuned || name == pullRow {
		debug.SetGCPercent(400)
	}
	run, err := rows[i].service(store, callback)
	if err != nil {
		return err
	}
	fmt.Println("working")
	if err = run(ctx); ctx.Err() != nil {
		return nil
	}
	return err
}

// service returns the row's worker, with the handler that the kind of callback calls for.
func (r Row) service(store, callback string) (_ func(context.Context) error, err error) {
	handle := poster(callback)
	if url, isShop := strings.CutPrefix(callback, shopPrefix); isShop {
		shop, err := OpenShop(url)
		if err != nil || r.Sale != nil {
			return func(ctx context.Context) error { return r.Sale(ctx, shop) }, err
		}
		handle = shop.closePayload
	} else if !strings.HasPrefix(callback, "http://") {
		handle, err = tally.Noter(callback)
	}
	return func(ctx context.Context) error { return r.Work(ctx, store, handle) }, err
}

func poster(callback string) func(context.Context, []byte) error {
	transport := &http.Transport{MaxConnsPerHost: Callers, MaxIdleConnsPerHost: Callers, DisableCompression: true}
	return func(ctx context.Context, payload []byte) error {
		// A callback that has begun ends, so that stopping repeats none.
		request, err := http.NewRequestWithContext(context.WithoutCancel(ctx), http.MethodPost, callback, bytes.NewReader(payload))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/json")
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusNoContent {
			return errors.New(response.Status)
		}
		return nil
	}
}
