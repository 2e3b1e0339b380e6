package picnic

import (
	"context"
	"io"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc"
)

const (
	firstPause   = 25 * time.Millisecond
	longestPause = time.Second
)

// Whether a call may be repeated when nobody knows if it took effect.
type safety bool

const (
	once       safety = false
	repeatable safety = true
)

type method[Request, Reply any] = func(context.Context, Request, ...grpc.CallOption) (Reply, error)

func call[Request, Reply any](ctx context.Context, c *Client, safety safety, send method[Request, Reply], request Request) (Reply, error) {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	last, _ := ctx.Deadline()
	if limit := time.Now().Add(c.retryLimit); limit.Before(last) {
		last = limit
	}
	wasRenewed := false
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		var attempt attempt
		reply, err := send(ctx, request, attempt.options()...)
		if err == nil {
			c.hasBeenAnswered.Store(true)
			return reply, nil
		}
		e := c.explain(err, attempt.profile)
		if e.Reason != "" {
			c.hasBeenAnswered.Store(true)
		}
		if !wasRenewed && c.conns.isRenewedAfter(&attempt, err) {
			wasRenewed = true
			continue
		}
		// Uneven, so that clients who failed together do not come back together.
		wait := max(pause, e.RetryDelay)
		wait += rand.N(wait / 2)
		if c.mayRetry(e, safety == repeatable || !attempt.wasSent()) && time.Until(last) > wait {
			select {
			case <-time.After(wait):
				continue
			case <-ctx.Done():
			}
		}
		if e.cause = ctx.Err(); e.kind == ErrDeadlineExceeded {
			e.cause = context.DeadlineExceeded
		}
		return reply, e
	}
}

func (c *Client) mayRetry(e *Error, isSafe bool) bool {
	if e.kind == ErrOverloaded {
		return e.RetryDelay > 0
	}
	// Only a person can unseal a server.
	return e.kind == ErrUnavailable && e.Reason != "SEALED" && isSafe && c.hasBeenAnswered.Load()
}

// whole makes a streaming method into one that returns all its replies.
func whole[Request, Reply any](send method[Request, grpc.ServerStreamingClient[Reply]]) method[Request, []*Reply] {
	return func(ctx context.Context, request Request, options ...grpc.CallOption) (replies []*Reply, err error) {
		stream, err := send(ctx, request, options...)
		for err == nil {
			var reply *Reply
			if reply, err = stream.Recv(); err == io.EOF {
				return replies, nil
			}
			replies = append(replies, reply)
		}
		return nil, err
	}
}
