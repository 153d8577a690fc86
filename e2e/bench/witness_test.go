//go:build bench

package bench

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

const witnessArgument = "witness"

func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == witnessArgument {
		panic(witness(os.Args[2], os.Args[3], os.Args[4]))
	}
	m.Run()
}

// startWitness has this program follow the new cluster's API from inside the lab, whose log knows
// nothing of that API's objects.
func startWitness(b *testing.B, cluster *operator.Cluster) *labtest.Process {
	self, err := os.Executable()
	check(b, err)
	server := "https://" + cluster.Lab.AwaitAddress(patience, cluster.ControlPlane(0)) + ":6443"
	return cluster.Lab.Start(labtest.Workstation, self, witnessArgument, cluster.Lab.Dir, cluster.Credentials("kubeconfig"), server)
}

// witness returns only if it cannot start.
func witness(dir, kubeconfig, server string) error {
	log, err := events.Open(dir, "kubernetes")
	if err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags(server, kubeconfig)
	if err != nil {
		return err
	}
	config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	ctx, core, apps := context.Background(), client.CoreV1(), client.AppsV1()
	for core.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() != nil {
		time.Sleep(100 * time.Millisecond)
	}
	notes := &notes{log: log}
	for _, open := range []func(context.Context, metav1.ListOptions) (watch.Interface, error){
		core.Namespaces().Watch, core.Nodes().Watch, core.Pods("").Watch, core.PersistentVolumeClaims("").Watch,
		apps.DaemonSets("").Watch, apps.Deployments("").Watch,
	} {
		go func() {
			for ; ; time.Sleep(100 * time.Millisecond) {
				if changes, err := open(ctx, metav1.ListOptions{}); err == nil {
					for change := range changes.ResultChan() {
						notes.take(change.Object)
					}
				}
			}
		}()
	}
	select {}
}

// notes logs each fact once.
type notes struct {
	log  *events.Log
	seen sync.Map
}

func (n *notes) once(holds bool, write func(name, subject, detail string), name, subject string) {
	if !holds {
		return
	}
	if _, seen := n.seen.LoadOrStore(name+" "+subject, true); !seen {
		write(name, subject, "")
	}
}

func (n *notes) take(object runtime.Object) {
	workload := func(meta metav1.ObjectMeta, ready int32) {
		n.once(true, n.log.Request, created, "workload/"+meta.Namespace+"/"+meta.Name)
		n.once(ready > 0, n.log.Condition, workloadUp, meta.Namespace+"/"+meta.Name)
	}
	switch o := object.(type) {
	case *corev1.Namespace:
		n.once(true, n.log.Request, created, "namespace/"+o.Name)
	case *corev1.PersistentVolumeClaim:
		n.once(true, n.log.Request, created, "claim/"+o.Namespace+"/"+o.Name)
	case *appsv1.Deployment:
		workload(o.ObjectMeta, o.Status.ReadyReplicas)
	case *appsv1.DaemonSet:
		workload(o.ObjectMeta, o.Status.NumberReady)
	case *corev1.Node:
		for _, c := range o.Status.Conditions {
			// The first worker is the signal, so all share a subject.
			n.once(c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue && strings.Contains(o.Name, "-worker-"), n.log.Condition, workerReady, "")
		}
	case *corev1.Pod:
		// A Deployment serves with one pod, and a DaemonSet needs each.
		if owner := metav1.GetControllerOf(o); owner != nil && owner.Kind == "DaemonSet" {
			for _, c := range o.Status.Conditions {
				n.once(c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue, n.log.Condition, workloadUp, o.Namespace+"/"+o.Name)
			}
		}
	}
}
