package verify

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubetesting "k8s.io/client-go/testing"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// withKubelets has each new pod get the state that end gives it: a message that starts with its exit code,
// "" to succeed, or "pending".
func withKubelets(t *testing.T, end func(pod string) string) *run {
	r, client := newRun(t)
	t.Cleanup(func() { r.space.stopBeating() })
	k := r.kubernetes.Load()
	for _, node := range []string{"demo-worker-0", "demo-worker-1"} {
		k.Pods = append(k.Pods, snapshot.Pod{Node: node, Workload: "longhorn-system/longhorn-manager", Ready: true})
	}
	client.PrependReactor("create", "pods", func(action kubetesting.Action) (bool, runtime.Object, error) {
		pod := action.(kubetesting.CreateAction).GetObject().(*corev1.Pod)
		container := corev1.ContainerStatus{}
		switch said := end(pod.Name); {
		case said == "pending":
		case said != "":
			container.State.Terminated = &corev1.ContainerStateTerminated{ExitCode: int32(said[0] - '0'), Message: said[2:]}
			pod.Status.Phase = corev1.PodFailed
		case strings.HasPrefix(pod.Name, "serve-"):
			container.Ready, pod.Status.PodIP = true, strings.TrimPrefix(pod.Name, "serve-")
		default:
			container.State.Terminated = &corev1.ContainerStateTerminated{}
		}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{container}
		return false, nil, nil
	})
	return r
}

func TestAnOldImageIsToldAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := withKubelets(t, func(string) string { return "2 flag provided but not defined: -test-pod\nUsage of /furrow-agent:" })
		began := time.Now()
		for _, c := range []check{{"pod-network", r.checkPodNetwork}, {"service", r.checkService}, {"volume", r.checkVolume}, {"ingress", r.checkIngress}} {
			expect(t, r.do(t.Context(), c), Skipped, "agent image")
		}
		if took := time.Since(began); took > 0 {
			t.Errorf("it waited %s", took)
		}
	})
}

func TestTestPods(t *testing.T) {
	for name, c := range map[string]struct {
		pod, ends      string
		failed, passes string
		says           string
	}{
		"one path is cut":    {"fetch-demo-cp-1", "1 demo-worker-0:8080: no answer\n", "pod-network", "service", "from demo-cp-1 to the pod on demo-worker-0"},
		"a Service is dead":  {"fetch-demo-cp-2", "1 :80: no answer\n", "service", "pod-network", "on 1 of 5 nodes"},
		"a client is killed": {"fetch-demo-cp-2", "9 ", "pod-network", "volume", "exited with 9"},
		"a node starts none": {"serve-demo-cp-0", "pending", "pod-network", "volume", "serve-demo-cp-0"},
		"the data is lost":   {"read-demo-worker-1", "1 /data/test: no such file", "volume", "service", "could not read"},
		"no claim binds":     {"write-demo-worker-0", "pending", "volume", "service", "does not bind"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := withKubelets(t, func(pod string) string { return map[string]string{c.pod: c.ends}[pod] })
				for _, each := range r.checks() {
					switch each.name {
					case c.failed:
						expect(t, r.do(t.Context(), each), Failed, c.says)
					case c.passes:
						expect(t, r.do(t.Context(), each), Passed, "pod")
					}
				}
			})
		})
	}
}
