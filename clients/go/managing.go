package picnic

import (
	"context"
	"crypto/rand"

	"google.golang.org/protobuf/proto"

	"picnicd/clients/go/picnicv1"
)

// CreateKey generates a key.
func (c *Client) CreateKey(ctx context.Context, request *picnicv1.CreateKeyRequest) (*picnicv1.Key, error) {
	reply, err := call(ctx, c, once, c.keys.CreateKey, request)
	return reply.GetKey(), err
}

// GetKey describes a key.
func (c *Client) GetKey(ctx context.Context, name string) (*picnicv1.Key, error) {
	reply, err := call(ctx, c, repeatable, c.keys.GetKey, &picnicv1.GetKeyRequest{Name: name})
	return reply.GetKey(), err
}

// ListKeys describes the keys that the caller may see and whose names start with prefix, in order.
func (c *Client) ListKeys(ctx context.Context, prefix string) (keys []*picnicv1.Key, err error) {
	for token := ""; ; {
		page, err := call(ctx, c, repeatable, c.keys.ListKeys, &picnicv1.ListKeysRequest{Prefix: prefix, PageToken: token})
		if err != nil {
			return nil, err
		}
		if keys, token = append(keys, page.Keys...), page.NextPageToken; token == "" {
			return keys, nil
		}
	}
}

// RotateKey generates another version, and makes it the primary.
func (c *Client) RotateKey(ctx context.Context, name string) (*picnicv1.Key, error) {
	reply, err := call(ctx, c, once, c.keys.RotateKey, &picnicv1.RotateKeyRequest{Name: name})
	return reply.GetKey(), err
}

// EnableKey undoes DisableKey.
func (c *Client) EnableKey(ctx context.Context, key KeyRef) (*picnicv1.Key, error) {
	reply, err := call(ctx, c, repeatable, c.keys.EnableKey, &picnicv1.EnableKeyRequest{Name: key.Name, KeyVersion: key.Version})
	return reply.GetKey(), err
}

// DisableKey stops a key, or one version, from signing and verifying.
func (c *Client) DisableKey(ctx context.Context, key KeyRef) (*picnicv1.Key, error) {
	reply, err := call(ctx, c, repeatable, c.keys.DisableKey, &picnicv1.DisableKeyRequest{Name: key.Name, KeyVersion: key.Version})
	return reply.GetKey(), err
}

// Issue issues a certificate. A request without an ID gets one, so that a retry gives the same certificate.
func (c *Client) Issue(ctx context.Context, request *picnicv1.IssueCertificateRequest) (*picnicv1.IssueCertificateResponse, error) {
	named := &picnicv1.IssueCertificateRequest{RequestId: rand.Text()}
	proto.Merge(named, request)
	return call(ctx, c, repeatable, c.ca.IssueCertificate, named)
}

// Revoke revokes a certificate, for good. The reason may be empty.
func (c *Client) Revoke(ctx context.Context, ca, serial, reason string) error {
	subject := &picnicv1.RevokeCertificateRequest_Serial{Serial: serial}
	_, err := call(ctx, c, repeatable, c.ca.RevokeCertificate, &picnicv1.RevokeCertificateRequest{Ca: ca, Subject: subject, Reason: reason})
	return err
}

// CRL gives a CRL in DER, with every revocation that has been acknowledged.
func (c *Client) CRL(ctx context.Context, ca string) (der []byte, err error) {
	pieces, err := call(ctx, c, repeatable, whole(c.ca.GetCrl), &picnicv1.GetCrlRequest{Ca: ca})
	for _, piece := range pieces {
		der = append(der, piece.Data...)
	}
	return der, err
}

// Status describes the server, even while it is sealed.
func (c *Client) Status(ctx context.Context) (*picnicv1.GetStatusResponse, error) {
	return call(ctx, c, repeatable, picnicv1.NewAdminServiceClient(c.conns).GetStatus, &picnicv1.GetStatusRequest{})
}
