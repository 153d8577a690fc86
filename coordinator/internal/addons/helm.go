package addons

import (
	"context"
	"fmt"
	"net/http"

	"helm.sh/helm/v3/pkg/action"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// connectHelm gives Helm the cluster through config alone: no kubeconfig file and no environment.
func connectHelm(ctx context.Context, config *rest.Config, namespace string) (*action.Configuration, error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &boundTransport{ctx, next} })
	direct, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("make the discovery client: %w", err)
	}
	cached := memory.NewMemCacheClient(direct)
	access := &helmAccess{config, namespace, cached, restmapper.NewDeferredDiscoveryRESTMapper(cached)}
	helm := &action.Configuration{}
	if err := helm.Init(access, namespace, "secret", discardLog); err != nil {
		return nil, fmt.Errorf("start Helm: %w", err)
	}
	return helm, nil
}

func discardLog(string, ...any) {}

// boundTransport ends every request when ctx does. Helm goes on writing in the background after its
// context ends, and a coordinator that has lost ownership must not.
type boundTransport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t *boundTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(request.Context())
	context.AfterFunc(t.ctx, cancel)
	return t.next.RoundTrip(request.WithContext(ctx))
}

// helmAccess implements genericclioptions.RESTClientGetter.
type helmAccess struct {
	config    *rest.Config
	namespace string
	discovery discovery.CachedDiscoveryInterface
	mapper    meta.RESTMapper
}

func (a *helmAccess) ToRESTConfig() (*rest.Config, error)    { return rest.CopyConfig(a.config), nil }
func (a *helmAccess) ToRESTMapper() (meta.RESTMapper, error) { return a.mapper, nil }

func (a *helmAccess) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return a.discovery, nil
}

// ToRawKubeConfigLoader is only asked for the namespace of objects that name none.
func (a *helmAccess) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	overrides := &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: a.namespace}}
	return clientcmd.NewDefaultClientConfig(*clientcmdapi.NewConfig(), overrides)
}
