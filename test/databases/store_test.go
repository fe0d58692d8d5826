package databases

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestBackupAndRestoreWithGTIDs(t *testing.T) {
	t.Parallel()
	server := testenv.StartMySQL(t, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
	dba, node := testenv.NewShell(t, server.URL), testenv.Delayd(t, "--store", server.URL)
	payload := filepath.Join(dba.Dir, "payload")
	require.NoError(t, os.WriteFile(payload, []byte("\x00\xff'\\\r\n\x1a订单"), 0o600))
	delayd(t, "queue put q --url "+unused, on(node))
	delayd(t, "task schedule q kept --delay 1d --content-type image/png --payload-file "+payload, on(node))
	before := delayd(t, "task get q kept --json", on(node))

	dba.Run(inTheGuide(t, "operations", `(?m)^(mysqldump .*)`), "")
	delayd(t, "task schedule q lost --delay 1d", on(node))
	node.Kill()
	dba.Run("mysql", "DROP DATABASE delayd; CREATE DATABASE delayd")
	executed := dba.SQL("SELECT @@gtid_executed")
	dba.Run(inTheGuide(t, "operations", "Load the backup into an empty database: `(.*?)`"), "")
	assert.NotEqual(t, executed, dba.SQL("SELECT @@gtid_executed"), "the restore reaches the replicas")

	node = testenv.Delayd(t, "--store", server.URL, "--no-dispatch", "--no-migrate")
	assert.Equal(t, before, delayd(t, "task get q kept --json", on(node)))
	assert.False(t, hasTask(node, "q", "lost"))
}

func TestThePrintedMigration(t *testing.T) {
	t.Parallel()
	released, err := os.ReadFile("../compat/testdata/00001.mysql.sql")
	require.NoError(t, err)
	script := delayd(t, "migrate --print-sql")
	const shape = `SELECT table_name, column_name, column_type, is_nullable, column_default FROM information_schema.columns
		WHERE table_schema = DATABASE() AND table_name <> 'delayd_migration_lock' ORDER BY 1, 2;
		SELECT version_id, is_applied FROM delayd_migrations ORDER BY id`

	for name, database := range map[string]func(testing.TB) string{"mysql": testenv.MySQL, "mariadb": testenv.MariaDB} {
		migrated := database(t)
		delayd(t, "migrate --store "+migrated)
		for from, tables := range map[string]string{"empty": "", "schema 1": string(released)} {
			t.Run(name+"/"+from, func(t *testing.T) {
				url := database(t)
				dba := testenv.NewShell(t, url)
				dba.SQL(tables)
				dba.SQL(script)
				dba.SQL(script)
				assert.Equal(t, testenv.NewShell(t, migrated).SQL(shape), dba.SQL(shape))
				node := testenv.Delayd(t, "--store", url, "--no-migrate", "--no-dispatch")
				assertWorks(t, node)
				assert.NotContains(t, node.Logs(), `"WARN"`)
				assert.Contains(t, delayd(t, "migrate --store "+url), "up to date")
			})
		}
	}
}

func TestAStoreThatIsOldOrSmallOpensWithAWarning(t *testing.T) {
	t.Parallel()
	old := testenv.Delayd(t, "--store", testenv.MySQL57(t))
	assert.Contains(t, old.Logs(), "older than MySQL 8.0 or MariaDB 10.6")
	assertWorks(t, old)

	small := testenv.Delayd(t, "--store", testenv.StartMariaDB(t, "--max-allowed-packet=512K").URL)
	assert.Contains(t, small.Logs(), "max_allowed_packet is too small")
	assertWorks(t, small)
}

// Each cluster has one member. That shows that it takes delayd's tables and statements, and the guide's option.
func TestClusters(t *testing.T) {
	t.Parallel()
	t.Run("Group Replication", func(t *testing.T) {
		address := "127.0.0.1:" + testenv.FreePort(t)
		server := testenv.StartMySQL(t, "--gtid-mode=ON", "--enforce-gtid-consistency=ON", "--plugin-load-add=group_replication.so", "--report-host=127.0.0.1",
			"--group-replication-group-name=11111111-2222-3333-4444-555555555555", "--group-replication-start-on-boot=OFF",
			"--group-replication-local-address="+address, "--group-replication-group-seeds="+address, "--group-replication-bootstrap-group=ON",
			"--group-replication-ip-allowlist=127.0.0.1")
		dba := testenv.NewShell(t, server.URL)
		dba.SQL("START GROUP_REPLICATION")
		await(t, func() bool { return strings.HasSuffix(dba.SQL("SELECT @@read_only"), "\n0\n") })
		assertWorks(t, testenv.Delayd(t, "--store", server.URL+inTheGuide(t, "configuration", "`(\\?group_replication_consistency=.*?)`")))
	})
	t.Run("Galera", func(t *testing.T) {
		const provider = "/usr/lib/galera/libgalera_smm.so"
		if _, err := os.Stat(provider); err != nil {
			testenv.Skip(t, "galera is not installed: run `apt-get install galera-4`")
		}
		server := testenv.StartMariaDB(t, "--wsrep-on=ON", "--wsrep-provider="+provider, "--binlog-format=ROW", "--innodb-autoinc-lock-mode=2",
			"--wsrep-cluster-address=gcomm://", "--wsrep-cluster-name="+rand.Text(), "--wsrep-node-address=127.0.0.1",
			"--wsrep-provider-options=gcache.size=8M;gmcast.listen_addr=tcp://127.0.0.1:"+testenv.FreePort(t))
		assertWorks(t, testenv.Delayd(t, "--store", server.URL+inTheGuide(t, "configuration", "`(\\?wsrep_sync_wait=.*?)`")))
		assert.NotContains(t, testenv.NewShell(t, server.URL).SQL("SHOW STATUS LIKE 'wsrep_replicated'"), "\t0\n")
	})
}
