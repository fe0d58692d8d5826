// Package proxy is a TCP proxy on loopback that breaks its connections on
// request. It knows just enough of MySQL's and PostgreSQL's protocols to lose the reply to a commit.
package proxy

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Mode is what a proxy does to its traffic.
type Mode int

// The modes.
const (
	Pass Mode = iota
	// Cut closes every connection, old or new.
	Cut
	// Stall holds all bytes back, and delivers them when the mode changes.
	Stall
	// LoseCommits lets a commit through, and closes the connection in place of the reply.
	LoseCommits
)

// Proxy forwards to one address.
type Proxy struct {
	Addr string

	listener net.Listener
	delay    atomic.Int64
	mu       sync.Mutex
	changed  *sync.Cond
	target   string
	mode     Mode
	hits     int
	clients  map[net.Conn]bool
}

// Start listens on a free port.
func Start(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{Addr: listener.Addr().String(), listener: listener, target: target, clients: map[net.Conn]bool{}}
	p.changed = sync.NewCond(&p.mu)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p, nil
}

// Set changes the mode, and returns how often the old one struck: connections
// cut, reads held back or replies lost.
func (p *Proxy) Set(mode Mode) (hits int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	hits, p.hits, p.mode = p.hits, 0, mode
	if mode == Cut {
		for client := range p.clients {
			client.Close()
			p.hits++
		}
	}
	p.changed.Broadcast()
	return hits
}

// SetDelay holds what clients send for a time, as a longer way to the target would.
func (p *Proxy) SetDelay(d time.Duration) { p.delay.Store(int64(d)) }

// Redirect closes every connection, and forwards new ones to another address.
func (p *Proxy) Redirect(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
	for client := range p.clients {
		client.Close()
	}
}

// Close ends the proxy and its connections.
func (p *Proxy) Close() {
	p.listener.Close()
	p.Set(Cut)
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	p.clients[client] = true
	refuse, target := p.mode == Cut, p.target
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.clients, client)
	}()
	if refuse {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var committing atomic.Bool
	go p.pump(client, server, func(data []byte) bool {
		time.Sleep(time.Duration(p.delay.Load()))
		if isCommit(data) {
			committing.Store(true)
		}
		return false
	})
	p.pump(server, client, func([]byte) bool { return committing.Swap(false) })
}

// pump copies one way. answersCommit sees each read before it is passed on.
func (p *Proxy) pump(from, to net.Conn, answersCommit func([]byte) bool) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if !p.admit(err == nil && answersCommit(buffer[:n])) || err != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (p *Proxy) admit(answersCommit bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	lose := p.mode == LoseCommits && answersCommit
	if lose || p.mode == Stall {
		p.hits++
	}
	for p.mode == Stall {
		p.changed.Wait()
	}
	return !lose
}

// isCommit recognises the first packet of a COM_QUERY that commits: COMMIT
// itself, or a write of delayd's, each of which is its own transaction. On PostgreSQL it recognises pgx's commit.
func isCommit(packet []byte) bool {
	if string(packet) == "Q\x00\x00\x00\x0bcommit\x00" {
		return true
	}
	if len(packet) < 5 || packet[3] != 0 || packet[4] != 3 {
		return false
	}
	if bytes.Contains(packet, []byte("VALUES (0, ")) {
		return false // a node's probe of its store, whose loss would show nothing
	}
	for _, start := range []string{"COMMIT", "UPDATE delayd_", "INSERT INTO delayd_tasks", "DELETE FROM delayd_"} {
		if bytes.HasPrefix(packet[5:], []byte(start)) {
			return true
		}
	}
	return false
}
