package mqtt

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"golang.org/x/sync/semaphore"

	"github.com/kernflow/kernflow/internal/connector/remote"
)

const (
	// maxUnreadBytes bounds the payloads that have been read from the socket and not yet taken.
	maxUnreadBytes = 64 << 20
	pingInterval   = 4 * time.Second
	// partingTimeout bounds the wait for the server to hang up after a DISCONNECT.
	partingTimeout = 3 * time.Second
)

var errSilent = errors.New("the server does not answer")

// dismissal is a server's reason for ending a connection.
type dismissal struct{ *packets.Disconnect }

func (d dismissal) Error() string { return "the server hung up: " + brief(d.Reason(), d.ReasonCode) }

// connection reads ahead and stays alive, however long its user takes over a packet.
type connection struct {
	socket  net.Conn
	version version
	welcome *packets.Connack
	in      *bufio.Reader

	writing sync.Mutex
	out     *bufio.Writer

	unread chan packets.Packet
	room   *semaphore.Weighted
	// ended is closed once err says why nothing more will be read.
	ended chan struct{}
	err   error
	stop  context.CancelFunc
}

// greet sends a CONNECT and reads the answer. It closes the socket if it fails.
func greet(ctx context.Context, socket net.Conn, v version, hello *packets.Connect) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	c := &connection{socket: socket, version: v, in: bufio.NewReaderSize(socket, 64<<10), out: bufio.NewWriter(socket)}
	c.send(hello)
	answer, err := v.read(c.in)
	if c.welcome, _ = answer.(*packets.Connack); c.welcome != nil {
		return c, nil
	}
	_ = socket.Close()
	if ctx.Err() != nil {
		return nil, errSilent
	}
	return nil, errors.Join(errors.New("no MQTT server answered"), err)
}

func (c *connection) start() {
	ctx, stop := context.WithCancel(context.Background())
	c.unread, c.room, c.ended, c.stop = make(chan packets.Packet, 2*receiveMaximum), semaphore.NewWeighted(maxUnreadBytes), make(chan struct{}), stop
	go c.ping(ctx)
	go func() {
		c.err = c.readAll(ctx)
		_ = c.socket.Close()
		close(c.ended)
		close(c.unread)
	}()
}

func (c *connection) ping(ctx context.Context) {
	interval := pingInterval
	if seconds := c.welcome.Properties.ServerKeepAlive; seconds != nil && *seconds > 0 {
		interval = min(interval, time.Duration(*seconds)*time.Second/2)
	}
	for tick := time.Tick(interval); ; c.send(&packets.Pingreq{}) {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

// readAll queues the packets until the connection ends. Once ctx has ended it may drop them.
func (c *connection) readAll(ctx context.Context) error {
	for {
		_ = c.socket.SetReadDeadline(time.Now().Add(remote.Timeout))
		p, err := c.version.read(c.in)
		if err != nil {
			return err
		}
		switch p := p.(type) {
		case *packets.Pingresp:
			continue
		case *packets.Disconnect:
			return dismissal{p}
		}
		if c.room.Acquire(ctx, weight(p)) == nil {
			select {
			case c.unread <- p:
			case <-ctx.Done():
			}
		}
	}
}

func weight(p packets.Packet) int64 {
	if m, ok := p.(*packets.Publish); ok {
		return int64(min(len(m.Payload), maxUnreadBytes))
	}
	return 0
}

// next returns the next packet, or errSilent at the deadline. What was read comes before the connection's error.
func (c *connection) next(ctx context.Context, deadline <-chan time.Time) (packets.Packet, error) {
	select {
	case p, open := <-c.unread:
		if !open {
			return nil, c.err
		}
		c.room.Release(weight(p))
		return p, nil
	case <-deadline:
		return nil, errSilent
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *connection) isOpen() bool {
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
}

// queue writes a packet that may wait for the next send.
func (c *connection) queue(p packets.Packet) { c.write(false, p) }

// send writes packets at once, after any that were queued.
func (c *connection) send(all ...packets.Packet) { c.write(true, all...) }

// write leaves a failure for next to report, and gives the reader a moment to get the server's reason.
func (c *connection) write(flush bool, all ...packets.Packet) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(remote.Timeout))
	var err error
	for _, p := range all {
		err = errors.Join(err, c.version.write(c.out, p))
	}
	if flush && err == nil {
		err = c.out.Flush()
	}
	if err != nil {
		time.AfterFunc(partingTimeout, func() { _ = c.socket.Close() })
	}
}

// close waits for the server to hang up, which shows that it has read all acknowledgements.
func (c *connection) close() {
	c.stop()
	defer time.AfterFunc(partingTimeout, func() { _ = c.socket.Close() }).Stop()
	c.send(&packets.Disconnect{Properties: &packets.Properties{}})
	<-c.ended
}
