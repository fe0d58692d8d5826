//go:build profile

package main

import (
	"bytes"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
)

// A build with -tags profile records its CPU from SIGUSR1 to SIGUSR2, and
// writes the profile to $PROFILE_FILE. The benchmark's -profile flag uses it.
func init() {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		var profile bytes.Buffer
		for sig := range signals {
			var err error
			if sig == syscall.SIGUSR1 {
				profile.Reset()
				err = pprof.StartCPUProfile(&profile)
			} else {
				pprof.StopCPUProfile()
				err = os.WriteFile(os.Getenv("PROFILE_FILE"), profile.Bytes(), 0o600)
			}
			if err != nil {
				log.Print("profile: ", err)
			}
		}
	}()
}
