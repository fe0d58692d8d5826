package dburl

import (
	"crypto/tls"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestAURLFromSpring(t *testing.T) {
	u, err := url.Parse(testenv.MySQL(t))
	require.NoError(t, err)
	password, _ := u.User.Password()
	jdbc := fmt.Sprintf("jdbc:mysql://%s%s?user=%s&password=%s&", u.Host, u.Path, u.User.Username(), password)

	const spring = "useUnicode=true&characterEncoding=UTF-8&autoReconnect=true&failOverReadOnly=false&rewriteBatchedStatements=true" +
		"&zeroDateTimeBehavior=convertToNull&connectTimeout=3000&socketTimeout=60000&serverTimezone=GMT%2B8&allowMultiQueries=true" +
		"&cachePrepStmts=true&useServerPrepStmts=true&nullCatalogMeansCurrent=true&tinyInt1isBit=false&paranoid=false&useCompression=true" +
		"&useSSL=true&verifyServerCertificate=false&enabledTLSProtocols=TLSv1.2&sessionVariables=wait_timeout=77,sql_mode='ANSI_QUOTES,STRICT_ALL_TABLES'"
	got, err := queryOne(t, jdbc+spring, "SELECT CONCAT(@@wait_timeout, ' ', @@sql_mode)")
	require.NoError(t, err)
	assert.Equal(t, "77 ANSI_QUOTES,STRICT_ALL_TABLES", got)
	config, err := mysqlConfig(jdbc + spring)
	require.NoError(t, err)
	assert.Equal(t, []time.Duration{3 * time.Second, time.Minute}, []time.Duration{config.Timeout, config.ReadTimeout})

	got, err = queryOne(t, u.String()+"?serverVersion=8.0.32&amp;charset=utf8mb4&amp;wait_timeout=78", "SELECT @@wait_timeout")
	require.NoError(t, err)
	assert.Equal(t, "78", got, "Doctrine's, out of an XML file")

	for _, options := range []string{"useSSL=true&verifyServerCertificate=true", "verifyServerCertificate=true", "useSsl=true", "useSSL=false&sslMode=VERIFY_CA"} {
		_, err := queryOne(t, jdbc+options, "SELECT 1")
		assert.ErrorContains(t, err, "x509", options)
	}
}

func TestTheTLSOptionsOfJDBC(t *testing.T) {
	const jdbc = "jdbc:mysql:replication://a,b/shop?"
	for options, encrypted := range map[string]bool{
		"requireSSL=true": true, "useSsl=true&trustServerCertificate=true": true,
		"useSSL=false&verifyServerCertificate=true": false, "verifyServerCertificate=false": true,
	} {
		config, err := mysqlConfig(jdbc + options)
		require.NoError(t, err, options)
		assert.Equal(t, encrypted, config.TLS != nil, options)
	}
	config, err := mysqlConfig(jdbc + "sslMode=REQUIRED&tlsVersions=TLSv1.3")
	require.NoError(t, err)
	assert.EqualValues(t, tls.VersionTLS13, config.TLS.MinVersion)

	for _, name := range []string{"useSLL", "usessl", "sslMod", "slMode", "requireSLL", "tsl", "verifyServerCertficate", "ssl-mod", "trustCertificateKeyStorePassword"} {
		_, err := Parse(jdbc + name + "=hunter2")
		require.ErrorContains(t, err, `"`+name+`" is unknown`)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	for options, want := range map[string]string{"useSSL=ture": "true or false", "connectTimeout=3s": "milliseconds"} {
		_, err := Parse(jdbc + options)
		assert.ErrorContains(t, err, want)
	}
}

func TestAJDBCURLReachesAServerThatRequiresTLS(t *testing.T) {
	t.Parallel()
	server := testenv.StartMySQL(t)
	testenv.OpenApplication(t, server.URL, "SET GLOBAL require_secure_transport = ON", "")
	for _, options := range []string{"", "?sslMode=trust"} {
		_, err := queryOne(t, "jdbc:"+server.URL+options, "SELECT 1")
		assert.NoError(t, err, options)
	}
	_, err := queryOne(t, "jdbc:"+server.URL+"?useSSL=false", "SELECT 1")
	assert.ErrorContains(t, err, "insecure transport")
}
