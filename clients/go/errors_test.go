package picnic

import (
	"context"
	"errors"
	"net"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"picnicd/clients/go/picnicv1"
)

// It refuses everything, and gives the key's name as the approval's ID.
type waitingSigner struct {
	picnicv1.UnimplementedSignerServiceServer
}

func (waitingSigner) Sign(_ context.Context, request *picnicv1.SignRequest) (*picnicv1.SignResponse, error) {
	info := &errdetails.ErrorInfo{Reason: "APPROVAL_REQUIRED"}
	if request.Key != "" {
		info.Metadata = map[string]string{"approval_id": request.Key}
	}
	refusal, _ := status.New(codes.FailedPrecondition, "wait").WithDetails(info)
	return nil, refusal.Err()
}

func (waitingSigner) BatchSign(request *picnicv1.BatchSignRequest, replies grpc.ServerStreamingServer[picnicv1.BatchSignResponse]) error {
	item := &picnicv1.ItemError{Code: int32(codes.FailedPrecondition), Reason: "APPROVAL_REQUIRED", ApprovalId: request.Requests[0].Key}
	return replies.Send(&picnicv1.BatchSignResponse{Result: &picnicv1.BatchSignResponse_Error{Error: item}})
}

// serve starts a server on loopback, and gives its address.
func serve(t *testing.T, signer picnicv1.SignerServiceServer, options ...grpc.ServerOption) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server := grpc.NewServer(options...)
	picnicv1.RegisterSignerServiceServer(server, signer)
	go server.Serve(listener)
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnErrorHasTheApprovalID(t *testing.T) {
	client, err := New(serve(t, waitingSigner{}))
	must(t, err)
	defer client.Close()
	for _, id := range []string{"a1", ""} {
		_, ofCall := client.Sign(t.Context(), Key(id), nil)
		_, ofItem := client.SignBatch(t.Context(), []Item{{Key: Key(id)}})
		for _, err := range []error{ofCall, ofItem} {
			if e, ok := errors.AsType[*Error](err); !ok || !errors.Is(err, ErrRefused) || e.ApprovalID != id {
				t.Errorf("for the ID %q, the error is %#v", id, e)
			}
		}
	}
}
