package picnic

import (
	"context"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// connections has a connection for each credential, which lasts until its last call has ended. It
// sends each call on the newest.
type connections struct {
	file *profileFile // nil for a development server
	dial func(*profile) (*grpc.ClientConn, error)

	mutex   sync.Mutex
	current *link
	// The calls in progress on each open link.
	calls    map[*link]int
	isClosed bool
}

type link struct {
	conn    *grpc.ClientConn
	profile *profile
}

// An attempt is a call option that learns how the call was sent.
type attempt struct {
	grpc.EmptyCallOption
	profile *profile
	// gRPC fills this in once the request is on a connection.
	server peer.Peer
}

func (a *attempt) options() []grpc.CallOption {
	return []grpc.CallOption{a, grpc.Peer(&a.server)}
}

func (a *attempt) wasSent() bool {
	return a.server.Addr != nil
}

func newConnections(file *profileFile, dial func(*profile) (*grpc.ClientConn, error)) (*connections, error) {
	c := &connections{file: file, dial: dial, calls: map[*link]int{}}
	profile := c.profile()
	conn, err := dial(profile)
	c.current = &link{conn, profile}
	c.calls[c.current] = 0
	return c, err
}

func (c *connections) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	link := c.take(options)
	defer c.giveBack(link)
	return link.conn.Invoke(ctx, method, request, reply, options...)
}

func (c *connections) NewStream(ctx context.Context, kind *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	link := c.take(options)
	// Not every release of gRPC reports the end of a stream that could not start.
	giveBack := sync.OnceFunc(func() { c.giveBack(link) })
	options = append([]grpc.CallOption{grpc.OnFinish(func(error) { giveBack() })}, options...)
	stream, err := link.conn.NewStream(ctx, kind, method, options...)
	if err != nil {
		giveBack()
	}
	return stream, err
}

// isRenewedAfter reports whether the server did nothing for an attempt, perhaps because of its
// credential, and the file now has another.
func (c *connections) isRenewedAfter(failed *attempt, err error) bool {
	// gRPC can lose the alert that refuses a certificate, so any failure to connect may be one.
	code := status.Code(err)
	mayBeRefusal := code == codes.Unauthenticated || code == codes.Unavailable && !failed.wasSent()
	if c.file == nil || !mayBeRefusal {
		return false
	}
	c.file.look()
	return c.profile() != failed.profile
}

func (c *connections) close() error {
	c.mutex.Lock()
	open, current := c.calls, c.current
	c.calls, c.isClosed = nil, true
	c.mutex.Unlock()
	for link := range open {
		if link != current {
			link.conn.Close()
		}
	}
	return current.conn.Close()
}

func (c *connections) profile() *profile {
	if c.file == nil {
		return nil
	}
	return c.file.profile.Load()
}

func (c *connections) take(options []grpc.CallOption) *link {
	if c.file != nil {
		c.file.lookIfDue()
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.isClosed {
		c.catchUp()
		c.calls[c.current]++
	}
	for _, option := range options {
		if attempt, ok := option.(*attempt); ok {
			attempt.profile = c.current.profile
		}
	}
	return c.current
}

func (c *connections) giveBack(link *link) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.isClosed {
		c.calls[link]--
		c.closeIfUnused(link)
	}
}

// The server knows a caller by the certificate that opened the connection.
func (c *connections) catchUp() {
	old, profile := c.current, c.profile()
	if profile == old.profile {
		return
	}
	// Only the address can make this fail, and the first connection has shown that it is good.
	if conn, err := c.dial(profile); err == nil {
		c.current = &link{conn, profile}
		c.closeIfUnused(old)
	}
}

func (c *connections) closeIfUnused(link *link) {
	if link != c.current && c.calls[link] == 0 {
		delete(c.calls, link)
		// Closing can wait for the network, and gRPC's OnFinish must not block.
		go link.conn.Close()
	}
}
