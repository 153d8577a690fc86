package harvester

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// controller does the work of Harvester's, KubeVirt's and Longhorn's controllers and of the scheduler. Each
// pass reads everything and moves each object one step, so that clients see the states in between.
type controller struct {
	api    *client
	config Config
	delays delays
	wake   chan struct{}

	// mu is held for a pass, and guards all below.
	mu      sync.Mutex
	faults  faults.Set
	power   map[types.UID]*power  // by VM
	domains map[types.UID]*domain // by VMI
	volumes map[types.UID]*volume // by claim
	imports map[types.UID]*download
	// started holds when each wait began, and said the last of each thing that need be said only once.
	started map[string]time.Time
	said    map[string]string
}

// world is what one pass read.
type world struct {
	vms      []*kubevirtv1.VirtualMachine
	vmis     []*kubevirtv1.VirtualMachineInstance
	pods     []*corev1.Pod
	nodes    []*corev1.Node
	claims   []*corev1.PersistentVolumeClaim
	classes  []*storagev1.StorageClass
	quotas   []*corev1.ResourceQuota
	images   []*image
	networks []*network
	addons   []*addon
	pools    []*ipPool
	settings settings
}

func newController(api *client, config Config) *controller {
	return &controller{
		api: api, config: config, delays: delays{realistic: config.Realistic, seed: config.Seed}, wake: make(chan struct{}, 1),
		power: map[types.UID]*power{}, domains: map[types.UID]*domain{}, volumes: map[types.UID]*volume{},
		imports: map[types.UID]*download{}, started: map[string]time.Time{}, said: map[string]string{},
	}
}

func (c *controller) run(ctx context.Context) {
	for _, watch := range []func(context.Context, func()){
		c.api.vms.watch, c.api.vmis.watch, c.api.pods.watch, c.api.nodes.watch, c.api.claims.watch,
		c.api.classes.watch, c.api.quotas.watch, c.api.images.watch, c.api.networks.watch, c.api.settings.watch,
		c.api.addons.watch, c.api.pools.watch,
	} {
		go watch(ctx, c.wakeNow)
	}
	for {
		select {
		case <-c.wake:
		case <-ctx.Done():
			c.mu.Lock()
			defer c.mu.Unlock()
			c.stopDomainsWithoutVMI(&world{})
			return
		}
		c.mu.Lock()
		err := c.pass(ctx)
		c.mu.Unlock()
		if err != nil && ctx.Err() == nil {
			slog.Warn("reconcile Harvester", "error", err)
			c.wakeAfter(time.Second)
		}
	}
}

func (c *controller) wakeNow() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *controller) wakeAfter(delay time.Duration) { time.AfterFunc(delay, c.wakeNow) }

// settle takes on a set of faults, and runs passes until one changes nothing. A controller that is kept
// busy from outside never gets there, and has long since acted on the faults.
func (c *controller) settle(ctx context.Context, set faults.Set) error {
	const enough = 20
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = set
	var err error
	for range enough {
		before := c.api.writes.Load()
		if err = c.pass(ctx); c.api.writes.Load() == before {
			break
		}
	}
	return err
}

func (c *controller) pass(ctx context.Context) error {
	w, err := c.read(ctx)
	if err != nil {
		return fmt.Errorf("read the cluster: %w", err)
	}
	c.stopDomainsWithoutVMI(w)
	return errors.Join(
		each(ctx, w, w.networks, c.syncNetwork),
		c.syncDHCP(ctx, w),
		each(ctx, w, w.images, c.syncImage),
		each(ctx, w, w.classes, c.syncClass),
		each(ctx, w, w.pods, c.syncPod),
		each(ctx, w, w.claims, c.syncClaim),
		each(ctx, w, w.vms, c.syncVM),
		each(ctx, w, w.vmis, c.syncVMI),
		each(ctx, w, w.quotas, c.syncQuota),
		c.syncLonghorn(ctx, w),
	)
}

// each syncs every object. Losing a race with another writer is no error: that write brings another pass.
func each[T metav1.Object](ctx context.Context, w *world, objects []T, sync func(context.Context, *world, T) error) error {
	var errs []error
	for _, object := range objects {
		if err := sync(ctx, w, object); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("%s: %w", object.GetName(), err))
		}
	}
	return errors.Join(errs...)
}

func (c *controller) read(ctx context.Context) (*world, error) {
	w := &world{}
	var group errgroup.Group
	group.Go(listInto(ctx, c.api.vms, &w.vms))
	group.Go(listInto(ctx, c.api.vmis, &w.vmis))
	group.Go(listInto(ctx, c.api.pods, &w.pods))
	group.Go(listInto(ctx, c.api.nodes, &w.nodes))
	group.Go(listInto(ctx, c.api.claims, &w.claims))
	group.Go(listInto(ctx, c.api.classes, &w.classes))
	group.Go(listInto(ctx, c.api.quotas, &w.quotas))
	group.Go(listInto(ctx, c.api.images, &w.images))
	group.Go(listInto(ctx, c.api.networks, &w.networks))
	group.Go(listInto(ctx, c.api.addons, &w.addons))
	group.Go(listInto(ctx, c.api.pools, &w.pools))
	var all []*setting
	group.Go(listInto(ctx, c.api.settings, &all))
	err := group.Wait()
	if err == nil {
		w.settings, err = parseSettings(all)
	}
	return w, err
}

func listInto[T any](ctx context.Context, r resource[T], into *[]*T) func() error {
	return func() (err error) {
		*into, err = r.listWatched(ctx)
		return err
	}
}

// waited reports whether delay has passed since the first call with that key, and asks for a pass when it has.
func (c *controller) waited(key string, delay time.Duration) bool {
	if _, ok := c.started[key]; !ok && delay > 0 {
		c.started[key] = time.Now()
		c.wakeAfter(delay)
	}
	return time.Since(c.started[key]) >= delay
}

// once calls say, unless it has already succeeded with this value under this key.
func (c *controller) once(key, value string, say func() error) error {
	if last, ok := c.said[key]; ok && last == value {
		return nil
	}
	if err := say(); err != nil {
		return err
	}
	c.said[key] = value
	return nil
}

func (r resource[T]) reference(object *T) corev1.ObjectReference {
	meta := any(object).(metav1.Object)
	return corev1.ObjectReference{APIVersion: r.apiVersion, Kind: r.kind, Namespace: meta.GetNamespace(), Name: meta.GetName(), UID: meta.GetUID()}
}

// event records a Kubernetes event, unless it is the last one of that reason about the object.
func (c *controller) event(ctx context.Context, about corev1.ObjectReference, kind, source, reason, message string) error {
	return c.once("event/"+string(about.UID)+"/"+reason, message, func() error {
		now := metav1.Now()
		if kind == corev1.EventTypeWarning {
			c.config.Log.Condition("warning", about.Name, reason)
		}
		return c.api.events.create(ctx, &corev1.Event{
			ObjectMeta:     named(about.Namespace, fmt.Sprintf("%s.%x", about.Name, now.UnixNano())),
			InvolvedObject: about, Type: kind, Reason: reason, Message: message, Source: corev1.EventSource{Component: source},
			FirstTimestamp: now, LastTimestamp: now, Count: 1,
		})
	})
}
