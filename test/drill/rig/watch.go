package rig

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/delayd/delayd/test/drill/history"
)

func (n *Node) get(path string, timeout time.Duration, read func(io.Reader)) error {
	client := http.Client{Timeout: timeout}
	reply, err := client.Get(n.URL + path)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", path, reply.Status)
	}
	if read != nil {
		read(reply.Body)
	}
	return nil
}

func (n *Node) awaitReady(ctx context.Context) error {
	return await(ctx, "a node to be ready", func() error { return n.get("/readyz", time.Second, nil) })
}

// Usage is what a node's metrics say that it uses.
type Usage struct{ Resident, Goroutines, Files int }

// Usage fails if the node is down.
func (n *Node) Usage(timeout time.Duration) (u Usage, err error) {
	fields := map[string]*int{"process_resident_memory_bytes": &u.Resident, "go_goroutines": &u.Goroutines, "process_open_fds": &u.Files}
	err = n.get("/metrics", timeout, func(body io.Reader) {
		for lines := bufio.NewScanner(body); lines.Scan(); {
			name, text, _ := strings.Cut(lines.Text(), " ")
			if value, err := strconv.ParseFloat(text, 64); err == nil && fields[name] != nil {
				*fields[name] = int(value)
			}
		}
	})
	if err == nil && u.Resident == 0 {
		err = fmt.Errorf("%s/metrics does not show the resident memory", n.URL)
	}
	return u, err
}

// PeakMemory returns, when ctx ends, the most that any node held. Meanwhile it scrapes them as Prometheus would.
func (r *Rig) PeakMemory(ctx context.Context) (peak int) {
	const scrapeEvery = 15
	for second := 0; sleep(ctx, time.Second); second++ {
		for i, n := range r.Nodes {
			if second%scrapeEvery == i {
				_, _ = n.Usage(time.Second) // a fault may have it down
			}
			if process, err := procfs.NewProc(n.Pid()); err == nil {
				status, _ := process.NewStatus() // it may have just been killed
				peak = max(peak, int(status.VmHWM))
			}
		}
	}
	return peak
}

// Overloads returns, when ctx ends, the times at which the machine had no spare
// capacity: a pause and a one-row commit of the application's took a second too long.
func (r *Rig) Overloads(ctx context.Context) (spans []history.Span) {
	const pause = 200 * time.Millisecond
	for from := history.Now(); sleep(ctx, pause); from = history.Now() {
		_, _ = r.App.ExecContext(ctx, fmt.Sprint("UPDATE pulse SET at = ", int64(from), " WHERE id = 1")) // a slow failure says the same
		if to := history.Now(); to.Sub(from) > pause+time.Second {
			spans = append(spans, history.Span{From: from, To: to})
		}
	}
	return spans
}
