package sqldb

import "time"

// SkipClock calls move, which must put the store's clock forward by some time, and has Now follow at once.
func (s *DB) SkipClock(by time.Duration, move func() error) error { return s.clock.Skip(by, move) }
