// Package report reads the store for people: lists, searches, counts and dead groups. It changes nothing.
package report

import "github.com/delayd/delayd/internal/store"

// Reader runs its scans on connections of their own, so that none can hold up a task.
type Reader struct{ *store.Store }
