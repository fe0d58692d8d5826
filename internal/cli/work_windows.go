package cli

import (
	"os/exec"
	"syscall"
)

// setApart keeps a console's Ctrl-C from a command, so that it stops only the worker.
func setApart(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
