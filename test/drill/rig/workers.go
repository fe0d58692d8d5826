package rig

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/delayd/delayd/internal/testenv/throwaway"
)

// workerCount leaves one at work, since faults strike one at a time.
const workerCount = 2

// StartWorkers runs copies of this program with args, and adds their faults to the deck.
func (r *Rig) StartWorkers(args []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for range workerCount {
		worker, err := throwaway.StartProgram("worker",
			func(string, string) *exec.Cmd { return exec.Command(self, args...) }, func(*throwaway.Server) error { return nil })
		if err != nil {
			return err
		}
		r.workers, r.closers = append(r.workers, worker), append(r.closers, worker.Close)
	}
	r.deck = append(r.deck, fault{"worker killed", aWorker, "", killWorker}, fault{"worker frozen past its lease", aWorker, "", freezeWorker})
	return nil
}

func (s strike) worker() *throwaway.Server { return s.workers[s.random.IntN(workerCount)] }

func killWorker(s strike) (string, error) { return s.crash(s.worker(), time.Second) }

// freezeWorker lets the other worker finish the tasks, so that the acks that follow are stale.
func freezeWorker(s strike) (string, error) {
	worker, frozen := s.worker(), s.lease+3*time.Second
	if err := worker.Signal(syscall.SIGSTOP); err != nil {
		return "", err
	}
	sleep(s, frozen)
	return fmt.Sprintf("process %d, stopped for %s", worker.Pid(), frozen), worker.Signal(syscall.SIGCONT)
}
