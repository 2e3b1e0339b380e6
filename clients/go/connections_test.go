package picnic

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"picnicd/clients/go/picnicv1"
)

// renewingSigner accepts only the certificate that it made last. A batch waits for release.
type renewingSigner struct {
	picnicv1.UnimplementedSignerServiceServer
	path, address string
	ca            []byte
	serial        atomic.Int64
	release       chan struct{}
}

func (s *renewingSigner) Sign(ctx context.Context, _ *picnicv1.SignRequest) (*picnicv1.SignResponse, error) {
	caller, _ := peer.FromContext(ctx)
	if caller.AuthInfo.(credentials.TLSInfo).State.PeerCertificates[0].SerialNumber.Int64() != s.serial.Load() {
		return nil, status.Error(codes.Unauthenticated, "expired")
	}
	return &picnicv1.SignResponse{}, nil
}

func (s *renewingSigner) BatchSign(_ *picnicv1.BatchSignRequest, replies grpc.ServerStreamingServer[picnicv1.BatchSignResponse]) error {
	if _, err := s.Sign(replies.Context(), nil); err != nil {
		return err
	}
	err := replies.Send(&picnicv1.BatchSignResponse{})
	select {
	case <-s.release:
	case <-replies.Context().Done():
	}
	return err
}

func (s *renewingSigner) renew(t *testing.T) {
	certificate, key := selfSigned(t, s.serial.Add(1))
	text := fmt.Appendf(nil, "server = '%s'\nca = '''%s'''\ncertificate = '''%s'''\nkey = '''%s'''\n", s.address, s.ca, certificate, key)
	must(t, os.WriteFile(s.path+".new", text, 0o600))
	must(t, os.Rename(s.path+".new", s.path))
}

func selfSigned(t *testing.T, serial int64) (certificate, key []byte) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	certificate, err = x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

// The client is made from a relative path, in a folder that the program then leaves.
func newRenewingSigner(t *testing.T) (context.Context, *renewingSigner, *Client, picnicv1.SignerServiceClient) {
	certificate, key := selfSigned(t, 1)
	identity, err := tls.X509KeyPair(certificate, key)
	must(t, err)
	server := &renewingSigner{path: filepath.Join(t.TempDir(), "profile.toml"), ca: certificate, release: make(chan struct{})}
	security := credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{identity}, ClientAuth: tls.RequireAnyClientCert})
	server.address = serve(t, server, grpc.Creds(security))
	server.renew(t)
	t.Chdir(filepath.Dir(server.path))
	client, err := FromProfile("profile.toml")
	must(t, err)
	t.Chdir(t.TempDir())
	t.Cleanup(func() { client.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx, server, client, picnicv1.NewSignerServiceClient(client.Conn())
}

func TestAStreamOutlastsRenewalsAndThenItsConnectionCloses(t *testing.T) {
	ctx, server, client, stub := newRenewingSigner(t)
	stream, err := stub.BatchSign(ctx, &picnicv1.BatchSignRequest{})
	must(t, err)
	_, err = stream.Recv()
	must(t, err)
	var replaced []*grpc.ClientConn
	for range 20 {
		replaced = append(replaced, client.conns.current.conn)
		server.renew(t)
		_, err = stub.Sign(ctx, &picnicv1.SignRequest{})
		must(t, err)
	}
	close(server.release)
	if _, err = stream.Recv(); err != io.EOF {
		t.Fatalf("the stream ended with %v", err)
	}
	for index, conn := range replaced {
		for state := conn.GetState(); state != connectivity.Shutdown; state = conn.GetState() {
			if !conn.WaitForStateChange(ctx, state) {
				t.Fatalf("connection %d stays open", index)
			}
		}
	}
}

func TestTheCallAfterARefusedStreamHasTheNewCredential(t *testing.T) {
	ctx, server, _, stub := newRenewingSigner(t)
	close(server.release)
	server.renew(t)
	batch := whole(stub.BatchSign)
	if _, err := batch(ctx, &picnicv1.BatchSignRequest{}); status.Code(err) != codes.Unauthenticated {
		// On a slow machine, a look is due anyway.
		must(t, err)
	}
	_, err := batch(ctx, &picnicv1.BatchSignRequest{})
	must(t, err)
}

func TestARenewalDoesNotOpenAClosedClient(t *testing.T) {
	ctx, server, client, _ := newRenewingSigner(t)
	must(t, client.Close())
	server.renew(t)
	client.conns.file.look()
	if _, err := client.Sign(ctx, Key("k"), nil); err == nil {
		t.Fatal("it signed")
	}
}
