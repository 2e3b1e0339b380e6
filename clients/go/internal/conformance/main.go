// The Go side of tests/clients/test_conformance.py, which describes the lines that it reads and writes.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	picnic "picnicd/clients/go"
	"picnicd/clients/go/picnicv1"
)

type command struct {
	Do, Profile, Server, Key, Algorithm, Prehash, Serial string
	TimeoutMs                                            time.Duration `json:"timeout_ms"`
	RetryMs                                              time.Duration `json:"retry_ms"`
	Stop                                                 string
	Callers                                              int
	Version                                              uint32
	Prehashed                                            bool
	Message, Signature, Public, Csr                      []byte
	Items                                                []command
}

type answer = map[string]any

var kinds = map[string]error{
	"InvalidSignature": picnic.ErrInvalidSignature, "InvalidInput": picnic.ErrInvalidInput, "NotFound": picnic.ErrNotFound,
	"AlreadyExists": picnic.ErrAlreadyExists, "Refused": picnic.ErrRefused, "Overloaded": picnic.ErrOverloaded,
	"DeadlineExceeded": picnic.ErrDeadlineExceeded, "Unavailable": picnic.ErrUnavailable, "Internal": picnic.ErrInternal,
}

var client *picnic.Client

func main() {
	for input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); ; {
		var c command
		if input.Decode(&c) != nil {
			return
		}
		result, err := run(context.Background(), c)
		if err != nil {
			result = describe(err)
		}
		if output.Encode(result) != nil {
			return
		}
	}
}

func run(ctx context.Context, c command) (_ answer, err error) {
	switch c.Do {
	case "connect":
		options := []picnic.Option{picnic.WithTimeout(c.TimeoutMs * time.Millisecond), picnic.WithRetryLimit(c.RetryMs * time.Millisecond)}
		if c.Server != "" {
			options = append(options, picnic.WithServer(c.Server))
		}
		if c.Profile == "" {
			client, err = picnic.New(c.Server, options...)
		} else {
			client, err = picnic.FromProfile(c.Profile, options...)
		}
		return answer{}, err
	case "sign":
		reply, err := client.Sign(ctx, c.item().Key, c.Message)
		return answer{"signature": reply.GetSignature(), "version": reply.GetKeyVersion()}, err
	case "keep_signing":
		results := make(chan error)
		for range c.Callers {
			go func() { results <- c.keepSigning(ctx) }()
		}
		for range c.Callers {
			err = cmp.Or(err, <-results)
		}
		return answer{}, err
	case "verify":
		return answer{}, client.Verify(ctx, c.item().Key, c.Message, c.Signature)
	case "verify_with":
		return answer{}, client.VerifyWith(ctx, picnic.SuppliedKey{Encoded: c.Public, Prehashed: c.Prehashed}, c.Message, c.Signature)
	case "sign_batch":
		replies, err := client.SignBatch(ctx, c.items())
		return batch(len(c.Items), err, func(index int) answer { return answer{"signature": replies[index].GetSignature()} })
	case "verify_batch":
		return batch(len(c.Items), client.VerifyBatch(ctx, c.items()), func(int) answer { return answer{} })
	case "public_key":
		reply, err := client.GetPublicKey(ctx, c.item().Key)
		return answer{"der": reply.GetDer()}, err
	case "create_key":
		return key(client.CreateKey(ctx, &picnicv1.CreateKeyRequest{Name: c.Key, Algorithm: c.Algorithm, Prehash: c.Prehash}))
	case "get_key":
		return key(client.GetKey(ctx, c.Key))
	case "rotate_key":
		return key(client.RotateKey(ctx, c.Key))
	case "enable_key":
		return key(client.EnableKey(ctx, c.item().Key))
	case "disable_key":
		return key(client.DisableKey(ctx, c.item().Key))
	case "list_keys":
		keys, err := client.ListKeys(ctx, c.Key)
		return answer{"count": len(keys)}, err
	case "issue":
		reply, err := client.Issue(ctx, &picnicv1.IssueCertificateRequest{Ca: c.Key, Csr: c.Csr, Profile: "server"})
		return answer{"der": reply.GetCertificate().GetDer(), "serial": reply.GetCertificate().GetSerial()}, err
	case "revoke":
		return answer{}, client.Revoke(ctx, c.Key, c.Serial, "")
	case "crl":
		der, err := client.CRL(ctx, c.Key)
		return answer{"der": der}, err
	case "status":
		reply, err := client.Status(ctx)
		return answer{"identity": reply.GetIdentity(), "sealed": reply.GetSeal().GetSealed()}, err
	}
	panic(c.Do)
}

// keepSigning signs until the file c.Stop exists, and then once more.
func (c command) keepSigning(ctx context.Context) error {
	for {
		_, absent := os.Stat(c.Stop)
		if _, err := client.Sign(ctx, c.item().Key, nil); err != nil || absent == nil {
			return err
		}
	}
}

func (c command) item() picnic.Item {
	key := picnic.KeyRef{Name: c.Key, Version: c.Version, Prehashed: c.Prehashed}
	return picnic.Item{Key: key, Message: c.Message, Signature: c.Signature}
}

func (c command) items() (items []picnic.Item) {
	for _, item := range c.Items {
		items = append(items, item.item())
	}
	return items
}

func key(key *picnicv1.Key, err error) (answer, error) {
	return answer{"version": key.GetPrimaryVersion(), "enabled": key.GetState() == picnicv1.KeyState_KEY_STATE_ENABLED}, err
}

func batch(count int, err error, success func(int) answer) (answer, error) {
	joined, isOfItems := err.(interface{ Unwrap() []error })
	if err != nil && !isOfItems {
		return nil, err
	}
	items := make([]answer, count)
	for index := range items {
		items[index] = success(index)
	}
	if isOfItems {
		for _, err := range joined.Unwrap() {
			items[err.(*picnic.ItemError).Index] = describe(err)
		}
	}
	return answer{"items": items}, nil
}

func describe(err error) answer {
	var e *picnic.Error
	for name, kind := range kinds {
		if errors.Is(err, kind) && errors.As(err, &e) {
			return answer{"error": name, "reason": e.Reason, "text": e.Error(), "delay": e.RetryDelay.Seconds()}
		}
	}
	panic(err)
}
