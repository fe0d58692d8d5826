package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

const guardName = "task-guard"

// guard is a second process, which kills the worker's commands when the worker ends, even by SIGKILL.
// Otherwise they would run on beside their own retries. It reads a pipe that only the worker holds open,
// where the line "123" says that process 123 has started, and "-123" that it has ended.
type guard struct {
	process *exec.Cmd
	pipe    io.WriteCloser
	log     *slog.Logger
}

func startGuard(log *slog.Logger) (*guard, error) {
	program, err := os.Executable()
	g := &guard{log: log, process: &exec.Cmd{
		Path: program, Args: []string{guardName, guardName}, Env: environWithoutSecrets(), SysProcAttr: ownGroup(),
	}}
	if err == nil {
		g.pipe, err = g.process.StdinPipe()
	}
	if err == nil {
		err = g.process.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the process that ends the commands if this one dies: %w", err)
	}
	return g, nil
}

// run is cmd.Run, for a command that dies with its context or with the worker.
func (g *guard) run(cmd *exec.Cmd) error {
	cmd.SysProcAttr = ownGroup()
	cmd.Cancel = func() error { return killGroup(cmd.Process.Pid) }
	if err := cmd.Start(); err != nil {
		return err
	}
	if _, err := fmt.Fprintln(g.pipe, cmd.Process.Pid); err != nil {
		g.log.Error("the "+guardName+" process has gone, so commands would outlive this worker; restart the worker", "error", err)
	}
	defer fmt.Fprintln(g.pipe, -cmd.Process.Pid)
	return cmd.Wait()
}

func (g *guard) close() {
	g.pipe.Close()
	_ = g.process.Wait() // it has nothing left to kill, so its status says nothing
}

// guardCommand is the guard's own side.
func guardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: guardName, Short: "Kill the commands of delayd work when it ends; it starts this by itself",
		Example: "  delayd " + guardName, Hidden: true, Args: cobra.NoArgs,
	}
	cmd.Run = func(cmd *cobra.Command, _ []string) {
		signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		// On Linux, this keeps `killall -9 delayd` from taking the guard along with the worker.
		_ = os.WriteFile("/proc/self/comm", []byte(guardName), 0)
		running := map[int]bool{}
		for {
			var pid int
			if _, err := fmt.Fscanln(cmd.InOrStdin(), &pid); err != nil {
				break
			}
			if pid > 1 { // to kill, 0 and 1 would mean far more than one command
				running[pid] = true
			} else {
				delete(running, -pid)
			}
		}
		for pid := range running {
			_ = killGroup(pid) // it may have ended by itself
		}
	}
	return cmd
}
