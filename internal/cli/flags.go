package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// durationFlag reads a duration as the API does, days included.
func durationFlag(cmd *cobra.Command, into **durationpb.Duration, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		d, err := task.ParseDuration(text)
		*into = durationpb.New(d)
		return err
	})
}

func timeFlag(cmd *cobra.Command, into **timestamppb.Timestamp, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		t, err := task.ParseTime(text)
		*into = timestamppb.New(t)
		return err
	})
}

// filterFlag refuses an empty value: that is a shell variable left unset, and would select everything.
func filterFlag(cmd *cobra.Command, into *string, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		if *into = text; text == "" {
			return errors.New("it is empty; give a value, or leave the flag out")
		}
		return nil
	})
}

// whenFlags adds --delay and --due-at, of which one is required.
func whenFlags(cmd *cobra.Command, delay **durationpb.Duration, dueAt **timestamppb.Timestamp) {
	durationFlag(cmd, delay, "delay", "a `DURATION` from now, such as 30m, 1h30m or 7d")
	timeFlag(cmd, dueAt, "due-at", "a `TIME` with a zone, such as 2030-01-02T15:04:05+08:00")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if (*delay == nil) == (*dueAt == nil) {
			return errors.New("give exactly one of --delay and --due-at, as in --delay 30m")
		}
		return nil
	}
}

func stateFlag(cmd *cobra.Command, into *delaydv1.Task_State, states ...task.State) {
	var names []string
	for _, state := range states {
		names = append(names, strings.ToLower(state.String()))
	}
	cmd.Flags().Func("state", "only tasks in this `STATE`: "+strings.Join(names, ", "), func(text string) error {
		if !slices.Contains(names, strings.ToLower(text)) {
			return fmt.Errorf("use one of %s", strings.Join(names, ", "))
		}
		*into = delaydv1.Task_State(delaydv1.Task_State_value[strings.ToUpper(text)])
		return nil
	})
	_ = cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)) // the flag was just added
}

// payloadFlags adds the flags of a payload, and returns the function that reads and checks it.
func (a *app) payloadFlags(cmd *cobra.Command, into *[]byte, contentType *string) func() error {
	var payload, file string
	cmd.Flags().StringVar(&payload, "payload", "", "the `TEXT` that the receiver gets, unchanged")
	cmd.Flags().StringVar(&file, "payload-file", "", "take the payload from a `FILE`, or - for the standard input")
	cmd.Flags().StringVar(contentType, "content-type", "", "the payload's `TYPE`, if it is not JSON")
	cmd.MarkFlagsMutuallyExclusive("payload", "payload-file")
	return func() (err error) {
		*into = []byte(payload)
		if cmd.Flags().Changed("payload-file") {
			if *into, err = a.readFile(file, task.MaxPayload); err != nil {
				return fmt.Errorf("--payload-file: %w", err)
			}
		}
		if *contentType == "" && len(*into) > 0 {
			if err := json.Unmarshal(*into, new(json.RawMessage)); err != nil {
				return errors.New("the payload is not JSON (" + err.Error() + "); mend it or its quotes, or name its type, as in --content-type text/plain")
			}
		}
		return nil
	}
}

// readFile reads a file, or the standard input for "-", of at most limit bytes.
func (a *app) readFile(name string, limit int) ([]byte, error) {
	in := a.in
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	data, err := io.ReadAll(io.LimitReader(in, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d KiB", name, limit>>10)
	}
	return data, err
}
