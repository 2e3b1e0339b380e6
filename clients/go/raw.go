package picnic

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// rawConn is for generated clients, whose calls do not pass through the retries of [call].
type rawConn struct {
	conns *connections
}

func (r rawConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	var first attempt
	err := r.conns.Invoke(ctx, method, request, reply, append(first.options(), options...)...)
	if r.conns.isRenewedAfter(&first, err) {
		return r.conns.Invoke(ctx, method, request, reply, options...)
	}
	return err
}

// Only the caller can start a stream again, so a refusal just makes the next call look at the file.
func (r rawConn) NewStream(ctx context.Context, kind *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	doubt := grpc.OnFinish(func(err error) {
		if code := status.Code(err); r.conns.file != nil && (code == codes.Unauthenticated || code == codes.Unavailable) {
			r.conns.file.isDoubted.Store(true)
		}
	})
	return r.conns.NewStream(ctx, kind, method, append([]grpc.CallOption{doubt}, options...)...)
}
