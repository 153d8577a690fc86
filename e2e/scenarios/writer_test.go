//go:build e2e

package scenarios

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// writeLoop creates one ConfigMap after another through the cluster's endpoint, and prints each one's name and HTTP status.
const writeLoop = `i=0; while :; do i=$((i+1))
curl -s -m 3 -o /dev/null -w "w$i %{http_code}\n" --cacert "$1/ca" --cert "$1/crt" --key "$1/key" -H 'Content-Type: application/json' \
  -d "{\"metadata\": {\"name\": \"w$i\"}}" "$2/api/v1/namespaces/default/configmaps"; sleep 0.3; done`

// keepWriting starts a client that writes to the API. The returned function stops it, and checks that
// every write that was acknowledged is there.
func keepWriting(t *testing.T, cluster *operator.Cluster) (check func()) {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", cluster.Credentials("kubeconfig"))
	if err != nil {
		t.Fatal(err)
	}
	dir := cluster.Lab.Home()
	for name, content := range map[string][]byte{"ca": config.CAData, "crt": config.CertData, "key": config.KeyData} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	client := cluster.Lab.Start(labtest.Workstation, "sh", "-c", writeLoop, "sh", dir, config.Host)
	return func() {
		t.Helper()
		tried := strings.Split(strings.TrimSpace(client.Kill().Stdout), "\n")
		stored := strings.Fields(eventualKubectl(t, cluster, "get", "configmaps", "-o", "jsonpath={.items[*].metadata.name}"))
		acknowledged := 0
		for _, line := range tried {
			if name, created := strings.CutSuffix(line, " 201"); created {
				acknowledged++
				if !slices.Contains(stored, name) {
					t.Errorf("write %s was acknowledged, and is lost", name)
				}
			}
		}
		t.Logf("%d of %d writes were acknowledged", acknowledged, len(tried))
		if acknowledged*2 < len(tried) {
			t.Error("the API was away for most of the time")
		}
	}
}

// eventualKubectl rides out a move of the VIP.
func eventualKubectl(t *testing.T, cluster *operator.Cluster, args ...string) (printed string) {
	t.Helper()
	labtest.Eventually(t, operator.Patience, func() error {
		command := append([]string{"kubectl", "--kubeconfig", cluster.Credentials("kubeconfig"), "--request-timeout", "5s"}, args...)
		result := cluster.Lab.Run(labtest.Workstation, command...)
		printed = strings.TrimSpace(result.Stdout)
		return result.Err()
	})
	return printed
}
