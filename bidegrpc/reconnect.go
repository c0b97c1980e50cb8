package bidegrpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
)

// connectTime is how long a retry waits for a connection. It is also the least time between
// the dials that we ask of one ClientConn, however many calls are failing.
const connectTime = 250 * time.Millisecond

// reconnect comes before a retry. After a failed dial, grpc-go fails every call at once until
// its own backoff is over, a second or more, so the retry would not find that the server is back.
func (i *Interceptor) reconnect(ctx context.Context, cc *grpc.ClientConn) {
	if cc.GetState() != connectivity.TransientFailure {
		return
	}
	_, dialing := i.dialing.LoadOrStore(cc, nil)
	if !dialing {
		defer i.dialing.Delete(cc)
		cc.ResetConnectBackoff()
	}
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	cc.WaitForStateChange(ctx, connectivity.TransientFailure)
}
