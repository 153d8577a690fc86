package talos

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// Observe follows a node until ctx ends. It calls publish, never concurrently, with the first state and
// then with each change, so ObservedAt is the time of the last change. A node that stops answering is a
// change within about ten seconds.
func (c *Cluster) Observe(ctx context.Context, t Target, publish func(snapshot.Talos)) {
	var (
		last  snapshot.Talos
		since time.Time
	)
	report := func(node snapshot.Talos) {
		node.Address = t.Address
		if ctx.Err() != nil || (!since.IsZero() && reflect.DeepEqual(node, last)) {
			return
		}
		now := time.Now()
		if since.IsZero() || node.Access != last.Access {
			since = now
		}
		last = node
		node.ObservedAt, node.Since = now, since
		publish(node)
	}
	for {
		pause := c.timing.retry
		if err := c.follow(ctx, t, report); err != nil {
			node := snapshot.Talos{Error: err.Error()}
			if failure, ok := errors.AsType[*accessError](err); ok {
				node.Access = failure.access
			}
			if node.Access == snapshot.TalosForeign {
				pause = c.timing.retryForeign
			}
			report(node)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// follow reports a node for as long as one connection lasts. Losing a connection that has worked is no
// error: the next try tells what became of the node.
func (c *Cluster) follow(ctx context.Context, t Target, report func(snapshot.Talos)) error {
	n, err := c.connect(ctx, t.Address)
	if err != nil {
		return err
	}
	defer n.close()
	s := newSession(c, n, t)
	err = s.run(ctx, report)
	if s.reported {
		return nil
	}
	return err
}
