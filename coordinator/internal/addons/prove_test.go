package addons

import (
	"errors"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

func fakeInstaller(objects ...runtime.Object) (*Installer, *fake.Clientset) {
	api := fake.NewSimpleClientset(objects...)
	api.PrependReactor("create", "*", func(action k8stesting.Action) (bool, runtime.Object, error) {
		object := action.(k8stesting.CreateAction).GetObject().(metav1.Object)
		object.SetCreationTimestamp(metav1.Now())
		object.SetUID("1")
		return false, nil, nil
	})
	return NewInstaller(&kube.Client{Typed: api}, ""), api
}

func TestWebhookFailuresAreToldApart(t *testing.T) {
	const call = `Internal error occurred: failed calling webhook "w": failed to call webhook: Post "https://w.shop.svc:443/validate?timeout=10s": `
	for message, reason := range map[string]string{
		call + `no endpoints available for service "w"`:                                           ReasonWebhookNoEndpoints,
		call + "tls: failed to verify certificate: x509: certificate signed by unknown authority": ReasonWebhookX509,
		call + "context deadline exceeded":                                                        ReasonWebhookTimeout,
		call + "dial tcp 192.0.2.1:443: connect: connection refused":                              ReasonWebhookRefused,
		`admission webhook "w" denied the request: CIDR overlaps`:                                 ReasonWebhookRefused,
	} {
		wantError(t, classify(errors.New(message)), reason, false, message)
	}
	if err, known := errors.AsType[*Error](classify(errors.New("x509: certificate has expired"))); known {
		t.Errorf("the API server's own certificate was taken for %s", err.Reason())
	}
}

func TestASlowClaimBindsOnALaterAttemptAndIsRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		installer, api := fakeInstaller(
			&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "longhorn"}},
			&corev1.PersistentVolume{
				ObjectMeta: metav1.ObjectMeta{Name: "pvc-1"},
				Spec:       corev1.PersistentVolumeSpec{PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimRetain},
			},
		)
		longhorn := planned(t, cluster(1, 0, 1), Longhorn)
		claims := api.CoreV1().PersistentVolumeClaims(longhorn.Namespace)
		if err := installer.Prove(t.Context(), longhorn, false); err == nil {
			t.Fatal("a claim that nothing provisions was taken as proof")
		}
		claim := must(claims.Get(t.Context(), testClaim, metav1.GetOptions{}))(t)
		claim.Spec.VolumeName, claim.Status.Phase = "pvc-1", corev1.ClaimBound
		time.AfterFunc(bindWait/2, func() {
			if _, err := claims.Update(t.Context(), claim, metav1.UpdateOptions{}); err != nil {
				t.Error(err)
			}
		})
		if err := installer.Prove(t.Context(), longhorn, false); err != nil {
			t.Fatal(err)
		}
		left := must(claims.List(t.Context(), metav1.ListOptions{}))(t).Items
		policy := must(api.CoreV1().PersistentVolumes().Get(t.Context(), "pvc-1", metav1.GetOptions{}))(t).Spec.PersistentVolumeReclaimPolicy
		if len(left) != 0 || policy != corev1.PersistentVolumeReclaimDelete {
			t.Errorf("%d claims are left and the volume's policy is %s, want none and Delete", len(left), policy)
		}
	})
}

func TestAClaimThatNeverBindsIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		installer, api := fakeInstaller(&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "longhorn"}})
		longhorn := planned(t, cluster(1, 0, 1), Longhorn)
		start := time.Now()
		for time.Since(start) <= claimLifetime+bindWait {
			if err := installer.Prove(t.Context(), longhorn, false); err == nil || !strings.Contains(err.Error(), "has not bound") {
				t.Fatalf("got %v, want the claim not bound", err)
			}
		}
		claim := must(api.CoreV1().PersistentVolumeClaims(longhorn.Namespace).Get(t.Context(), testClaim, metav1.GetOptions{}))(t)
		if !claim.CreationTimestamp.After(start) {
			t.Error("the first claim is still there")
		}
	})
}

func TestTraefikMustAnswer(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	installer, _ := fakeInstaller(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "traefik", Name: "traefik"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: int32(listener.Addr().(*net.TCPAddr).Port)}}},
		Status:     corev1.ServiceStatus{LoadBalancer: corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{IP: "127.0.0.1"}}}},
	})
	traefik := planned(t, cluster(1, 0, 1), Traefik)
	if err := installer.Prove(t.Context(), traefik, false); err != nil {
		t.Error(err)
	}
	listener.Close()
	if err := installer.Prove(t.Context(), traefik, false); err == nil {
		t.Error("a closed port was taken as proof")
	}
}

func TestLabelStorage(t *testing.T) {
	for disks, want := range map[int]metav1.ObjectMeta{
		0: {Name: "c-cp-0", Labels: map[string]string{"kept": "yes", diskLabel: "true"}},
		2: {Name: "c-cp-0", Labels: map[string]string{"kept": "yes", diskLabel: "config"}, Annotations: map[string]string{
			disksAnnotation: `[{"name":"longhorn","path":"/var/mnt/longhorn","allowScheduling":true},` +
				`{"name":"longhorn-1","path":"/var/mnt/longhorn-1","allowScheduling":true}]`,
		}},
	} {
		before := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "c-cp-0", Labels: map[string]string{"kept": "yes"}}}
		installer, api := fakeInstaller(before)
		if err := installer.LabelStorage(t.Context(), cluster(1, 0, disks).Nodes()[0]); err != nil {
			t.Fatal(err)
		}
		after := must(api.CoreV1().Nodes().Get(t.Context(), "c-cp-0", metav1.GetOptions{}))(t)
		if diff := cmp.Diff(want, after.ObjectMeta); diff != "" {
			t.Errorf("node with %d disks (-want +got):\n%s", disks, diff)
		}
		if StorageLabelled(snapshot.KubeNode{Labels: before.Labels}) || !StorageLabelled(snapshot.KubeNode{Labels: after.Labels}) {
			t.Errorf("StorageLabelled does not tell %v from %v", before.Labels, after.Labels)
		}
	}
}
