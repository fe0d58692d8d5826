package cli

import (
	"context"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// paging is the flags of a command that lists.
type paging struct {
	size  int32
	token string
	all   bool
}

func pagingFlags(cmd *cobra.Command) *paging {
	p := &paging{}
	cmd.Flags().Int32Var(&p.size, "page-size", 0, "`N` rows a page, at most 1000 (default 100, or 1000 with --all)")
	cmd.Flags().StringVar(&p.token, "page-token", "", "go on from the page that gave this `TOKEN`")
	cmd.Flags().BoolVar(&p.all, "all", false, "print every page")
	return p
}

type pagedReply interface {
	proto.Message
	GetNextPageToken() string
}

// list is one listing. rows makes a table of what page holds, headings first.
type list struct {
	path  string
	query url.Values
	page  pagedReply
	rows  func() [][]string
	empty string
}

// showPages prints the first page that has anything, or every page.
func (a *app) showPages(ctx context.Context, p *paging, l list) error {
	if p.all && p.size == 0 {
		p.size = task.MaxBatch
	}
	l.query.Set("page_size", fmt.Sprint(p.size))
	for first, token := true, p.token; ; {
		l.query.Set("page_token", token)
		proto.Reset(l.page)
		if err := a.get(ctx, l.path+"?"+l.query.Encode(), l.page); err != nil {
			return err
		}
		rows := l.rows()
		token = l.page.GetNextPageToken()
		if len(rows) == 1 && token != "" {
			continue // a search that has found nothing yet
		}
		err := a.show(l.page, func() {
			switch {
			case !first:
				a.table(rows[1:])
			case len(rows) == 1:
				a.note("%s", l.empty)
			default:
				a.table(rows)
			}
			if !p.all && token != "" {
				a.note("there are more; add --all, or --page-token %s", token)
			}
		})
		if err != nil || !p.all || token == "" {
			return err
		}
		first = false
	}
}

func queueOrAll(args []string) string {
	if len(args) == 0 {
		return allQueues
	}
	return args[0]
}

func (a *app) bulkList() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list [QUEUE]", Short: "List the operations of one queue or of all, newest first",
		Example: "  delayd bulk list order-timeout",
	}
	p := pagingFlags(cmd)
	return a.define(cmd, func(ctx context.Context, args []string) error {
		page := &delaydv1.ListOperationsResponse{}
		return a.showPages(ctx, p, list{path: queuePath(queueOrAll(args), "operations"), query: url.Values{}, page: page, empty: "there are no operations", rows: func() [][]string {
			rows := [][]string{{"STARTED", "QUEUE", "OPERATION", "BY", "STATE", "CHANGED", "MATCHED", "ACTION"}}
			for _, op := range page.Operations {
				rows = append(rows, []string{
					timeText(op.CreatedAt), op.Queue, op.Id, op.Actor, operationState(op), fmt.Sprint(op.Changed), fmt.Sprint(op.Matched), actionText(op) + filterText(op),
				})
			}
			return rows
		}})
	})
}

func (a *app) audit() *cobra.Command {
	cmd := &cobra.Command{
		Use: "audit [QUEUE]", Short: "Show who changed queues and made bulk calls, newest first",
		Example: "  delayd audit order-timeout\n  delayd audit --contains DeleteQueue",
	}
	var text string
	filterFlag(cmd, &text, "contains", "only events with this `TEXT` in their token's name, action, queue or detail, in any case")
	p := pagingFlags(cmd)
	a.connectionFlags(cmd)
	return a.define(cmd, func(ctx context.Context, args []string) error {
		page := &delaydv1.ListAuditEventsResponse{}
		query := url.Values{"queue": args}
		if text != "" {
			query.Set("contains", text)
		}
		return a.showPages(ctx, p, list{path: "/v1/audit", query: query, page: page, empty: "nothing is recorded", rows: func() [][]string {
			rows := [][]string{{"TIME", "BY", "ACTION", "QUEUE", "DETAIL"}}
			for _, e := range page.Events {
				detail := e.Detail
				if e.Unconfirmed {
					detail = "(unconfirmed) " + detail
				}
				rows = append(rows, []string{timeText(e.Time), e.Actor, e.Action, e.Queue, detail})
			}
			return rows
		}})
	})
}
