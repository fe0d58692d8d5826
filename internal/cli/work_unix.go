//go:build unix

package cli

import (
	"errors"
	"os"
	"syscall"
)

// ownGroup gives a process a group of its own. A terminal's Ctrl-C then stops
// only the worker, and a kill takes what a script has started along with it.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func killGroup(pid int) error {
	err := syscall.Kill(-pid, syscall.SIGKILL)
	if errors.Is(err, syscall.ESRCH) {
		return os.ErrProcessDone
	}
	return err
}
