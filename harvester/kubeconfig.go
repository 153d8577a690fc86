package harvester

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// LoadKubeconfig reads the file's current context, or its only one, and inlines the files that it names.
func LoadKubeconfig(path string) (Kubeconfig, error) {
	kubeconfig, err := loadKubeconfig(path)
	if err != nil {
		return Kubeconfig{}, fmt.Errorf("read Harvester kubeconfig %s: %w", path, err)
	}
	return kubeconfig, nil
}

func loadKubeconfig(path string) (Kubeconfig, error) {
	config, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return Kubeconfig{}, err
	}
	if err := keepCurrentContext(config); err != nil {
		return Kubeconfig{}, err
	}
	current := config.Contexts[config.CurrentContext]
	cluster, user := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
	if cluster == nil || user == nil {
		return Kubeconfig{}, fmt.Errorf("context %q must name both a cluster and a user", config.CurrentContext)
	}
	server, err := url.Parse(cluster.Server)
	if err != nil || server.Host == "" {
		return Kubeconfig{}, fmt.Errorf("the server of cluster %q is not a URL such as https://HOST:6443", current.Cluster)
	}
	if err := inlineFiles(config, user); err != nil {
		return Kubeconfig{}, err
	}
	data, err := clientcmd.Write(*config)
	if err != nil {
		return Kubeconfig{}, err
	}
	return Kubeconfig{
		Data:       data,
		Server:     server.Redacted(),
		ExecPlugin: user.Exec != nil || user.AuthProvider != nil,
		Insecure:   cluster.InsecureSkipTLSVerify || server.Scheme != "https",
	}, nil
}

func keepCurrentContext(config *clientcmdapi.Config) error {
	names := slices.Sorted(maps.Keys(config.Contexts))
	if len(names) == 0 {
		return errors.New("it has no context: download a kubeconfig from Harvester's Support page")
	}
	if config.CurrentContext == "" && len(names) == 1 {
		config.CurrentContext = names[0]
	}
	if !slices.Contains(names, config.CurrentContext) {
		return fmt.Errorf("current-context is %q: set it to one of %s", config.CurrentContext, strings.Join(names, ", "))
	}
	return clientcmdapi.MinifyConfig(config)
}

func inlineFiles(config *clientcmdapi.Config, user *clientcmdapi.AuthInfo) error {
	if err := clientcmd.ResolveLocalPaths(config); err != nil {
		return err
	}
	if user.TokenFile != "" {
		token, err := os.ReadFile(user.TokenFile)
		if err != nil {
			return err
		}
		user.Token, user.TokenFile = strings.TrimSpace(string(token)), ""
	}
	return clientcmdapi.FlattenConfig(config)
}
