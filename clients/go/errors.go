package picnic

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"picnicd/clients/go/picnicv1"
)

// The kinds of [Error], for errors.Is. A call that its context ends also matches that context's error.
var (
	ErrInvalidSignature = errors.New("the signature is wrong or malformed")
	ErrInvalidInput     = errors.New("the input is malformed or over a limit")
	ErrNotFound         = errors.New("it does not exist")
	ErrAlreadyExists    = errors.New("the name is taken")
	ErrRefused          = errors.New("the server will not do this, or not for this caller")
	ErrOverloaded       = errors.New("the server is too busy, or the caller is over its rate limit")
	ErrDeadlineExceeded = errors.New("no answer came in time")
	ErrUnavailable      = errors.New("the server cannot be reached, or cannot serve now")
	ErrInternal         = errors.New("the server failed, or its reply makes no sense")
)

// Error is why a call or an item of a batch failed. Its text says what to do.
type Error struct {
	// Reason is the server's stable reason, such as "KEY_NOT_FOUND", if the error came from it.
	Reason string
	// RetryDelay is how long to wait before trying again, where the server says that it helps.
	RetryDelay time.Duration
	// ApprovalID is the ID of the request that waits for approvers, with the reason "APPROVAL_REQUIRED".
	ApprovalID string

	message     string
	kind, cause error
}

func (e *Error) Error() string {
	return e.message
}

// Is reports whether target is the error's kind.
func (e *Error) Is(target error) bool {
	return target == e.kind
}

// Unwrap gives the context's error, if that is what ended the call.
func (e *Error) Unwrap() error {
	return e.cause
}

func failure(kind error, format string, values ...any) *Error {
	return &Error{kind: kind, message: fmt.Sprintf(format, values...)}
}

func malformedReply() *Error {
	return failure(ErrInternal, "the reply is incomplete; check that the server is picnicd")
}

func itemError(item *picnicv1.ItemError) *Error {
	if item == nil {
		return malformedReply()
	}
	kind := kindOf(codes.Code(item.Code))
	return &Error{Reason: item.Reason, RetryDelay: item.RetryDelay.AsDuration(), ApprovalID: item.ApprovalId, message: item.Message, kind: kind}
}

func (c *Client) explain(err error, used *profile) *Error {
	said := status.Convert(err)
	e := failure(kindOf(said.Code()), "%s", said.Message())
	for _, detail := range said.Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			e.Reason, e.ApprovalID = detail.Reason, detail.Metadata["approval_id"]
		case *errdetails.RetryInfo:
			e.RetryDelay = detail.RetryDelay.AsDuration()
		}
	}
	// gRPC keeps only the text of a TLS error, and can lose the server's alert.
	cause := fmt.Sprintf("cannot reach the server at %s (%s)", c.address, e.message)
	switch {
	case e.Reason != "":
		return e
	case e.kind == ErrDeadlineExceeded:
		return failure(e.kind, "%s gave no answer in time; allow more", c.address)
	case said.Code() != codes.Unavailable:
		return failure(e.kind, "the call to %s failed: %s", c.address, e.message)
	case used == nil:
		return failure(e.kind, "%s; check that `picnicd dev` runs there", cause)
	case used.expires.Before(time.Now()):
		return failure(ErrRefused, "this client's certificate expired at %s; ask for a new profile", used.expires)
	case strings.Contains(cause, "remote error: tls"):
		return failure(ErrRefused, "%s; it refused this client's certificate; ask for a new profile", cause)
	case strings.Contains(cause, "x509:"):
		return failure(ErrRefused, "%s; its certificate is not one that the profile trusts for this address", cause)
	}
	return failure(e.kind, "%s; check that `picnicd serve` runs there, and trusts this profile", cause)
}

func kindOf(code codes.Code) error {
	switch code {
	case codes.InvalidArgument, codes.OutOfRange:
		return ErrInvalidInput
	case codes.NotFound:
		return ErrNotFound
	case codes.AlreadyExists:
		return ErrAlreadyExists
	case codes.FailedPrecondition, codes.PermissionDenied, codes.Unauthenticated:
		return ErrRefused
	case codes.ResourceExhausted:
		return ErrOverloaded
	case codes.DeadlineExceeded:
		return ErrDeadlineExceeded
	case codes.Unavailable, codes.Canceled:
		return ErrUnavailable
	}
	return ErrInternal
}
