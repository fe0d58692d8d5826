package throwaway

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

const (
	// Keyspace holds the small tables of a Vitess from this package, and TaskKeyspace the tasks.
	Keyspace     = "delayd"
	TaskKeyspace = Keyspace + "_tasks"
	vitessCell   = "test"
	loopback     = "127.0.0.1"
)

// Vitess is a vtgate, a vttablet for each shard, and their etcd.
type Vitess struct {
	URL  string // of the vtgate, with Keyspace as its database
	Addr string

	bin      string
	shards   int
	etcd     *Server
	programs []*Server
}

// StartVitess puts Vitess in front of empty MySQL databases. The first is Keyspace, and
// the rest are equal shards of TaskKeyspace. The programs are those that `make vitess` puts in .tools.
func StartVitess(databases ...string) (_ *Vitess, err error) {
	tools, err := toolsDir()
	if err != nil {
		return nil, err
	}
	v := &Vitess{bin: filepath.Join(tools, "vitess", "bin"), shards: len(databases) - 1}
	defer func() {
		if err != nil {
			v.Close()
		}
	}()
	if err := v.startEtcd(filepath.Join(tools, "etcd", "bin", "etcd")); err != nil {
		return nil, err
	}
	v.programs = make([]*Server, len(databases))
	var tablets errgroup.Group
	for i, database := range databases {
		tablets.Go(func() error { return v.startTablet(i, database) })
	}
	if err := tablets.Wait(); err != nil {
		return nil, err
	}
	root, err := Root()
	if err != nil {
		return nil, err
	}
	vschema, err := os.ReadFile(filepath.Join(root, "internal", "store", "sqldb", "vschema.json"))
	if err == nil {
		err = v.Control("ApplyVSchema", "--vschema", string(vschema), TaskKeyspace)
	}
	if err != nil {
		return nil, err
	}
	return v, v.startGate()
}

func (v *Vitess) startEtcd(program string) (err error) {
	peer, err := freePorts(1)
	if err != nil {
		return err
	}
	v.etcd, err = StartProgram("etcd", func(dir, addr string) *exec.Cmd {
		return exec.Command(program, "--data-dir", filepath.Join(dir, "data"), "--listen-client-urls", "http://"+addr,
			"--advertise-client-urls", "http://"+addr, "--listen-peer-urls", "http://"+loopback+":"+peer[0])
	}, logShows("ready to serve client requests"))
	if err != nil {
		return fmt.Errorf("run `make vitess` first: %w", err)
	}
	return v.Control("AddCellInfo", "--root", "/vitess/"+vitessCell, "--server-address", v.etcd.Addr, vitessCell)
}

func logShows(text string) func(*Server) error {
	return func(s *Server) error {
		if !strings.Contains(s.Logs(), text) {
			return fmt.Errorf("its log does not say %q", text)
		}
		return nil
	}
}

// shardName is that of one of count equal shards.
func shardName(i, count int) string {
	bound := func(i int) string { return strings.TrimPrefix(fmt.Sprintf("%02x", i*256/count%256), "00") }
	return bound(i) + "-" + bound(i+1)
}

func (v *Vitess) startTablet(i int, database string) (err error) {
	keyspace, shard, alias := Keyspace, "-", fmt.Sprint(vitessCell, "-", 100+i)
	if i > 0 {
		keyspace, shard = TaskKeyspace, shardName(i-1, v.shards)
	}
	u, err := url.Parse(database)
	if err != nil {
		return err
	}
	args := []string{"--tablet-path", alias, "--tablet-hostname", loopback, "--init-keyspace", keyspace, "--init-shard", shard, "--init-tablet-type", "replica",
		"--service-map", "grpc-queryservice,grpc-tabletmanager", "--health-check-interval", "1s", "--queryserver-enable-online-ddl=false",
		"--unmanaged", "--db-host", u.Hostname(), "--db-port", u.Port(), "--init-db-name-override", u.Path[1:]}
	password, _ := u.User.Password()
	for _, role := range []string{"app", "appdebug", "allprivs", "dba", "filtered", "repl"} {
		args = append(args, "--db-"+role+"-user", u.User.Username(), "--db-"+role+"-password", password)
	}
	v.programs[i], err = v.serve("vttablet", "--grpc-port", args, func(*Server) error { return v.Control("TabletExternallyReparented", alias) })
	return err
}

func (v *Vitess) startGate() error {
	args := []string{"--cell", vitessCell, "--cells-to-watch", vitessCell, "--tablet-types-to-wait", "PRIMARY",
		"--mysql-server-bind-address", loopback, "--mysql-auth-server-impl", "none"}
	gate, err := v.serve("vtgate", "--mysql-server-port", args, func(s *Server) error {
		v.Addr, v.URL = s.Addr, "mysql://delayd@"+s.Addr+"/"+Keyspace
		return v.Serving()
	})
	v.programs = append(v.programs, gate)
	return err
}

// Serving fails unless the vtgate reaches every shard.
func (v *Vitess) Serving() error {
	err := execSQL(v.URL, "SHOW TABLES")
	for i := range v.shards {
		err = errors.Join(err, execSQL(v.URL+"_tasks:"+shardName(i, v.shards), "SHOW TABLES"))
	}
	return err
}

// serve starts a program, and gives it its Server's port with portFlag.
func (v *Vitess) serve(program, portFlag string, args []string, ready func(*Server) error) (*Server, error) {
	web, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	return StartProgram(program, func(_, addr string) *exec.Cmd {
		return v.command(program, slices.Concat(args, []string{portFlag, strings.TrimPrefix(addr, loopback+":"),
			"--port", web[0], "--bind-address", loopback, "--grpc-bind-address", loopback}))
	}, ready)
}

func (v *Vitess) command(program string, args []string) *exec.Cmd {
	line := slices.Concat([]string{filepath.Join(v.bin, program),
		"--topo-implementation", "etcd2", "--topo-global-server-address", v.etcd.Addr, "--topo-global-root", "/vitess/global"}, args)
	if os.Geteuid() == 0 { // Vitess does not run as root
		line = append([]string{"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"}, line...)
	}
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Env = append(os.Environ(), "GOGC=800", "GOMAXPROCS=1") // four programs share a small machine, and their runtimes must not take it over
	return cmd
}

// Control runs a command of vtctldclient. One that races with a tablet's start can hang, by default for an hour.
func (v *Vitess) Control(args ...string) error {
	return runToEnd(v.command("vtctldclient", append([]string{"--server", "internal", "--action-timeout", "15s"}, args...)))
}

// Logs returns the output of the tablets and the vtgate.
func (v *Vitess) Logs() (all string) {
	for _, program := range v.programs {
		all += program.Logs()
	}
	return all
}

// Close ends Vitess, and leaves the databases.
func (v *Vitess) Close() {
	for _, program := range append(v.programs, v.etcd) {
		if program != nil {
			program.Close()
		}
	}
}
