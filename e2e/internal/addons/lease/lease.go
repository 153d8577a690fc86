// Package lease holds an election on a Kubernetes Lease, by client-go's rules.
package lease

import (
	"context"
	"net/http"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
)

const microTime = "2006-01-02T15:04:05.000000Z07:00"

// API is the part of kube.Client that an election uses.
type API interface {
	Get(ctx context.Context, path string, out any) error
	Create(ctx context.Context, path string, object any) error
	Update(ctx context.Context, path string, object any) error
}

type record struct {
	Holder      string `json:"holderIdentity"`
	Seconds     int    `json:"leaseDurationSeconds"`
	AcquireTime string `json:"acquireTime,omitempty"`
	RenewTime   string `json:"renewTime,omitempty"`
	Transitions int    `json:"leaseTransitions"`
}

type lease struct {
	kube.Object
	Spec record `json:"spec"`
}

// Candidate is one contender for a Lease.
type Candidate struct {
	API             API
	Namespace, Name string
	Identity        string
	Duration        time.Duration

	// A Lease expires by the candidate's own clock, from when it last saw the record change.
	seen   record
	seenAt time.Time
}

// Try acquires or renews the Lease if it may, and returns the holder.
func (c *Candidate) Try(ctx context.Context) (string, error) {
	now := time.Now()
	stamp := now.UTC().Format(microTime)
	mine := record{Holder: c.Identity, Seconds: int(c.Duration.Seconds()), AcquireTime: stamp, RenewTime: stamp}
	var current lease
	switch err := c.API.Get(ctx, c.path(c.Name), &current); {
	case kube.Is(err, http.StatusNotFound):
		return c.heldUnless(c.API.Create(ctx, c.path(), lease{Object: kube.NewObject("coordination.k8s.io/v1", "Lease", c.Name), Spec: mine}))
	case err != nil:
		return "", err
	}
	if current.Spec != c.seen {
		c.seen, c.seenAt = current.Spec, now
	}
	switch held := current.Spec; {
	case held.Holder == c.Identity:
		mine.AcquireTime, mine.Transitions = held.AcquireTime, held.Transitions
	case held.Holder != "" && now.Sub(c.seenAt) < time.Duration(held.Seconds)*time.Second:
		return held.Holder, nil
	default:
		mine.Transitions = held.Transitions + 1
	}
	current.Spec = mine
	return c.heldUnless(c.API.Update(ctx, c.path(c.Name), current))
}

// Release gives the Lease up if the candidate holds it, so that another need not wait for it to expire.
func (c *Candidate) Release(ctx context.Context) error {
	var current lease
	if err := c.API.Get(ctx, c.path(c.Name), &current); err != nil || current.Spec.Holder != c.Identity {
		return kube.Ignore(http.StatusNotFound, err)
	}
	current.Spec.Holder, current.Spec.Seconds = "", 1
	return c.API.Update(ctx, c.path(c.Name), current)
}

func (c *Candidate) heldUnless(err error) (string, error) {
	if err != nil {
		return "", err
	}
	return c.Identity, nil
}

func (c *Candidate) path(name ...string) string {
	return kube.Path("coordination.k8s.io/v1", c.Namespace, "leases", name...)
}
