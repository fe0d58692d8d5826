package apijson

import (
	"github.com/delayd/delayd/internal/queue/recurrence"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// RuleOf returns what a schedule's message asks for, read in the same way by the server and the command line.
func RuleOf(s *delaydv1.Schedule) recurrence.Rule {
	return recurrence.Rule{
		Cron: s.Cron, Every: s.Every.AsDuration(), TimeZone: s.TimeZone, ContentType: s.ContentType,
		CatchUpAll: s.CatchUp == delaydv1.Schedule_ALL, SkipOverlap: s.Overlap == delaydv1.Schedule_SKIP,
	}.Normalized()
}
