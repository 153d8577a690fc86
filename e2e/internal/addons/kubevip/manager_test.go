package kubevip

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// cluster is three control planes, and an API server that keeps Leases with optimistic locking.
type cluster struct {
	faults control.State
	stop   map[string]context.CancelFunc

	mu      sync.Mutex
	leases  map[string]storedLease
	version int
	cutOff  string
	holding map[string]bool
}

type storedLease struct {
	kube.Object
	Spec json.RawMessage `json:"spec"`
}

// connection is one node's way to the API server.
type connection struct {
	*cluster
	node string
}

func convert(from, to any) error {
	data, err := json.Marshal(from)
	return errors.Join(err, json.Unmarshal(data, to))
}

func (c connection) Get(_ context.Context, at string, out any) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	stored, ok := c.leases[path.Base(at)]
	switch {
	case c.cutOff == c.node:
		return errors.New("connection refused")
	case !ok:
		return &kube.StatusError{Code: http.StatusNotFound}
	}
	return convert(stored, out)
}

func (c connection) Create(ctx context.Context, at string, object any) error {
	return c.Update(ctx, at, object)
}

func (c connection) Update(_ context.Context, _ string, object any) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var next storedLease
	if err := convert(object, &next); err != nil {
		return err
	}
	if next.ResourceVersion != c.leases[next.Name].ResourceVersion {
		return &kube.StatusError{Code: http.StatusConflict}
	}
	c.version++
	next.ResourceVersion = strconv.Itoa(c.version)
	c.leases[next.Name] = next
	return nil
}

func environment(pairs string) func(string) string {
	return func(name string) (value string) {
		for pair := range strings.FieldsSeq("address=192.0.2.1 cp_enable=true vip_arp=true " + pairs) {
			if rest, ok := strings.CutPrefix(pair, name+"="); ok {
				value = rest
			}
		}
		return value
	}
}

// startCluster starts node a first, so that it leads.
func startCluster(t *testing.T, inForce ...faults.Fault) *cluster {
	c := &cluster{leases: map[string]storedLease{}, holding: map[string]bool{}, stop: map[string]context.CancelFunc{}}
	c.faults.Update(inForce)
	for _, node := range []string{"a", "b", "c"} {
		config, err := parseConfig(environment(""), node)
		if err != nil {
			t.Fatal(err)
		}
		m := &manager{config: config, faults: &c.faults, elect: config.candidate(connection{c, node})}
		m.chosen = func(_ context.Context, node string) bool { return node == "b" }
		m.hold = func(held bool) error {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.holding[node] = held
			return nil
		}
		ctx, stop := context.WithCancel(t.Context())
		c.stop[node] = stop
		go func() { t.Log(node, "ended:", m.run(ctx)) }()
		time.Sleep(time.Millisecond)
	}
	t.Cleanup(synctest.Wait)
	return c
}

func (c *cluster) expectAfter(t *testing.T, wait time.Duration, want ...string) {
	t.Helper()
	time.Sleep(wait)
	c.mu.Lock()
	defer c.mu.Unlock()
	got := slices.DeleteFunc([]string{"a", "b", "c"}, func(node string) bool { return !c.holding[node] })
	if !slices.Equal(got, want) {
		t.Errorf("got holders %v after %v more, want %v", got, wait, want)
	}
}

func TestLeaderLetsGoBeforeAnotherTakesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startCluster(t)
		c.expectAfter(t, time.Minute, "a")
		c.mu.Lock()
		c.cutOff = "a"
		c.mu.Unlock()
		c.expectAfter(t, 7*time.Second, "a")
		c.expectAfter(t, 4*time.Second)
		c.expectAfter(t, 8*time.Second, "b")
	})
}

func TestShutdownHandsOverAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startCluster(t)
		c.stop["a"]()
		c.expectAfter(t, 3*time.Second, "b")
	})
}

func TestFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startCluster(t, faults.Fault{Name: faults.KubeVIPNeverClaims})
		c.expectAfter(t, time.Minute)
		c.faults.Update(faults.Set{{Name: faults.KubeVIPNeverClaims, Target: "b"}, {Name: faults.KubeVIPNeverClaims, Target: "c"}})
		c.expectAfter(t, time.Minute, "a")
	})
	synctest.Test(t, func(t *testing.T) {
		c := startCluster(t, faults.Fault{Name: faults.KubeVIPSplitBrain})
		c.expectAfter(t, time.Minute, "a", "b")
		c.faults.Update(nil)
		c.expectAfter(t, 3*time.Second, "a")
	})
}

func TestBadEnvironment(t *testing.T) {
	for pairs, want := range map[string]string{
		"address=":            "parsing environment",
		"vip_arp=yes":         "parsing environment",
		"cp_enable=":          "no features",
		"vip_leaseduration=5": "leaseDuration must be greater",
	} {
		if _, err := parseConfig(environment(pairs), "a"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pairs, err, want)
		}
	}
}
