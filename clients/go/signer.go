package picnic

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rsa"
	_ "crypto/sha256" // For crypto.Hash.New.
	_ "crypto/sha512"
	"crypto/x509"
	"io"
	"strings"
)

var hashes = map[string]crypto.Hash{
	"sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512,
	"ecdsa-p256": crypto.SHA256, "ecdsa-p384": crypto.SHA384,
}

// Signer is a [crypto.Signer] and a [crypto.MessageSigner] over one version of a key on the server.
// Those interfaces have no context, so each signature has the client's timeout.
type Signer struct {
	client *Client
	key    KeyRef
	public crypto.PublicKey
	// Of the key's prehash, or that ECDSA or RSA applies on the server; otherwise zero.
	hash      crypto.Hash
	algorithm string
}

var _ crypto.MessageSigner = (*Signer)(nil)

// PublicKey stands for a key of an algorithm other than ECDSA, Ed25519 and RSA.
type PublicKey struct {
	Algorithm string
	// DER is its SubjectPublicKeyInfo.
	DER []byte
}

// Equal reports whether other is the same key.
func (k *PublicKey) Equal(other crypto.PublicKey) bool {
	theirs, ok := other.(*PublicKey)
	return ok && bytes.Equal(k.DER, theirs.DER)
}

// Signer keeps the version that the key has now, even after a rotation.
func (c *Client) Signer(ctx context.Context, key KeyRef) (*Signer, error) {
	reply, err := c.GetPublicKey(ctx, key)
	if err != nil {
		return nil, err
	}
	s := &Signer{c, KeyRef{key.Name, reply.KeyVersion, reply.Prehash != ""}, &PublicKey{reply.Algorithm, reply.Der}, hashes[reply.Algorithm], reply.Algorithm}
	isRSA := strings.HasPrefix(reply.Algorithm, "rsa-")
	if isRSA {
		s.hash = crypto.SHA256
	}
	if s.key.Prehashed {
		if s.hash = hashes[reply.Prehash]; s.hash == 0 {
			return nil, failure(ErrInvalidInput, "key %q has the prehash %s; upgrade this client", key.Name, reply.Prehash)
		}
	}
	// Ed25519 over a digest is neither of the two forms that Go's type stands for.
	if isRSA || strings.HasPrefix(reply.Algorithm, "ecdsa-") || reply.Algorithm == "ed25519" && !s.key.Prehashed {
		if s.public, err = x509.ParsePKIXPublicKey(reply.Der); err != nil {
			return nil, malformedReply()
		}
	}
	return s, nil
}

// Public gives an *ecdsa.PublicKey, an ed25519.PublicKey, an *rsa.PublicKey or a [*PublicKey].
func (s *Signer) Public() crypto.PublicKey {
	return s.public
}

// Sign takes a digest for a key with a prehash, and the message for a key that hashes nothing
// first. An ECDSA or RSA key without a prehash signs only through SignMessage.
//
// An rsa-pss key takes [*rsa.PSSOptions], and an rsa-pkcs1 key does not. The salt is as long as
// the digest, also for [rsa.PSSSaltLengthAuto].
func (s *Signer) Sign(_ io.Reader, input []byte, opts crypto.SignerOpts) ([]byte, error) {
	if s.hash != 0 && !s.key.Prehashed {
		return nil, failure(ErrInvalidInput, "key %q signs no digests; use SignMessage, or a key created with --prehash", s.key.Name)
	}
	return s.sign(input, opts)
}

// SignMessage hashes the message here if the key has a prehash.
func (s *Signer) SignMessage(_ io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	if s.key.Prehashed {
		hash := s.hash.New()
		hash.Write(message)
		message = hash.Sum(nil)
	}
	return s.sign(message, opts)
}

func (s *Signer) sign(input []byte, opts crypto.SignerOpts) ([]byte, error) {
	if options, ok := opts.(*ed25519.Options); ok && options.Context != "" {
		return nil, failure(ErrInvalidInput, "the server signs with no context")
	}
	if opts != nil && opts.HashFunc() != s.hash {
		wanted := "no hash; pass crypto.Hash(0)"
		if s.hash != 0 {
			wanted = s.hash.String() + " alone"
		}
		return nil, failure(ErrInvalidInput, "key %q signs with %s", s.key.Name, wanted)
	}
	if err := s.checkPadding(opts); err != nil {
		return nil, err
	}
	reply, err := s.client.Sign(context.Background(), s.key, input)
	return reply.GetSignature(), err
}

// checkPadding refuses options that ask for another signature than the key makes.
func (s *Signer) checkPadding(opts crypto.SignerOpts) error {
	pss, wantsPSS := opts.(*rsa.PSSOptions)
	switch isPSS := strings.HasPrefix(s.algorithm, "rsa-pss-"); {
	case opts == nil || !isPSS && !wantsPSS:
		return nil
	case !isPSS:
		return failure(ErrInvalidInput, "key %q is %s; for PSS, use an rsa-pss key", s.key.Name, s.algorithm)
	case !wantsPSS:
		return failure(ErrInvalidInput, "key %q signs only with PSS; pass *rsa.PSSOptions", s.key.Name)
	}
	switch pss.SaltLength {
	case rsa.PSSSaltLengthAuto, rsa.PSSSaltLengthEqualsHash, s.hash.Size():
		return nil
	}
	return failure(ErrInvalidInput, "key %q signs with a salt of %d bytes; pass rsa.PSSSaltLengthEqualsHash", s.key.Name, s.hash.Size())
}
