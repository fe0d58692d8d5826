package throwaway

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Build compiles a main package of this checkout, such as "./cmd/delayd", with
// flags for go build. The program it returns is deleted when this one ends.
func Build(pkg string, flags ...string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	dir, err := newScratch("build")
	if err != nil {
		return "", err
	}
	program := dir.path(pkg[strings.LastIndex(pkg, "/")+1:])
	cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-ldflags=-w", "-o", program}, flags, []string{pkg})...)
	cmd.Dir = root
	return program, runToEnd(cmd)
}

// Node is a running `delayd serve`, in a working directory of its own.
type Node struct {
	URL      string // http://127.0.0.1:port
	HTTPAddr string
	GRPCAddr string

	// Each Start reads these, so a node can come back with other settings.
	Program string
	Args    []string // after "serve"
	Env     []string // added to this program's, less its DELAYD_ variables

	process
	scratch
}

// StartNode runs a delayd program on free ports and waits until it serves.
func StartNode(program string, env []string, args ...string) (*Node, error) {
	dir, err := newScratch("node")
	if err != nil {
		return nil, err
	}
	n := &Node{HTTPAddr: "127.0.0.1:0", GRPCAddr: "127.0.0.1:0", Program: program, Args: args, Env: env, scratch: dir}
	n.name, n.log = "delayd", n.path("log")
	if err := n.Start(); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// Start runs the node again after Kill or Stop, on the same ports, and waits until it serves.
func (n *Node) Start() error {
	args := []string{"serve", "--http-addr", n.HTTPAddr, "--grpc-addr", n.GRPCAddr, "--log-format", "json"}
	cmd := exec.Command(n.Program, append(args, n.Args...)...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "DELAYD_") })
	cmd.Env, cmd.Dir = append(inherited, n.Env...), n.dir
	earlier := len(n.Logs())
	return n.launch(cmd, func() error {
		for line := range strings.Lines(n.Logs()[earlier:]) {
			var entry struct{ Msg, HTTP, GRPC string }
			if json.Unmarshal([]byte(line), &entry) != nil || entry.Msg != "serving" {
				continue
			}
			if n.URL == "" { // never again: callers read these while the node restarts
				n.URL, n.HTTPAddr, n.GRPCAddr = "http://"+entry.HTTP, entry.HTTP, entry.GRPC
			}
			return nil
		}
		return errors.New(`its log has no "serving" line`)
	})
}

// Restart kills the node, if it is running, and starts it again.
func (n *Node) Restart() error {
	n.Kill()
	return n.Start()
}

// Close kills the node and deletes its working directory and log.
func (n *Node) Close() {
	n.Kill()
	n.remove()
}
