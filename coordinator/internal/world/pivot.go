package world

import (
	"context"
	"fmt"
	"os"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/resource"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
	"github.com/furrow-dev/furrow/manifests"
)

// deployStandby starts the coordinator on the control planes, with a copy of the record.
func (w *World) deployStandby(ctx context.Context, s *situation.Situation) error {
	for _, name := range []string{"coordinator/crd.yaml", "coordinator/access.yaml"} {
		manifest, err := manifests.FS.ReadFile(name)
		if err != nil {
			return err
		}
		if err := w.Kube.ApplyYAML(ctx, manifest); err != nil {
			return err
		}
	}
	if err := w.copyRecord(ctx, s); err != nil {
		return err
	}
	pods, err := w.coordinatorPods(s)
	if err != nil {
		return err
	}
	return w.Kube.Apply(ctx, rootsConfigMap(), pods)
}

// handOver copies the record once more and changes the Lease's owner. That change is the commit:
// before it the workstation owns the cluster, and after it the standby does, whoever dies when.
func (w *World) handOver(ctx context.Context, s *situation.Situation, hold *harvester.Hold) error {
	if err := w.copyRecord(ctx, s); err != nil {
		return err
	}
	return hold.Transfer(ctx, harvester.OwnerCluster)
}

func (w *World) copyRecord(ctx context.Context, s *situation.Situation) error {
	return resource.Cluster{Kube: w.Kube, Name: s.Record.Name()}.Put(ctx, s.Record, w.Secrets)
}

func (w *World) coordinatorPods(s *situation.Situation) (*appsv1.DaemonSet, error) {
	manifest, err := manifests.FS.ReadFile("coordinator/daemonset.yaml")
	if err != nil {
		return nil, err
	}
	var pods appsv1.DaemonSet
	if err := yaml.UnmarshalStrict(manifest, &pods); err != nil {
		return nil, fmt.Errorf("decode the coordinator's manifest: %w", err)
	}
	container := &pods.Spec.Template.Spec.Containers[0]
	container.Image = images.Reference(s.Spec.Images.Registry, images.Coordinator, s.Record.Images.Coordinator)
	container.Args = append(container.Args, "--cluster="+s.Record.Name())
	if s.Spec.Images.Registry == "" {
		container.Args = append(container.Args, "--images-from=https://"+s.Local.Registry.String())
	}
	// Each pivot has its own pods, which read the record that it has just copied.
	container.Env = append(container.Env, corev1.EnvVar{Name: steps.EpochVariable, Value: strconv.FormatInt(s.Record.Epoch, 10)})
	// A standby reads its credentials once, so new ones must restart it.
	pods.Spec.Template.Annotations = map[string]string{
		"furrow.dev/credentials": w.Secrets.CredentialsDigest(),
	}
	return &pods, nil
}

// rootsConfigMap holds the workstation's CA roots, since the coordinator's image has none.
func rootsConfigMap() *corev1.ConfigMap {
	var roots []byte
	for _, path := range []string{
		os.Getenv("SSL_CERT_FILE"),
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if bundle, err := os.ReadFile(path); err == nil {
			roots = bundle
			break
		}
	}
	return &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: steps.Namespace, Name: "furrow-ca-roots"},
		BinaryData: map[string][]byte{"roots.pem": roots},
	}
}
