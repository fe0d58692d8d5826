package dburl

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestURLsAsPeoplePasteThem(t *testing.T) {
	for text, want := range map[string][4]string{
		"mysql://u:p@db:3307/shop":                                               {"u", "p", "db:3307", "shop"},
		"mysql://u:p@db/shop":                                                    {"u", "p", "db:3306", "shop"},
		"mysql://u@[::1]/shop/":                                                  {"u", "", "[::1]:3306", "shop"},
		"mysql://u:p%40s%2Fs%23@db/shop":                                         {"u", "p@s/s#", "db:3306", "shop"},
		"mysql://u:p@s/s#?:100%@db/shop":                                         {"u", "p@s/s#?:100%", "db:3306", "shop"},
		"mysql://u:a+b@tcp(db:3307)/shop":                                        {"u", "a+b", "db:3307", "shop"},
		"mariadb://u:p@a,b:3307/shop":                                            {"u", "p", "a:3306,b:3307", "shop"},
		"mysql+pymysql://u:p@db/shop?charset=utf8":                               {"u", "p", "db:3306", "shop"},
		"jdbc:mysql://db/shop?user=u&password=p&useSSL=false&serverTimezone=UTC": {"u", "p", "db:3306", "shop"},
		"jdbc:mysql://db/shop?user=u&password=p@ss":                              {"u", "p@ss", "db:3306", "shop"},
		"mysql://h/db?user=a&password=p@x/y":                                     {"a", "p@x/y", "h:3306", "db"},
		"mysql://a@h/db?timeout=1s&password=p@x/y?z":                             {"a", "p@x/y?z", "h:3306", "db"},
		"jdbc:mysql://h/db?user=a@azure&password=p":                              {"a@azure", "p", "h:3306", "db"},
		"mysql://u:p?a=b@db/shop":                                                {"u", "p?a=b", "db:3306", "shop"},
		"u:p@ss://@tcp(db:3307)/shop?parseTime=true":                             {"u", "p@ss://", "db:3307", "shop"},
		"u:p@unix(/run/mysqld.sock)/shop":                                        {"u", "p", "/run/mysqld.sock", "shop"},
	} {
		config, err := mysqlConfig(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, [4]string{config.User, config.Passwd, config.Addr, config.DBName}, text)
		assert.Empty(t, config.Params, text)
	}
}

func TestMistakesNameTheCauseAndHideThePassword(t *testing.T) {
	for text, want := range map[string]string{
		"":                                            "names no database",
		"delayd.db":                                   "sqlite:delayd.db",
		"u:hunter2@db:3306/shop":                      "not a database URL",
		"postgres://u:hunter2@db/shop":                "not delayd's store",
		"oracle://u:hunter2@db/shop":                  `"oracle" is not supported`,
		"mysql://u:hunter2@db":                        "names no database",
		"mysql://u:hunter2/shop":                      "host or port",
		"mysql://u:hunter2@db/shop?ssl-mode=yes":      "VERIFY_IDENTITY",
		"mysql://u:hunter2@db/shop?ssl-ca=/nope":      "ssl-ca",
		"mysql://u:hunter2@db/shop?timeout=never":     "option",
		"mysql://u:p@db/shop?pwd=p@hunter2/y":         "%40",
		"mysql://db/shop;user=u;password=p@hunter2/y": "options start with ?",
		"mysql://db/shop&user=u&password=p@hunter2/y": "options start with ?",
		"mysql://db?user=u&password=p@hunter2/y":      "names no database",
		"sqlite:":                                     "needs a file",
	} {
		_, err := Parse(text)
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func queryOne(t *testing.T, text, query string) (value string, err error) {
	err = openPool(t, text).QueryRowContext(t.Context(), query).Scan(&value)
	return value, err
}

func TestSQLitePathIsOnlyAPath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a b?#%41.db")
	mode, err := queryOne(t, "sqlite:"+path, "PRAGMA synchronous")
	require.NoError(t, err)
	assert.Equal(t, "2", mode, "FULL")
	assert.FileExists(t, path)
}

func TestAgainstMySQL(t *testing.T) {
	primary := testenv.MySQL(t)
	replica := testenv.StartMySQL(t, "--read-only", "--autocommit=0")
	u, err := url.Parse(primary)
	require.NoError(t, err)

	t.Run("TLS", func(t *testing.T) {
		const cipher = "SELECT VARIABLE_VALUE FROM performance_schema.session_status WHERE VARIABLE_NAME = 'Ssl_cipher'"
		for option, encrypted := range map[string]bool{"": false, "?ssl-mode=REQUIRED": true, "?tls=skip-verify": true, "?sslmode=prefer": true} {
			name, err := queryOne(t, primary+option, cipher)
			require.NoError(t, err, option)
			assert.Equal(t, encrypted, name != "", option)
		}
		for option, encrypted := range map[string]bool{"": true, "?sslMode=trust": true, "?useSSL=false": false, "?sslMode=disable": false, "?tls=false": false} {
			name, err := queryOne(t, "jdbc:"+primary+option, cipher)
			require.NoError(t, err, option)
			assert.Equal(t, encrypted, name != "", "JDBC, %s", option)
		}
		for _, option := range []string{"?ssl-mode=VERIFY_CA", "?ssl-mode=VERIFY_IDENTITY", "?tls=true"} {
			_, err := queryOne(t, primary+option, cipher)
			assert.ErrorContains(t, err, "x509", "the server signed its own certificate")
		}
	})
	t.Run("a read-only server is refused", func(t *testing.T) {
		_, err := queryOne(t, replica.URL, "SELECT 1")
		assert.ErrorContains(t, err, "read-only")
	})
	t.Run("the writable server is found among several", func(t *testing.T) {
		port, err := queryOne(t, strings.Replace(primary, u.Host, replica.Addr+","+u.Host, 1), "SELECT @@port")
		require.NoError(t, err)
		assert.Equal(t, u.Port(), port)
	})
	t.Run("unsafe session settings are overridden", func(t *testing.T) {
		got, err := queryOne(t, primary+"?autocommit=0", "SELECT CONCAT(@@autocommit, ' ', @@transaction_isolation)")
		require.NoError(t, err)
		assert.Equal(t, "1 READ-COMMITTED", got)
	})
}
