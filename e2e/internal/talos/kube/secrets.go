package kube

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/config"
	configapi "github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/furrow-dev/furrow/e2e/internal/talos/pki"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const secretsDir = "/system/secrets/kubernetes"

func secret(name string) string { return secretsDir + "/" + name }

// writeSecrets writes the control plane's keys. A certificate shares a file with its key, so that
// the two change together.
func (k *Kubernetes) writeSecrets(cfg config.Provider) error {
	cluster := cfg.Cluster()
	if cluster.IssuingCA() == nil || cluster.AggregatorCA() == nil || cluster.ServiceAccount() == nil {
		return errors.New("the config lacks cluster.ca, cluster.aggregatorCA or cluster.serviceAccount")
	}
	files := map[string][]byte{
		"roots.crt": roots(cfg), "ca.crt": cluster.IssuingCA().Crt, "ca.key": cluster.IssuingCA().Key,
		"etcd-ca.crt": cluster.Etcd().CA().Crt, "aggregator-ca.crt": cluster.AggregatorCA().Crt,
		"service-account.key": cluster.ServiceAccount().Key, "encryption.json": encryption(cluster.SecretboxEncryptionSecret()),
	}
	var failures []error
	issue := func(file string, authority *pki.Pair, name string, groups ...string) {
		pair, err := pki.Issue(authority, pki.Subject{CommonName: name, Groups: groups, Client: true})
		if failures = append(failures, err); err == nil {
			files[file] = slices.Concat(pair.Crt, pair.Key)
		}
	}
	issue("kubelet-client.pem", cluster.IssuingCA(), constants.KubernetesAPIServerKubeletClientCommonName, constants.KubernetesAdminCertOrganization)
	issue("etcd-client.pem", cluster.Etcd().CA(), "kube-apiserver")
	issue("front-proxy-client.pem", cluster.AggregatorCA(), "front-proxy-client")
	for _, name := range []string{"controller-manager", "scheduler"} {
		access, err := certifiedKubeconfig(cfg, localServer(cfg), pki.Subject{CommonName: "system:kube-" + name})
		files[name+".kubeconfig"], failures = access, append(failures, err)
	}
	names, _ := k.servingNames()
	return errors.Join(append(failures, k.sys.WriteFiles(secretsDir, files), k.writeServingCertificate(names))...)
}

func encryption(secretbox string) []byte {
	providers := `{"identity": {}}`
	if secretbox != "" {
		providers = fmt.Sprintf(`{"secretbox": {"keys": [{"name": "key2", "secret": %q}]}}, %s`, secretbox, providers)
	}
	return fmt.Appendf(nil, `{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
"resources": [{"resources": ["secrets"], "providers": [%s]}]}`, providers)
}

func (k *Kubernetes) servingNames() ([]string, bool) {
	cluster := k.sys.Config.Get().Cluster()
	names := slices.Concat(k.sys.Names(), cluster.CertSANs(), []string{
		cluster.Endpoint().Hostname(), "localhost", "127.0.0.1",
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + cluster.Network().DNSDomain(),
	})
	addresses, _ := cluster.Network().APIServerIPs() // the validator has parsed the subnets
	for _, address := range addresses {
		names = append(names, address.String())
	}
	slices.Sort(names)
	return slices.Compact(names), true
}

func (k *Kubernetes) writeServingCertificate(names []string) error {
	pair, err := pki.Issue(k.sys.Config.Get().Cluster().IssuingCA(),
		pki.Subject{CommonName: "kube-apiserver", Groups: []string{"kube-master"}, Names: names, Server: true})
	if err != nil {
		return err
	}
	return k.sys.WriteFile(secret("apiserver.pem"), slices.Concat(pair.Crt, pair.Key), 0o600)
}

// renewServingCertificate follows the node's names. The API server notices the new file by itself.
func (k *Kubernetes) renewServingCertificate(ctx context.Context) {
	system.Follow(ctx, k.sys, k.servingNames, func(_ context.Context, names []string) {
		k.sys.Logs.Report("secrets.KubernetesDynamicCertsController", k.writeServingCertificate(names))
	})
}

// writeAdmission names the file after its contents, so that a change restarts the API server.
func (k *Kubernetes) writeAdmission(plugins []configapi.AdmissionPlugin) (string, error) {
	entries := []map[string]any{}
	for _, plugin := range plugins {
		entries = append(entries, map[string]any{"name": plugin.Name(), "configuration": plugin.Configuration()})
	}
	content, err := json.Marshal(map[string]any{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": entries})
	if err != nil {
		return "", fmt.Errorf("encode admission config: %w", err)
	}
	file := secret(fmt.Sprintf("admission-%.4x.json", sha256.Sum256(content)))
	return file, k.sys.WriteFile(file, content, 0o600)
}
