package verify

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
)

func TestRemoveTakesOnlyWhatIsOursOrAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset(
			&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: spacePrefix + "unlabelled"}},
			&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "labelled", Labels: map[string]string{spaceLabel: "true"}}},
		)
		ours, live, killed := newWorkspace(client), newWorkspace(client), newWorkspace(client)
		for _, w := range []*workspace{ours, live, killed} {
			must(t, w.create(t.Context()))
		}
		defer live.stopBeating()
		time.Sleep(5 * time.Second)
		killed.stopBeating()

		if said, err := ours.remove(t.Context(), time.Minute); err != nil || said != "the test objects are gone, with those of 1 earlier run" {
			t.Errorf("remove: %q, %v", said, err)
		}
		list, err := client.CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{})
		must(t, err)
		var left []string
		for _, namespace := range list.Items {
			left = append(left, namespace.Name)
		}
		if diff := cmp.Diff([]string{"labelled", spacePrefix + "unlabelled", live.name}, left, cmpopts.SortSlices(func(a, b string) bool { return a < b })); diff != "" {
			t.Errorf("namespaces (-want +got):\n%s", diff)
		}
	})
}

func TestAnInterruptStillRemovesARetainedVolume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		w, volumes := newWorkspace(client), client.CoreV1().PersistentVolumes()
		must(t, w.create(t.Context()))
		want := map[string]corev1.PersistentVolumeReclaimPolicy{"pvc-1": "Delete", "made-beforehand": "Retain"}
		for name := range want {
			_, err := volumes.Create(t.Context(), &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
				ClaimRef: &corev1.ObjectReference{Namespace: w.name, UID: types.UID("1")}, PersistentVolumeReclaimPolicy: "Retain",
			}}, metav1.CreateOptions{})
			must(t, err)
		}
		interrupted, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := w.remove(interrupted, time.Minute)
		must(t, err)
		if _, err := client.CoreV1().Namespaces().Get(t.Context(), w.name, metav1.GetOptions{}); err == nil {
			t.Error("the namespace is still there")
		}
		for name, policy := range want {
			if volume, err := volumes.Get(t.Context(), name, metav1.GetOptions{}); err != nil || volume.Spec.PersistentVolumeReclaimPolicy != policy {
				t.Errorf("volume %s: %v, %v; want %s", name, volume.Spec.PersistentVolumeReclaimPolicy, err, policy)
			}
		}
	})
}
