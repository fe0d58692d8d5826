package harness

import (
	"os"
	"slices"

	"github.com/prometheus/procfs"
)

// usage is what the processes of one role have used since they started.
type usage struct{ cpuSeconds, peakMB float64 }

// readUsage returns usage by role, the generator's too. Without Linux's /proc it returns none.
func readUsage(system System) map[string]usage {
	roles := system.Pids()
	roles["generator"] = []int{os.Getpid()}
	procs, _ := procfs.AllProcs()
	used, shared := map[string]usage{}, map[string]uint64{}
	for _, proc := range procs {
		stat, err := proc.Stat()
		if err != nil {
			continue // it has just ended
		}
		for role, pids := range roles {
			child := role == "store" && slices.Contains(pids, stat.PPID) // Postgres has one for each connection
			if !child && !slices.Contains(pids, stat.PID) {
				continue
			}
			status, err := proc.NewStatus()
			if err != nil {
				continue
			}
			if role == "store" {
				stat.UTime, stat.STime = stat.UTime+uint(stat.CUTime), stat.STime+uint(stat.CSTime)
			}
			bytes := status.VmHWM
			if child { // count the memory that children share only once
				bytes = status.RssAnon + max(status.RssShmem, shared[role]) - shared[role]
				shared[role] = max(status.RssShmem, shared[role])
			}
			used[role] = usage{used[role].cpuSeconds + stat.CPUTime(), used[role].peakMB + float64(bytes)/1e6}
		}
	}
	return used
}
