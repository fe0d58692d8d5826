// Package cli is the commands that call a running delayd. They use its REST API and nothing else.
package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/task"
)

// allQueues is the queue name that lists across queues.
const allQueues = "-"

// app is what every command shares: the way to the server and the way to the user.
type app struct {
	connection
	printer
	fromEnv func(*pflag.FlagSet) error
}

// Commands returns the client commands. fromEnv fills the flags that were not given from their variables.
func Commands(fromEnv func(*pflag.FlagSet) error) []*cobra.Command {
	a := &app{fromEnv: fromEnv}
	a.addFlags()
	return []*cobra.Command{
		a.group("queue", "Create, inspect and pause queues",
			a.queuePut(), a.queueApply(), a.queueGet(), a.queueList(), a.queueStats(), a.queueTotals(), a.queuePause(), a.queueResume(), a.queueDelete()),
		a.group("task", "Schedule, inspect and change tasks",
			a.taskSchedule(), a.taskGet(), a.taskList(), a.taskCount(), a.taskDead(), a.taskCancel(), a.taskReschedule(), a.taskReplay(),
			a.taskErase(), a.taskExport(), a.taskImport(), a.taskCheck()),
		a.group("schedule", "Make tasks at recurring times",
			a.schedulePut(), a.scheduleGet(), a.scheduleList(), a.scheduleRuns(), a.schedulePause(), a.scheduleResume(), a.scheduleDelete()),
		a.group("bulk", "Change every task that meets a filter",
			a.bulkReplay(), a.bulkCancel(), a.bulkRun(), a.bulkPostpone(), a.bulkList(), a.bulkStatus(), a.bulkStop(), a.bulkUndo()),
		a.audit(), a.relays(), a.whoami(), a.work(), guardCommand(),
		listenCommand(),
	}
}

// group gives its commands the connection flags, and shows the first example of each.
func (a *app) group(name, short string, commands ...*cobra.Command) *cobra.Command {
	var examples, names []string
	for _, cmd := range commands {
		first, _, _ := strings.Cut(cmd.Example, "\n")
		examples, names = append(examples, first), append(names, cmd.Name())
		cmd.Flags().SortFlags = false
	}
	group := &cobra.Command{
		Use: name + " COMMAND", Short: short, Example: strings.Join(examples, "\n"), DisableFlagsInUseLine: true,
		// Left to itself, cobra answers an unknown subcommand with the help and success.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			return fmt.Errorf("%s has no command %s; use %s", cmd.CommandPath(), task.Quote(args[0]), strings.Join(names, ", "))
		},
	}
	a.connectionFlags(group)
	group.AddCommand(commands...)
	return group
}

func (a *app) connectionFlags(cmd *cobra.Command) {
	cmd.PersistentFlags().AddFlagSet(a.flags)
	cmd.PersistentFlags().BoolVar(&a.json, "json", false, "print the REST API's JSON, one reply a line")
}

// define completes a command that calls the server. The words of its Use say
// which arguments it takes: QUEUE, NAME, FILE, ID, ID... or [QUEUE].
func (a *app) define(cmd *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	words := strings.Fields(cmd.Use)[1:]
	cmd.Args = func(cmd *cobra.Command, args []string) error { return checkArgs(cmd, words, args) }
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) < len(words) && words[len(args)] == "FILE" {
			return nil, cobra.ShellCompDirectiveDefault
		}
		if len(words) == 0 || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.queueNames(cmd), cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := a.open(cmd)
		if err == nil {
			defer a.client.CloseIdleConnections()
			err = run(cmd.Context(), args)
		}
		if err != nil {
			return errors.New(plain(strings.Join(strings.Fields(err.Error()), " ")))
		}
		return nil
	}
	return cmd
}

func (a *app) open(cmd *cobra.Command) error {
	a.in, a.out, a.notes = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	if err := a.fromEnv(a.flags); err != nil {
		return err
	}
	return a.connect()
}

func checkArgs(cmd *cobra.Command, words, args []string) error {
	usage := fmt.Sprintf("usage: %s", cmd.UseLine())
	if len(args) < len(words) && words[len(args)] != "[QUEUE]" {
		return fmt.Errorf("%s is missing; %s", strings.TrimSuffix(words[len(args)], "..."), usage)
	}
	if len(args) > len(words) && !strings.HasSuffix(cmd.Use, "...") {
		return fmt.Errorf("%s is one argument too many; %s", task.Quote(args[len(words)]), usage)
	}
	// Checked here, because an empty name or ".." would lead to another route.
	for i, arg := range args {
		var err error
		switch last := words[len(words)-1]; {
		case i > 0 && last == "FILE":
		case i > 0 && last == "NAME":
			err = task.CheckQueueName("name", arg)
		case i > 0:
			err = task.CheckID("id", arg)
		case arg != allQueues || words[0] != "[QUEUE]":
			err = checkQueue(arg)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkQueue checks the name of one queue.
func checkQueue(name string) error {
	if name == allQueues {
		return task.Invalid("queue", "only lists take - for every queue; name one queue")
	}
	return task.CheckQueueName("queue", name)
}
