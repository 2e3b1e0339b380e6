// Package picnic is a client for the picnicd signing service.
//
// Every error is an [*Error], and errors.Is tells its kind, such as [ErrNotFound]. A call whose
// context has no deadline gets one.
package picnic

import (
	"crypto/tls"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"picnicd/clients/go/picnicv1"
)

// A chain of the largest certificates passes the usual 4 MiB.
const maxReplyBytes = 64 << 20

// Client is a connection to one server, which goroutines may share. It connects on the first call.
type Client struct {
	conns   *connections
	signer  picnicv1.SignerServiceClient
	keys    picnicv1.KeyServiceClient
	ca      picnicv1.CaServiceClient
	address string
	settings
	// Until then, a server that cannot be reached is more likely a wrong address than a restart.
	hasBeenAnswered atomic.Bool
}

type settings struct {
	server              string
	timeout, retryLimit time.Duration
}

// An Option changes a setting of a new client.
type Option func(*settings)

// WithServer overrides the address in a profile.
func WithServer(server string) Option {
	return func(s *settings) { s.server = server }
}

// WithTimeout sets the deadline of a call whose context has none. It is 60 seconds by default.
func WithTimeout(timeout time.Duration) Option {
	return func(s *settings) { s.timeout = timeout }
}

// WithRetryLimit sets how long a call is sent again where that is safe, within its deadline. It is
// 30 seconds by default, and zero turns retries off.
func WithRetryLimit(limit time.Duration) Option {
	return func(s *settings) { s.retryLimit = limit }
}

// New makes a client for a "picnicd dev" server, at http://HOST:PORT.
func New(server string, options ...Option) (*Client, error) {
	return open(server, nil, options)
}

// FromProfile makes a client for the server of a profile, over mutual TLS. When the file is
// replaced, the client takes up its certificate, key and CA.
func FromProfile(path string, options ...Option) (*Client, error) {
	if strings.Contains(path, "-----BEGIN") {
		return nil, failure(ErrInvalidInput, "a profile's contents were given as its path; put them in a file")
	}
	file, err := followProfile(path)
	if err != nil {
		return nil, failure(ErrInvalidInput, "cannot use the profile %s: %v", path, err)
	}
	return open(file.profile.Load().server, file, options)
}

// Close ends the connection and the calls in progress.
func (c *Client) Close() error {
	return c.conns.close()
}

// Conn is for the rest of the API, through the clients of [picnicv1]. Those add no deadline, and
// return gRPC's own errors. They follow a replaced profile, and the only call that they send again
// is a unary one whose credential was refused and has been replaced.
func (c *Client) Conn() grpc.ClientConnInterface {
	return rawConn{c.conns}
}

func open(server string, file *profileFile, options []Option) (*Client, error) {
	c := &Client{settings: settings{server, time.Minute, 30 * time.Second}}
	for _, option := range options {
		option(&c.settings)
	}
	scheme := "http"
	if file != nil {
		scheme = "https"
	}
	var err error
	if c.address, err = address(c.server, scheme); err != nil {
		return nil, err
	}
	if c.conns, err = newConnections(file, c.dial); err != nil {
		return nil, failure(ErrInvalidInput, "cannot use the server address: %v", err)
	}
	c.signer = picnicv1.NewSignerServiceClient(c.conns)
	c.keys = picnicv1.NewKeyServiceClient(c.conns)
	c.ca = picnicv1.NewCaServiceClient(c.conns)
	return c, nil
}

func (c *Client) dial(profile *profile) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if profile != nil {
		security = credentials.NewTLS(&tls.Config{
			MinVersion: tls.VersionTLS13,
			RootCAs:    profile.authorities,
			// Sent even if the server names another CA, so that it says what is wrong.
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &profile.identity, nil },
		})
	}
	// By default, a restarted server is found only after up to two minutes.
	pauses := backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second}
	return grpc.NewClient("dns:///"+c.address,
		grpc.WithTransportCredentials(security),
		grpc.WithDisableServiceConfig(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: pauses, MinConnectTimeout: 5 * time.Second}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second, Timeout: 30 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)))
}

func address(server, scheme string) (string, error) {
	if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
		server = scheme + "://" + server
	}
	parsed, err := url.Parse(server)
	switch {
	case err == nil && parsed.Scheme == "https" && scheme == "http":
		return "", failure(ErrInvalidInput, "an https:// server needs a client certificate; use FromProfile")
	case err != nil || parsed.Scheme != scheme || parsed.Hostname() == "":
		return "", failure(ErrInvalidInput, "the server address is not valid; write it as %s://127.0.0.1:50051", scheme)
	case parsed.Port() == "":
		return net.JoinHostPort(parsed.Hostname(), map[string]string{"http": "80", "https": "443"}[scheme]), nil
	}
	return parsed.Host, nil
}
