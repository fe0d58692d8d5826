//go:build !long

package backends_test

import "time"

// slack widens each promised time, because other packages' tests are starving these of CPU.
const slack = 15 * time.Second
