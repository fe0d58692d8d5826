package dburl

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestPostgresURLsAsPeopleWriteThem(t *testing.T) {
	server, err := url.Parse(testenv.Postgres(t))
	require.NoError(t, err)
	const password = "hunter2#/@ 100%"
	user, location := "u"+server.Path[1:], server.Host+server.Path
	testenv.OpenApplication(t, server.String(), "CREATE USER "+user+" PASSWORD '"+password+"'", "")
	login, name := user+":"+password+"@", "postgres://"+user+"@"+location

	for text, schema := range map[string]string{
		" postgres://" + login + location + "\n":                                      "",
		"postgresql://" + url.UserPassword(user, password).String() + "@" + location:  "",
		"postgresql+psycopg://" + login + location + "?sslmode=disable":               "",
		"postgresql://" + login + location + "?schema=shop&pgbouncer=true":            "shop",
		"postgres://" + login + server.Path + "?host=127.0.0.1&port=" + server.Port(): "",
		"jdbc:postgresql://" + location + "?user=" + user + "&password=" + url.QueryEscape(password) +
			"&currentSchema=shop&reWriteBatchedInserts=true&stringtype=unspecified&ssl=false": "shop",
	} {
		database, err := ParseApplication(text)
		require.NoError(t, err, text)
		db := database.Open(1)
		defer db.Close()
		var searchPath string
		require.NoError(t, db.QueryRow("SHOW search_path").Scan(&searchPath), text)
		if schema == "" {
			assert.Equal(t, name, database.String())
		} else {
			assert.Equal(t, []string{name + "?search_path=" + schema, schema}, []string{database.String(), searchPath})
		}
	}

	for _, text := range []string{"postgres://" + login + location + "?sslmode=require", "jdbc:postgresql://" + login + location + "?ssl=true"} {
		database, err := ParseApplication(text)
		require.NoError(t, err)
		db := database.Open(1)
		defer db.Close()
		err = db.Ping()
		require.ErrorContains(t, err, "TLS", "the server has none")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestMistakesInAPostgresURLNameTheCauseAndHideThePassword(t *testing.T) {
	t.Setenv("PGDATABASE", "")
	for text, want := range map[string]string{
		"postgres://u:hunter2@db":                               "names no database",
		"postgres://u:hunter2/shop":                             "host or port",
		"postgres://u:hunter2@db:port/shop":                     "host:5432",
		"postgres://u:hunter2@db/shop?sslmode=yes":              "sslmode is invalid",
		"postgres://u:hunter2@db/shop?sslMode=require":          "could weaken TLS",
		"postgres://u@db/shop?sslpassword=hunter2&sslcert=nope": "sslkey",
		"postgres://u:p@db/shop?pwd=p@hunter2/y":                "%40",
		"postgres://db/shop?user=u&password=hunter2%":           "malformed",
		"postgre://u:hunter2@db/shop":                           postgresForm,
		"host=db user=u password=hunter2/x dbname=shop":         postgresForm,
	} {
		_, err := ParseApplication(text)
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAPoolFollowsThePostgresServerThatTakesWrites(t *testing.T) {
	t.Parallel()
	servers := []*testenv.Server{testenv.StartPostgres(t), testenv.StartPostgres(t)}
	admin := func(server int, statements ...string) {
		for _, statement := range statements {
			testenv.OpenApplication(t, servers[server].URL, statement, "")
		}
	}
	for server := range servers {
		admin(server, "CREATE USER relay PASSWORD 'secret'")
	}
	database, err := ParseApplication("postgres://relay:secret@" + servers[0].Addr + "," + servers[1].Addr + "/postgres")
	require.NoError(t, err)
	db := database.Open(1)
	defer db.Close()
	for _, primary := range []int{0, 1, 0} {
		admin(1-primary, "ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
		admin(primary, "ALTER SYSTEM SET default_transaction_read_only = off", "SELECT pg_reload_conf()")
		require.Eventually(t, func() bool {
			var port string
			return db.QueryRow("SELECT inet_server_port()").Scan(&port) == nil && strings.HasSuffix(servers[primary].Addr, ":"+port)
		}, time.Minute, 10*time.Millisecond)
	}
}
