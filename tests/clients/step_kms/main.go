// Command step_kms makes the calls of `step kms create` and `step kms certificate`, with the key
// library of step-ca.
//
//	step_kms KMS_URI create KEY_URI        prints the new public key
//	step_kms KMS_URI store KEY_URI FILE    stores a certificate
//	step_kms KMS_URI load KEY_URI          prints the stored certificate
package main

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log"
	"os"

	"go.step.sm/crypto/kms/apiv1"
	"go.step.sm/crypto/kms/pkcs11"
)

func main() {
	if err := run(os.Args[1], os.Args[2], os.Args[3], os.Args[4:]); err != nil {
		log.Fatal(err)
	}
}

func run(uri, command, name string, files []string) error {
	kms, err := pkcs11.New(context.Background(), apiv1.Options{URI: uri})
	if err != nil {
		return err
	}
	defer kms.Close()
	switch command {
	case "create":
		key, err := kms.CreateKey(&apiv1.CreateKeyRequest{Name: name})
		if err != nil {
			return err
		}
		der, err := x509.MarshalPKIXPublicKey(key.PublicKey)
		if err != nil {
			return err
		}
		return pem.Encode(os.Stdout, &pem.Block{Type: "PUBLIC KEY", Bytes: der})
	case "store":
		text, err := os.ReadFile(files[0])
		if err != nil {
			return err
		}
		block, _ := pem.Decode(text)
		if block == nil {
			return errors.New("the file is not PEM")
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return err
		}
		return kms.StoreCertificate(&apiv1.StoreCertificateRequest{Name: name, Certificate: certificate})
	case "load":
		certificate, err := kms.LoadCertificate(&apiv1.LoadCertificateRequest{Name: name})
		if err != nil {
			return err
		}
		return pem.Encode(os.Stdout, &pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})
	}
	return errors.New("the command is create, store or load")
}
