// Package throwaway runs real servers, delayd among them, on free loopback
// ports. None outlives the program that started it, however that program ends.
//
// Tests use it through package testenv; benchmarks and drills use it directly.
package throwaway

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// patience bounds a start or a stop. It is long because test machines are busy.
const patience = 3 * time.Minute

// process is a program that can be run again and again, into one log.
type process struct {
	name string
	log  string
	// killSignal ends the program at once. The default is SIGKILL.
	killSignal syscall.Signal

	mu      sync.Mutex
	current *run
}

type run struct {
	*os.Process
	done chan struct{}
	err  error // set before done is closed
}

// launch starts cmd and waits until ready returns nil.
func (p *process) launch(cmd *exec.Cmd, ready func() error) error {
	if r := p.latest(); r != nil && !r.ended() {
		return fmt.Errorf("%s is still running", p.name)
	}
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	disarm, err := onExit(fmt.Sprintf(`kill -%d "$1"`, cmp.Or(p.killSignal, syscall.SIGKILL)), fmt.Sprint(cmd.Process.Pid))
	if err != nil {
		return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	r := &run{Process: cmd.Process, done: make(chan struct{})}
	go func() {
		r.err = cmd.Wait()
		disarm()
		close(r.done)
	}()
	p.mu.Lock()
	p.current = r
	p.mu.Unlock()

	deadline := time.After(patience)
	for err := ready(); err != nil; err = ready() {
		select {
		case <-r.done:
			return fmt.Errorf("%s ended while starting (%s):\n%s", p.name, cmd.ProcessState, p.Logs())
		case <-deadline:
			p.Kill()
			return fmt.Errorf("%s was not ready in %s: %w\n%s", p.name, patience, err, p.Logs())
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

func (p *process) latest() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

func (r *run) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// Pid returns the id of the latest run.
func (p *process) Pid() int { return p.latest().Pid }

// Signal sends sig and does not wait.
func (p *process) Signal(sig os.Signal) error { return p.latest().Signal(sig) }

// Kill crashes the process, if it is running, and waits for its end.
func (p *process) Kill() {
	if r := p.latest(); r != nil {
		_ = r.Signal(cmp.Or(p.killSignal, syscall.SIGKILL)) // fails only if it has ended
		<-r.done
	}
}

// Stop sends SIGTERM and returns what Wait does.
func (p *process) Stop() error {
	if err := p.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return p.Wait()
}

// Wait waits for the process to end, and returns nil if its status is 0.
func (p *process) Wait() error {
	r := p.latest()
	select {
	case <-r.done:
		return r.err
	case <-time.After(patience):
		p.Kill()
		return fmt.Errorf("%s did not end in %s", p.name, patience)
	}
}

// Logs returns the output of every run so far.
func (p *process) Logs() string {
	text, _ := os.ReadFile(p.log) // there is none before the first run or after Close
	return string(text)
}

// onExit has a shell run script when this program ends, even by SIGKILL: the
// shell waits on a pipe that only this program holds open.
func onExit(script, arg string) (disarm func(), err error) {
	cmd := exec.Command("sh", "-c", `trap '' HUP INT QUIT TERM; read _; `+script, "sh", arg)
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() { _ = cmd.Wait() }() // also keeps the pipe from the garbage collector
	return func() { _ = cmd.Process.Kill() }, nil
}

// scratch is a folder that is removed when this program ends, if not before.
type scratch struct {
	dir    string
	disarm func()
}

func newScratch(name string) (scratch, error) {
	dir, err := os.MkdirTemp("", "delayd-"+name+"-")
	if err != nil {
		return scratch{}, err
	}
	// The second lets the server that writes there be killed first.
	disarm, err := onExit(`sleep 1; rm -rf "$1"`, dir)
	return scratch{dir, disarm}, err
}

func (s scratch) path(name string) string { return filepath.Join(s.dir, name) }

func (s scratch) remove() {
	if os.RemoveAll(s.dir) == nil {
		s.disarm()
	}
}

// givenPorts keeps two servers that start together from getting the same port, before either listens on it.
var givenPorts sync.Map

// freePorts returns n different loopback ports that nothing listens on. They lie below those
// that the system hands out, so that no connection takes one before its server has it.
func freePorts(n int) (ports []string, err error) {
	for tries := 0; len(ports) < n && tries < 1000; tries++ {
		port := fmt.Sprint(10_000 + rand.N(22_000))
		if _, given := givenPorts.LoadOrStore(port, true); given {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			defer listener.Close()
			ports = append(ports, port)
		}
	}
	return ports, err
}
