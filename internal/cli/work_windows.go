package cli

import (
	"os"
	"syscall"
)

// ownGroup keeps a console's Ctrl-C from a process, so that it stops only the worker.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// killGroup kills only the group's first process, since Windows has no call for the rest.
func killGroup(pid int) error {
	process, err := os.FindProcess(pid)
	if err != nil {
		return os.ErrProcessDone
	}
	defer process.Release() //nolint:errcheck // it only closes a handle
	return process.Kill()
}
