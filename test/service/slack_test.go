//go:build !long

package service_test

import "time"

// slack widens each promised time, because other tests are starving these of CPU.
// `make test-strict` runs the tests that use it without any: name a new one in the Makefile.
const slack = 15 * time.Second
