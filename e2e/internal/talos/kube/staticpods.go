package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const (
	staticPodAddress    = "127.0.0.1:10240"
	staticPodController = "k8s.StaticPodServerController"
)

// serveStaticPods serves the config's pods and the control plane's as one list, unchecked. kubelet
// refuses all of it for one invalid pod.
func (k *Kubernetes) serveStaticPods(ctx context.Context) {
	list := system.NewValue[[]byte](k.sys)
	server := &http.Server{
		Addr: staticPodAddress, ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(list.Get()) }),
	}
	defer server.Close()
	go func() {
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			k.sys.Logs.Report(staticPodController, err)
		}
	}()

	type pods struct {
		Configured   []map[string]any
		ControlPlane []corev1.Pod
	}
	system.Follow(ctx, k.sys, func() (pods, bool) {
		return pods{k.sys.Config.Get().Machine().Pods(), k.controlPlane.Get()}, true
	}, func(_ context.Context, wanted pods) {
		encoded, statuses, err := podList(wanted.Configured, wanted.ControlPlane)
		if k.sys.Logs.Report(staticPodController, err); err == nil {
			system.Replace(k.sys.Resources, statuses)
			list.Set(encoded)
		}
	})
}

func podList(configured []map[string]any, controlPlane []corev1.Pod) ([]byte, []*k8s.StaticPod, error) {
	var statuses []*k8s.StaticPod
	items := []map[string]any{}
	add := func(id string, pod map[string]any) {
		status := k8s.NewStaticPod(k8s.NamespaceName, id)
		status.TypedSpec().Pod = pod
		statuses, items = append(statuses, status), append(items, pod)
	}
	for _, pod := range configured {
		object := unstructured.Unstructured{Object: pod}
		namespace := object.GetNamespace()
		if namespace == "" {
			namespace = corev1.NamespaceDefault
		}
		add(namespace+"-"+object.GetName(), pod)
	}
	for _, pod := range controlPlane {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&pod)
		if err != nil {
			return nil, nil, fmt.Errorf("encode pod %s: %w", pod.Name, err)
		}
		add(pod.Name, fields)
	}
	encoded, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "PodList", "items": items})
	return encoded, statuses, err
}

// watchStaticPods asks kubelet, which answers only while an API server can authorise the question.
func (k *Kubernetes) watchStaticPods(ctx context.Context) {
	const controller = "k8s.KubeletStaticPodController"
	client, err := kubeletClient(k.sys.Config.Get())
	if k.sys.Logs.Report(controller, err); err != nil {
		return
	}
	for system.Sleep(ctx, k.sys.Timing.StaticPodStatus) && k.sys.Await(ctx, func() bool { return k.sys.Up("kubelet") }) {
		k.sys.Retry(ctx, controller, k.sys.Timing.StaticPodStatus, func() error {
			var pods corev1.PodList
			if err := client.CoreV1().RESTClient().Get().AbsPath("/pods").Timeout(requestTimeout).Do(ctx).Into(&pods); err != nil {
				return fmt.Errorf("error refreshing pod status: %w", err)
			}
			return k.publishPodStatuses(pods.Items)
		})
	}
}

func kubeletClient(cfg config.Provider) (*kubernetes.Clientset, error) {
	access, err := adminAccess(cfg, fmt.Sprintf("https://127.0.0.1:%d", constants.KubeletPort))
	if err != nil {
		return nil, err
	}
	access.Insecure, access.CAData = true, nil // kubelet signs its own serving certificate
	return kubernetes.NewForConfig(access)
}

func (k *Kubernetes) publishPodStatuses(pods []corev1.Pod) error {
	var (
		statuses []*k8s.StaticPodStatus
		problems []string
	)
	for _, pod := range pods {
		if pod.Annotations["kubernetes.io/config.source"] == "api" {
			continue
		}
		id := pod.Namespace + "/" + pod.Name
		status := k8s.NewStaticPodStatus(k8s.NamespaceName, id)
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&pod.Status)
		if err != nil {
			return fmt.Errorf("encode status of %s: %w", id, err)
		}
		status.TypedSpec().PodStatus = fields
		statuses = append(statuses, status)
		switch phase := pod.Status.Phase; {
		case phase == corev1.PodRunning && !podReady(pod):
			problems = append(problems, id+" not ready")
		case phase != corev1.PodRunning && phase != corev1.PodSucceeded:
			problems = append(problems, id+" "+strings.ToLower(string(phase)))
		}
	}
	system.Replace(k.sys.Resources, statuses)
	slices.Sort(problems)
	k.sys.PodProblems.Set(strings.Join(problems, ", "))
	return nil
}

// forgetPodStatuses is for when kubelet has stopped. Their going is what makes a node give up its VIP.
func (k *Kubernetes) forgetPodStatuses() {
	system.Replace(k.sys.Resources, []*k8s.StaticPodStatus(nil))
}

func podReady(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
