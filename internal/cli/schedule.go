package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func schedulePath(queue, name string) string { return queuePath(queue, "schedules", name) }

func (a *app) schedulePut() *cobra.Command {
	var s delaydv1.Schedule
	cmd := &cobra.Command{
		Use: "put QUEUE NAME", Short: "Create a schedule, or replace it",
		Long: `Create a schedule, or replace all of it: a flag that is left out returns to its
default. Repeating the command changes nothing, and a pause stays as it is.`,
		Example: `  delayd schedule put jobs reconcile --cron '30 2 * * *' --time-zone Asia/Shanghai --payload '{"job": "reconcile"}'
  delayd schedule put jobs heartbeat --every 10m`,
	}
	cmd.Flags().StringVar(&s.Cron, "cron", "", "a quoted `EXPRESSION` of five fields, or six with seconds first")
	durationFlag(cmd, &s.Every, "every", "a `DURATION` in whole seconds, such as 10m")
	cmd.Flags().StringVar(&s.TimeZone, "time-zone", "", "the `ZONE` of --cron, such as Europe/London (default UTC)")
	choiceFlag(cmd, "catch-up", "after downtime, fire the last missed occurrence (the default), or up to 1,000", []string{"latest", "all"},
		func(choice string) {
			s.CatchUp = delaydv1.Schedule_CatchUp(delaydv1.Schedule_CatchUp_value[strings.ToUpper(choice)])
		})
	choiceFlag(cmd, "overlap", "while an occurrence is running or retrying, start the next (the default), or skip it", []string{"allow", "skip"},
		func(choice string) {
			s.Overlap = delaydv1.Schedule_Overlap(delaydv1.Schedule_Overlap_value[strings.ToUpper(choice)])
		})
	cmd.Flags().Func("if-etag", "fail unless the schedule has this `ETAG`; if it is empty, only create", func(etag string) error {
		s.IfEtag = &etag
		return nil
	})
	readPayload := a.payloadFlags(cmd, &s.Payload, &s.ContentType)
	return a.define(cmd, func(ctx context.Context, args []string) error {
		if err := readPayload(); err != nil {
			return err
		}
		s.Queue, s.Name = args[0], args[1]
		return a.putSchedule(ctx, &s)
	})
}

func (a *app) putSchedule(ctx context.Context, s *delaydv1.Schedule) error {
	var old, stored delaydv1.Schedule
	path := schedulePath(s.Queue, s.Name)
	if err := a.get(ctx, path, &old); err != nil && task.ReasonOf(err) != task.ScheduleNotFound {
		return err
	}
	if err := a.call(ctx, http.MethodPut, path, s, &stored); err != nil {
		return err
	}
	outcome := "changed"
	if old.Name == "" {
		outcome = "created"
	} else if proto.Equal(old.UpdatedAt, stored.UpdatedAt) {
		outcome = "unchanged"
	}
	return a.show(&stored, func() { a.say("%s schedule %s of %s; next: %s", outcome, s.Name, s.Queue, a.nextText(&stored)) })
}

func (a *app) scheduleGet() *cobra.Command {
	return a.define(&cobra.Command{
		Use: "get QUEUE NAME", Short: "Show a schedule and its next times",
		Example: "  delayd schedule get jobs reconcile",
	}, func(ctx context.Context, args []string) error {
		var s delaydv1.Schedule
		if err := a.get(ctx, schedulePath(args[0], args[1]), &s); err != nil {
			return err
		}
		return a.show(&s, func() {
			rows := [][]string{
				{"name", s.Name}, {"when", ruleText(&s)}, {"catch_up", s.CatchUp.String()}, {"overlap", s.Overlap.String()},
				{"paused", strconv.FormatBool(s.Paused)}, {"last_run", lastRunText(&s)}, {"etag", s.Etag},
				{"content_type", s.ContentType}, {"payload", payloadText(s.Payload)}, {"created_at", timeText(s.CreatedAt)}, {"updated_at", timeText(s.UpdatedAt)},
			}
			for _, at := range s.NextTimes {
				rows = append(rows, []string{"next", a.timeAndDistance(at)})
			}
			a.table(rows)
		})
	})
}

func (a *app) scheduleList() *cobra.Command {
	return a.define(&cobra.Command{
		Use: "list QUEUE", Short: "List a queue's schedules",
		Example: "  delayd schedule list jobs",
	}, func(ctx context.Context, args []string) error {
		rows := [][]string{{"NAME", "WHEN", "NEXT", "LAST RUN"}}
		return a.eachSchedulePage(ctx, args[0], func(page *delaydv1.ListSchedulesResponse) error {
			return a.show(page, func() {
				for _, s := range page.Schedules {
					rows = append(rows, []string{s.Name, ruleText(s), a.nextText(s), lastRunText(s)})
				}
				if len(rows) == 1 {
					a.note("no schedules yet; make one with: delayd schedule put %s NAME --every 10m", args[0])
				} else if page.NextPageToken == "" {
					a.table(rows)
				}
			})
		})
	})
}

func (a *app) scheduleRuns() *cobra.Command {
	cmd := &cobra.Command{
		Use: "runs QUEUE NAME", Short: "List a schedule's runs, newest first",
		Example: "  delayd schedule runs jobs reconcile",
	}
	p := pagingFlags(cmd)
	return a.define(cmd, func(ctx context.Context, args []string) error {
		page := &delaydv1.ListScheduleRunsResponse{}
		return a.showPages(ctx, p, list{
			path: queuePath(args[0], "schedules", args[1], "runs"), query: url.Values{}, page: page, empty: "no runs are on record",
			rows: func() [][]string { return taskRows(page.Tasks) },
		})
	})
}

func (a *app) eachSchedulePage(ctx context.Context, queue string, do func(*delaydv1.ListSchedulesResponse) error) error {
	for token := ""; ; {
		var page delaydv1.ListSchedulesResponse
		if err := a.get(ctx, queuePath(queue, "schedules")+"?page_size=1000&page_token="+url.QueryEscape(token), &page); err != nil {
			return err
		}
		token = page.NextPageToken
		if err := do(&page); err != nil || token == "" {
			return err
		}
	}
}

func (a *app) schedulePause() *cobra.Command {
	return a.scheduleSwitch("pause", "Make no more occurrences, and withdraw those that have not started")
}

func (a *app) scheduleResume() *cobra.Command {
	return a.scheduleSwitch("resume", "Go on from the present")
}

func (a *app) scheduleSwitch(verb, short string) *cobra.Command {
	return a.define(&cobra.Command{
		Use: verb + " QUEUE NAME", Short: short, Example: "  delayd schedule " + verb + " jobs reconcile",
	}, func(ctx context.Context, args []string) error {
		var s delaydv1.Schedule
		if err := a.post(ctx, schedulePath(args[0], args[1])+":"+verb, nil, &s); err != nil {
			return err
		}
		return a.show(&s, func() { a.say("%sd schedule %s of %s; next: %s", verb, s.Name, s.Queue, a.nextText(&s)) })
	})
}

func (a *app) scheduleDelete() *cobra.Command {
	return a.define(&cobra.Command{
		Use: "delete QUEUE NAME", Short: "Delete a schedule, and withdraw its occurrences that have not started",
		Example: "  delayd schedule delete jobs reconcile",
	}, func(ctx context.Context, args []string) error { return a.deleteSchedule(ctx, args[0], args[1]) })
}

func (a *app) deleteSchedule(ctx context.Context, queue, name string) error {
	var reply delaydv1.DeleteScheduleResponse
	if err := a.call(ctx, http.MethodDelete, schedulePath(queue, name), nil, &reply); err != nil {
		return err
	}
	return a.show(&reply, func() { a.say("deleted schedule %s of %s", name, queue) })
}

func lastRunText(s *delaydv1.Schedule) string {
	if s.LastRun == nil {
		return "none"
	}
	return s.LastRun.Id + " " + s.LastRun.State.String()
}

func ruleText(s *delaydv1.Schedule) string {
	if s.Every != nil {
		return "every " + task.FormatDuration(s.Every.AsDuration())
	}
	return fmt.Sprintf("%s (%s)", s.Cron, s.TimeZone)
}

func (a *app) nextText(s *delaydv1.Schedule) string {
	switch {
	case s.Paused:
		return "none while paused"
	case len(s.NextTimes) == 0:
		return "none"
	}
	return a.timeAndDistance(s.NextTimes[0])
}
