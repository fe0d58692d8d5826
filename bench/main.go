// Command bench measures delayd. The command in bench/peers is the same with
// the peers added. See README.md.
package main

import "github.com/delayd/delayd/bench/internal/harness"

func main() { harness.Main(nil) }
