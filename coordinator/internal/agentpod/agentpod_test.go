package agentpod

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/pki"
)

func TestStaticPodIsOneThatKubeletAccepts(t *testing.T) {
	spec := Static("image").Spec
	container := spec.Containers[0]
	if spec.ServiceAccountName != "" || len(spec.ImagePullSecrets)+len(container.Env)+len(container.EnvFrom) > 0 || container.ReadinessProbe != nil {
		t.Errorf("the pod depends on something outside the node: %+v", spec)
	}
	for _, volume := range spec.Volumes {
		if volume.HostPath == nil || volume.HostPath.Type != nil {
			t.Errorf("volume %s is not a host path without a type", volume.Name)
		}
	}
	// The agent's own tests run it with these.
	want := &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"NET_RAW"}}
	if diff := cmp.Diff(want, container.SecurityContext.Capabilities); diff != "" {
		t.Errorf("capabilities (-want +got):\n%s", diff)
	}
}

func TestFilesAreSecretAndWithinThePodsReach(t *testing.T) {
	authority, err := pki.NewAuthority("uid")
	if err != nil {
		t.Fatal(err)
	}
	pair, err := authority.NodeCertificate("reader", 0)
	if err != nil {
		t.Fatal(err)
	}
	files, err := Files(authority, "cp-0", 1, TalosCredentials{CA: authority.CertPEM, Cert: pair.CertPEM, Key: pair.KeyPEM})
	if err != nil || len(files) != 2 {
		t.Fatalf("got %d files and %v, want 2", len(files), err)
	}
	mounted := Static("image").Spec.Volumes[0].HostPath.Path
	for _, file := range files {
		if !strings.HasPrefix(file.Path, "/var/") || !strings.HasPrefix(file.Path, mounted+"/") || file.Mode != 0o600 {
			t.Errorf("%s has mode %v, want 0600 and a path under /var and %s", file.Path, file.Mode, mounted)
		}
		if strings.Contains(file.Content, string(authority.KeyPEM)) {
			t.Errorf("%s holds the CA's key", file.Path)
		}
	}
	if _, err := Files(authority, "cp-0", 1, TalosCredentials{CA: authority.CertPEM, Cert: pair.CertPEM, Key: authority.KeyPEM}); err == nil {
		t.Error("accepted a Talos reader whose key is not its own")
	}
}
