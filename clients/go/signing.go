package picnic

import (
	"context"
	"errors"
	"fmt"

	"picnicd/clients/go/picnicv1"
)

// KeyRef names a key on the server.
type KeyRef struct {
	Name string
	// Version is zero for the primary; but to EnableKey and DisableKey, zero is the whole key.
	Version uint32
	// Prehashed is for a key with a prehash: what is signed or verified under it is a digest.
	Prehashed bool
}

// Key names a key, and no version.
func Key(name string) KeyRef {
	return KeyRef{Name: name}
}

// SuppliedKey is a public key that the server need not hold.
type SuppliedKey struct {
	// Encoded is in PEM, DER or raw form.
	Encoded []byte
	// Algorithm, unless it is empty, is the one that the key must have.
	Algorithm string
	// Prehashed is as in [KeyRef].
	Prehashed bool
	// AllowInsecure accepts an algorithm under which anyone who has seen one signature can forge.
	AllowInsecure bool
}

// Item is one message of a batch. Signature is only for verifying.
type Item struct {
	Key                KeyRef
	Message, Signature []byte
}

// Sign signs a message.
func (c *Client) Sign(ctx context.Context, key KeyRef, message []byte) (*picnicv1.SignResponse, error) {
	return call(ctx, c, repeatable, c.signer.Sign, Item{Key: key, Message: message}.signRequest())
}

// Verify returns nil only for a valid signature. A wrong one is [ErrInvalidSignature].
func (c *Client) Verify(ctx context.Context, key KeyRef, message, signature []byte) error {
	return c.verify(ctx, Item{key, message, signature}.verifyRequest())
}

// VerifyAnyVersion is as Verify, under whichever enabled version of the key fits, and returns it.
func (c *Client) VerifyAnyVersion(ctx context.Context, key KeyRef, message, signature []byte) (uint32, error) {
	request := Item{key, message, signature}.verifyRequest()
	request.AnyVersion = true
	reply, err := call(ctx, c, repeatable, c.signer.Verify, request)
	if err != nil {
		return 0, err
	}
	return reply.KeyVersion, verdict(reply)
}

// VerifyWith is as Verify, with a key that the caller supplies.
func (c *Client) VerifyWith(ctx context.Context, key SuppliedKey, message, signature []byte) error {
	request := Item{KeyRef{Prehashed: key.Prehashed}, message, signature}.verifyRequest()
	request.Signer = &picnicv1.VerifyRequest_PublicKey{PublicKey: key.Encoded}
	request.Algorithm, request.AllowInsecure = key.Algorithm, key.AllowInsecure
	return c.verify(ctx, request)
}

// SignBatch signs many messages in one call. If only some fail, their places in the result are nil,
// and the error joins an [*ItemError] for each.
func (c *Client) SignBatch(ctx context.Context, items []Item) ([]*picnicv1.SignResponse, error) {
	request := &picnicv1.BatchSignRequest{Requests: each(items, Item.signRequest)}
	replies, err := call(ctx, c, repeatable, whole(c.signer.BatchSign), request)
	if err == nil {
		err = checkOrder(replies, len(items))
	}
	if err != nil {
		return nil, err
	}
	return each(replies, (*picnicv1.BatchSignResponse).GetResponse), joined(replies, func(reply *picnicv1.BatchSignResponse) error {
		if reply.GetResponse() == nil {
			return itemError(reply.GetError())
		}
		return nil
	})
}

// VerifyBatch returns nil only if every signature is valid. Otherwise, unless the whole call
// failed, the error joins an [*ItemError] for each that is not.
func (c *Client) VerifyBatch(ctx context.Context, items []Item) error {
	request := &picnicv1.BatchVerifyRequest{Requests: each(items, Item.verifyRequest)}
	replies, err := call(ctx, c, repeatable, whole(c.signer.BatchVerify), request)
	if err == nil {
		err = checkOrder(replies, len(items))
	}
	if err != nil {
		return err
	}
	return joined(replies, func(reply *picnicv1.BatchVerifyResponse) error {
		if reply.GetResponse() == nil {
			return itemError(reply.GetError())
		}
		return verdict(reply.GetResponse())
	})
}

// GetPublicKey gives a key's public half.
func (c *Client) GetPublicKey(ctx context.Context, key KeyRef) (*picnicv1.GetPublicKeyResponse, error) {
	return call(ctx, c, repeatable, c.signer.GetPublicKey, &picnicv1.GetPublicKeyRequest{Key: key.Name, KeyVersion: key.Version})
}

// ItemError is the failure of the item at Index in a batch.
type ItemError struct {
	Index int
	Err   error
}

func (e *ItemError) Error() string {
	return fmt.Sprintf("item %d: %v", e.Index, e.Err)
}

func (e *ItemError) Unwrap() error {
	return e.Err
}

func (c *Client) verify(ctx context.Context, request *picnicv1.VerifyRequest) error {
	reply, err := call(ctx, c, repeatable, c.signer.Verify, request)
	if err != nil {
		return err
	}
	return verdict(reply)
}

func verdict(reply *picnicv1.VerifyResponse) error {
	if !reply.Valid {
		return failure(ErrInvalidSignature, "the signature is not valid for this key and message")
	}
	return nil
}

func (item Item) signRequest() *picnicv1.SignRequest {
	if item.Key.Prehashed {
		return &picnicv1.SignRequest{Key: item.Key.Name, KeyVersion: item.Key.Version, Digest: item.Message}
	}
	return &picnicv1.SignRequest{Key: item.Key.Name, KeyVersion: item.Key.Version, Message: item.Message}
}

func (item Item) verifyRequest() *picnicv1.VerifyRequest {
	signed := item.signRequest()
	return &picnicv1.VerifyRequest{
		Signer:     &picnicv1.VerifyRequest_Key{Key: signed.Key},
		KeyVersion: signed.KeyVersion,
		Message:    signed.Message,
		Digest:     signed.Digest,
		Signature:  item.Signature,
	}
}

func checkOrder[Reply interface{ GetIndex() uint32 }](replies []Reply, count int) error {
	for index, reply := range replies {
		if int(reply.GetIndex()) != index {
			return malformedReply()
		}
	}
	if len(replies) != count {
		return malformedReply()
	}
	return nil
}

func joined[Reply any](replies []Reply, check func(Reply) error) error {
	var failures []error
	for index, reply := range replies {
		if err := check(reply); err != nil {
			failures = append(failures, &ItemError{index, err})
		}
	}
	return errors.Join(failures...)
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for index, item := range items {
		converted[index] = convert(item)
	}
	return converted
}
