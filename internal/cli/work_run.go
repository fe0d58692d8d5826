package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/worker"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// signalSkew is how much sooner than the worker a command may get a signal that is sent to both.
const signalSkew = time.Second

// runner runs the command of `delayd work`.
type runner struct {
	command    []string
	out, notes io.Writer
	guard      *guard
	stopping   context.Context // ends when the worker is told to stop
	log        *slog.Logger
}

func (r *runner) run(ctx context.Context, t *delaydv1.Task) error {
	cmd := exec.CommandContext(ctx, r.command[0], r.command[1:]...)
	cmd.Env = append(environWithoutSecrets(),
		"DELAYD_TASK_QUEUE="+t.Queue, "DELAYD_TASK_ID="+t.Id, "DELAYD_TASK_KEY="+t.Key, fmt.Sprint("DELAYD_TASK_ATTEMPT=", t.Attempts),
		"DELAYD_TASK_DUE_AT="+task.MillisOf(t.DueAt.AsTime()).String(), "DELAYD_TASK_CONTENT_TYPE="+t.ContentType, "TRACEPARENT="+t.GetTraceparent())
	complaint := &tail{copyTo: r.notes}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(t.Payload), r.out, complaint
	cmd.WaitDelay = time.Second // for a child that it leaves behind with its pipes
	err := r.guard.run(cmd)
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if ctx.Err() == nil && r.endedByStop(err) {
		r.log.Warn("a command failed while the worker was stopping, so its task is handed back", "id", t.Id, "error", err)
		return worker.Snooze{}
	}
	return errors.New(strings.TrimSuffix(err.Error()+": "+complaint.lastLine(), ": "))
}

// endedByStop reports whether a command may have failed of the signal that stops
// the worker. By default, systemd sends that to every process of a service.
func (r *runner) endedByStop(err error) bool {
	// Go gives -1 for a death by a signal. A shell, or Java, exits with 128 plus its number.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && (exit.ExitCode() < 0 || exit.ExitCode() > 128) {
		loop.Sleep(r.stopping, signalSkew)
	}
	return r.stopping.Err() != nil
}

// environWithoutSecrets leaves out all of delayd's variables but those that are known to hold no secret.
func environWithoutSecrets() []string {
	harmless := []string{"DELAYD_SERVER", "DELAYD_CA_CERT", "DELAYD_REQUEST_TIMEOUT"}
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=") // Windows ignores case
		return strings.HasPrefix(name, "DELAYD_") && !slices.Contains(harmless, name)
	})
}

// tail keeps the end of what is written through it.
type tail struct {
	copyTo io.Writer
	end    []byte
}

func (t *tail) Write(p []byte) (int, error) {
	_, _ = t.copyTo.Write(p) // a terminal that has hung up is no failure of the command's
	t.end = append(t.end, p...)
	t.end = t.end[max(len(t.end)-1024, 0):]
	return len(p), nil
}

func (t *tail) lastLine() string {
	text := strings.TrimSpace(string(t.end))
	return text[strings.LastIndexByte(text, '\n')+1:]
}
