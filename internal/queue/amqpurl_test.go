package queue

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTLSOptionsThatAreNotUsedAreRefusedByName(t *testing.T) {
	check := func(options string) error {
		return (&AMQPTarget{URL: "amqps://u:p@broker/?" + options}).CheckTLSOptions()
	}
	assert.NoError(t, check("heartbeat=5&server_name_indication=mq&verify=verify_peer&auth_mechanism=external"))
	for options, want := range map[string]string{
		"cacertfile=/hunter2":          `"cacertfile" is not used; remove it, and start the nodes with --target-ca`,
		"heartbeat=5&certfile=hunter2": `"certfile" is not used; remove it, and start the nodes with --target-cert`,
		"keyFile=hunter2":              `"keyFile"`,
		"verify=verify_none":           "always verifies",
		"ssl_options=hunter2":          `"ssl_options"`,
	} {
		if err := check(options); assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}
