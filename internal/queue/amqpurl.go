package queue

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/task"
)

// CheckTLSOptions refuses the TLS options in the URL that a node does not use. It opens
// no file that a queue names: whoever sets up a queue need not be trusted with a node's disk.
func (a *AMQPTarget) CheckTLSOptions() error {
	u, err := url.Parse(a.URL)
	if err != nil {
		return nil // CheckURL refuses it
	}
	options := u.Query()
	for _, option := range slices.Sorted(maps.Keys(options)) {
		var mend string
		switch name := strings.ToLower(option); {
		case name == "cacertfile":
			mend = "start the nodes with --target-ca"
		case name == "certfile" || name == "keyfile":
			mend = "start the nodes with --target-cert and --target-key"
		case name == "verify" && options.Get(option) != "verify_peer", strings.HasPrefix(name, "ssl"), strings.HasPrefix(name, "tls"):
			mend = "use amqps://, which always verifies the broker, with --target-ca, --target-cert and --target-key on the nodes"
		default:
			continue
		}
		return task.Invalid("amqp.url", "the option %s is not used; remove it, and %s", task.Quote(option), mend)
	}
	return nil
}
