package recurrence

import (
	"fmt"
	"hash/crc32"

	"github.com/delayd/delayd/internal/task"
)

// Etag names this version of this schedule, and of no other or later schedule. It is "" if the schedule is Absent.
func (s *Schedule) Etag() string {
	if s.State == Absent {
		return ""
	}
	return fmt.Sprintf("%s%x", s.EtagPrefix(), s.Version)
}

// EtagPrefix starts every etag that this schedule has had.
func (s *Schedule) EtagPrefix() string {
	return fmt.Sprintf("%x.%x.%x.", int64(s.CreatedAt), s.Queue, crc32.ChecksumIEEE([]byte(s.Name)))
}

// CheckEtag refuses to replace a schedule that the caller has not seen.
func (s *Schedule) CheckEtag(etag string) error {
	switch {
	case etag == s.Etag():
		return nil
	case s.State == Absent:
		return task.Refuse(task.ScheduleChanged, "if_etag: there is no schedule %s; to create it, send an empty if_etag or none", s.Name)
	case etag == "":
		return task.Refuse(task.ScheduleChanged, "if_etag: is empty, but there is already a schedule %s; to change it, send its etag", s.Name)
	}
	return task.Refuse(task.ScheduleChanged, "if_etag: schedule %s has changed since it had that etag; get it again, redo the change and send the new etag", s.Name)
}
