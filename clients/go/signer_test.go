package picnic_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"os"
	"testing"

	picnic "picnicd/clients/go"
	"picnicd/clients/go/picnicv1"
)

func newSigner(t *testing.T, algorithm, prehash string) (*picnic.Client, *picnic.Signer, picnic.KeyRef) {
	if os.Getenv("PICNIC_PROFILE") == "" {
		t.Skip("NOT RUN: it needs a server, which `make client-test` starts")
	}
	client, err := picnic.FromProfile(os.Getenv("PICNIC_PROFILE"))
	check(t, err)
	t.Cleanup(func() { client.Close() })
	key, err := client.CreateKey(t.Context(), &picnicv1.CreateKeyRequest{Name: rand.Text(), Algorithm: algorithm, Prehash: prehash})
	check(t, err)
	signer, err := client.Signer(t.Context(), picnic.Key(key.Name))
	check(t, err)
	_, err = client.RotateKey(t.Context(), key.Name)
	check(t, err)
	return client, signer, picnic.KeyRef{Name: key.Name, Version: 1}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnyVersionFindsTheOneThatSigned(t *testing.T) {
	client, _, old := newSigner(t, "ed25519", "")
	signed, err := client.Sign(t.Context(), old, []byte("text"))
	check(t, err)
	version, err := client.VerifyAnyVersion(t.Context(), picnic.Key(old.Name), []byte("text"), signed.Signature)
	check(t, err)
	if version != old.Version {
		t.Fatalf("version %d fits", version)
	}
	_, err = client.VerifyAnyVersion(t.Context(), picnic.Key(old.Name), []byte("other"), signed.Signature)
	if !errors.Is(err, picnic.ErrInvalidSignature) {
		t.Fatalf("another message gave %v", err)
	}
}

func TestTheStandardLibraryMakesACertificateWithARemoteKey(t *testing.T) {
	for _, kind := range [][2]string{{"ecdsa-p256", ""}, {"ecdsa-p256", "sha256"}, {"ecdsa-p384", "sha384"}, {"ed25519", ""}} {
		_, signer, _ := newSigner(t, kind[0], kind[1])
		template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true}
		der, err := x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer)
		check(t, err)
		certificate, err := x509.ParseCertificate(der)
		check(t, err)
		check(t, certificate.CheckSignatureFrom(certificate))
	}
}

func TestAKeySignsOnlyItsOwnKindOfInput(t *testing.T) {
	digest := sha256.Sum256(nil)
	_, prehashed, _ := newSigner(t, "ecdsa-p256", "sha256")
	signature, err := prehashed.Sign(nil, digest[:], crypto.SHA256)
	if err != nil || !ecdsa.VerifyASN1(prehashed.Public().(*ecdsa.PublicKey), digest[:], signature) {
		t.Fatal("the digest's signature is not valid", err)
	}
	client, postQuantum, key := newSigner(t, "picnic3-l1-ds", "")
	signature, err = postQuantum.Sign(nil, []byte("hello"), crypto.Hash(0))
	check(t, err)
	check(t, client.Verify(t.Context(), key, []byte("hello"), signature))

	_, plain, _ := newSigner(t, "ecdsa-p256", "")
	_, edwards, _ := newSigner(t, "ed25519", "")
	for signer, opts := range map[*picnic.Signer]crypto.SignerOpts{
		prehashed: crypto.SHA3_256, postQuantum: crypto.SHA256, plain: crypto.SHA256, edwards: &ed25519.Options{Context: "x"},
	} {
		if _, err := signer.Sign(nil, digest[:], opts); !errors.Is(err, picnic.ErrInvalidInput) {
			t.Errorf("Sign with %v gave %v", opts, err)
		}
	}
}

func TestAnRSAKeySignsOnlyWithItsOwnPadding(t *testing.T) {
	_, pkcs1, _ := newSigner(t, "rsa-pkcs1-2048", "")
	_, pss, _ := newSigner(t, "rsa-pss-2048", "sha384")
	for signer, algorithm := range map[*picnic.Signer]x509.SignatureAlgorithm{pkcs1: x509.SHA256WithRSA, pss: x509.SHA384WithRSAPSS} {
		template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, SignatureAlgorithm: algorithm}
		// It verifies the signature too.
		_, err := x509.CreateCertificate(rand.Reader, template, template, signer.Public().(*rsa.PublicKey), signer)
		check(t, err)
	}
	for _, wrong := range []struct {
		signer *picnic.Signer
		opts   crypto.SignerOpts
	}{
		{pkcs1, &rsa.PSSOptions{Hash: crypto.SHA256}},
		{pss, crypto.SHA384},
		{pss, &rsa.PSSOptions{Hash: crypto.SHA256}},
		{pss, &rsa.PSSOptions{Hash: crypto.SHA384, SaltLength: 20}},
	} {
		if _, err := wrong.signer.SignMessage(nil, nil, wrong.opts); !errors.Is(err, picnic.ErrInvalidInput) {
			t.Errorf("SignMessage with %v gave %v", wrong.opts, err)
		}
	}
}
