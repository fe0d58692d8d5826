// Runtests is `go test` with one set of servers for all packages. It installs
// the servers that it can, and ends by saying which tests were skipped and why.
package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/throwaway"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "runtests:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	kinds := []throwaway.Kind{throwaway.MySQL, throwaway.MariaDB, throwaway.Postgres, throwaway.Redis, throwaway.RabbitMQ}
	servers := make([]*throwaway.Server, len(kinds))
	defer func() {
		for _, server := range servers {
			if server != nil {
				server.Close()
			}
		}
	}()
	var starts errgroup.Group
	for i, kind := range kinds {
		if os.Getenv(kind.Variable("URL")) != "" {
			continue
		}
		if err := kind.Install(); err != nil {
			fmt.Fprintf(os.Stderr, "going on without %s: %v\n", kind, err)
		}
		starts.Go(func() (err error) {
			servers[i], err = kind.StartFast()
			if _, missing := errors.AsType[*throwaway.MissingError](err); missing {
				return nil // each test that needs it says so
			} else if err != nil {
				return err
			}
			return os.Setenv(kind.Variable("URL"), servers[i].URL)
		})
	}
	// Few tests need these, and they start their own.
	for _, kind := range []throwaway.Kind{throwaway.MySQL57, throwaway.MySQLClient} {
		if err := kind.Install(); err != nil {
			fmt.Fprintf(os.Stderr, "going on without %s: %v\n", kind, err)
		}
	}
	if err := starts.Wait(); err != nil {
		return err
	}
	return goTest(args)
}

func goTest(args []string) error {
	skips, err := os.CreateTemp("", "delayd-skips-")
	if err != nil {
		return err
	}
	defer os.Remove(skips.Name())
	defer skips.Close()

	cmd := exec.Command("go", append([]string{"test"}, args...)...)
	cmd.Env = append(os.Environ(), testenv.SkipsVariable+"="+skips.Name())
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	failed := cmd.Run()

	reasons, err := os.ReadFile(skips.Name())
	counts := map[string]int{}
	for reason := range strings.Lines(string(reasons)) {
		counts[reason]++
	}
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		fmt.Printf("SKIPPED %d tests, because %s", counts[reason], reason)
	}
	return errors.Join(failed, err)
}
