package cli

import (
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFileThatIsNotUTF8IsReadOnlyWithItsEncoding(t *testing.T) {
	const shoes, name = "\xc5\xae\xd0\xac", "\xd5\xc5\xc8\xfd" // 女鞋, whose GBK is also valid UTF-8, and 张三
	const table = "id,delay,content_type,payload\na,1d,application/json,\"\"\"" + shoes + "\"\"\"\nb,1d,text/plain," + name + "\n"
	u := newUser(t)
	queues := u.file("name: q # " + name + "\nhttp: {url: '" + unused + "'}\n")
	u.fails("--encoding gbk", "queue apply -f", queues)
	u.run("queue apply --encoding gbk -f", queues)

	u.fails("line 3 is not UTF-8", "task import q", u.file(table))
	u.fails("line 3 is not in the encoding", "task import q --encoding utf-8", u.file(table))
	u.fails("such as gbk", "task import q --encoding hanzi", u.file(table))
	_, err := u.pipe(iotest.OneByteReader(strings.NewReader(table)), "task import q -")
	require.ErrorContains(t, err, "--encoding gbk")
	u.fails("no task", "task get q a")

	assert.Equal(t, "2 scheduled, 0 replaced, 0 unchanged\n", u.run("task import q --encoding GBK", u.file(table)))
	assert.Equal(t, "女鞋", u.json("task get q a")["payload"])
	assert.Contains(t, u.run("task cancel q --encoding gbk --from", u.file(table)), "2 PREVENTED")
}
