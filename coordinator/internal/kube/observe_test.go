package kube

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	metadatafake "k8s.io/client-go/metadata/fake"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// observed is a fake cluster, and what Observe has published of it. It needs a synctest bubble.
type observed struct {
	*fake.Clientset
	down atomic.Bool

	mu        sync.Mutex
	published []snapshot.Kubernetes
}

func observe(t *testing.T, down bool, secrets []runtime.Object, objects ...runtime.Object) *observed {
	t.Helper()
	o := &observed{Clientset: fake.NewSimpleClientset(objects...)}
	o.down.Store(down)
	scheme := metadatafake.NewTestScheme()
	if err := metav1.AddMetaToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	client := &Client{
		Typed: o.Clientset, metadata: metadatafake.NewSimpleMetadataClient(scheme, secrets...),
		route: &route{endpoints: oneEndpoint, transport: roundTripper(func(*http.Request) (*http.Response, error) {
			if o.down.Load() {
				return nil, errors.New("connection refused")
			}
			return reply(http.StatusOK, "ok")
		})},
	}
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	go client.Observe(ctx, []string{"shop", "kube-system"}, func(k snapshot.Kubernetes) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.published = append(o.published, k)
	})
	return o
}

// after lets time pass, and returns the latest value and how many there have been.
func (o *observed) after(d time.Duration) (snapshot.Kubernetes, int) {
	time.Sleep(d)
	synctest.Wait()
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.published[len(o.published)-1], len(o.published)
}

func helmSecret(revision int, status string, labels map[string]string) runtime.Object {
	labels["owner"], labels["name"], labels["status"], labels["version"] = "helm", "till", status, strconv.Itoa(revision)
	return &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "till.v" + strconv.Itoa(revision), Labels: labels},
	}
}

func vipLease(renewed time.Time) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: VIPLease},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("cp-0"), RenewTime: &metav1.MicroTime{Time: renewed}},
	}
}

func shopObjects() []runtime.Object {
	till := metav1.ObjectMeta{Namespace: "shop", Name: "till", Generation: 2, Annotations: map[string]string{releaseAnnotation: "till"}}
	return []runtime.Object{
		&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "cp-0"},
			Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: controlPlaneTaint, Effect: corev1.TaintEffectNoSchedule}}},
			Status: corev1.NodeStatus{
				Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
				Addresses:  []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: "cp-0"}, {Type: corev1.NodeInternalIP, Address: "192.0.2.1"}},
			},
		},
		&appsv1.Deployment{ObjectMeta: till, Status: appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1}},
		&corev1.Service{ObjectMeta: till, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer}},
		&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "internal"}},
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "elsewhere", Name: "unwatched"}},
		&corev1.Event{ObjectMeta: till, Type: corev1.EventTypeWarning, Reason: "FailedCreate", InvolvedObject: corev1.ObjectReference{Kind: "DaemonSet", Name: "d"}},
		podWith(corev1.ContainerStatus{RestartCount: 3, State: exited(1, "Error")}),
		vipLease(time.Now()),
	}
}

func TestObserveSummarisesTheCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Revision 10 is somebody else's, and has inherited the labels of Furrow's revision 9.
		secrets := []runtime.Object{helmSecret(9, "deployed", ReleaseLabels("abc", 9)), helmSecret(10, "pending-upgrade", ReleaseLabels("abc", 9))}
		got, _ := observe(t, false, secrets, shopObjects()...).after(time.Second)
		want := snapshot.Kubernetes{
			ObservedAt: got.ObservedAt, Answering: true, VIPLeaseHolder: "cp-0",
			Nodes:         map[string]snapshot.KubeNode{"cp-0": {Ready: true, Address: netip.MustParseAddr("192.0.2.1")}},
			Workloads:     map[string]snapshot.Workload{"shop/till": {Kind: "Deployment", Release: "till", Desired: 1, Ready: 1}},
			Releases:      map[string]snapshot.Release{"shop/till": {Revision: 10, Status: "pending-upgrade"}},
			LoadBalancers: map[string]snapshot.LoadBalancer{"shop/till": {}},
			Warnings:      []snapshot.KubeEvent{{Namespace: "shop", Kind: "DaemonSet", Name: "d", Reason: "FailedCreate"}},
			Pods: []snapshot.Pod{{
				Namespace: "shop", Name: "till-5d9-x", Workload: "shop/till", Restarts: 3, Image: "example.org/till:1",
				Reason: crashLoop, Message: "container app exited with code 1 (Error)", LastLog: []string{"fake logs"},
			}},
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{})); diff != "" {
			t.Errorf("snapshot (-want +got):\n%s", diff)
		}
	})
}

func TestObservePublishesOnlyChangesAndLeavesOldValuesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := observe(t, false, nil, shopObjects()...)
		before, count := o.after(time.Second)
		if _, err := o.CoordinationV1().Leases("kube-system").Update(t.Context(), vipLease(time.Now()), metav1.UpdateOptions{}); err != nil {
			t.Fatal(err)
		}
		if _, n := o.after(time.Minute); n != count {
			t.Errorf("a renewed lease published %d values", n-count)
		}
		if err := o.CoreV1().Nodes().Delete(t.Context(), "cp-0", metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
		if now, n := o.after(0); n != count+1 || len(now.Nodes) != 0 || len(before.Nodes) != 1 {
			t.Errorf("after a deletion: %d new values with nodes %v; the earlier value has %v", n-count, now.Nodes, before.Nodes)
		}
	})
}

func TestObserveThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := observe(t, true, nil, shopObjects()...)
		if k, n := o.after(10 * time.Minute); k.Answering || !strings.Contains(k.Error, "connection refused") || n != 1 {
			t.Fatalf("before the API: %d values, the last %+v; want one with the error", n, k)
		}
		o.down.Store(false)
		if k, _ := o.after(retryInterval + coalesce); !k.Answering || k.Error != "" {
			t.Fatalf("just after the API came up: %+v, want it answering", k)
		}
		o.down.Store(true)
		if k, _ := o.after(10 * time.Second); k.Answering || len(k.Nodes) != 1 {
			t.Fatalf("during an outage: %+v, want it silent with its last known node", k)
		}
		if err := o.CoreV1().Nodes().Delete(t.Context(), "cp-0", metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
		o.down.Store(false)
		if k, _ := o.after(time.Second); !k.Answering || len(k.Nodes) != 0 {
			t.Fatalf("after the outage: %+v, want the missed deletion seen", k)
		}
	})
}

func TestObserveReadsKubeVIPsLogWhileNobodyRenews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lease := vipLease(time.Now())
		o := observe(t, false, nil, lease, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "kube-system", Name: "kube-vip-x",
				OwnerReferences: []metav1.OwnerReference{{Kind: "DaemonSet", Name: "kube-vip", Controller: new(true)}},
			},
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		})
		if k, _ := o.after(2*vipLogInterval + time.Second); len(k.Pods[0].LastLog) == 0 {
			t.Errorf("with the lease unrenewed, pods = %+v, want a log", k.Pods)
		}
		if _, err := o.CoordinationV1().Leases("kube-system").Update(t.Context(), vipLease(time.Now()), metav1.UpdateOptions{}); err != nil {
			t.Fatal(err)
		}
		if k, _ := o.after(vipLogInterval); len(k.Pods[0].LastLog) > 0 {
			t.Errorf("after a renewal, pods = %+v, want no log", k.Pods)
		}
	})
}
