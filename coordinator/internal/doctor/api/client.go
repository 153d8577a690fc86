// Package api talks to a Kubernetes API about any resource, by name, at whichever version it serves.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	requestTimeout   = 30 * time.Second
	discoveryTimeout = 10 * time.Second
)

// Client is the way to one cluster.
type Client struct {
	// Name is the kubeconfig's name for the cluster, and Server its URL without credentials.
	Name, Server string
	// Namespace is where to look when the credentials may not list every namespace.
	Namespace string
	rest      rest.Interface
}

// Connect reads a kubeconfig's context, or its current one if that is empty. It sends nothing.
func Connect(kubeconfig, contextName string) (*Client, error) {
	client, err := connect(kubeconfig, contextName)
	if err != nil {
		return nil, fmt.Errorf("use kubeconfig %s: %w", kubeconfig, err)
	}
	return client, nil
}

func connect(kubeconfig, contextName string) (*Client, error) {
	file, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return nil, err
	}
	if err := clientcmd.ResolveLocalPaths(file); err != nil {
		return nil, err
	}
	contextName = cmp.Or(contextName, file.CurrentContext)
	if contextName == "" && len(file.Contexts) == 1 {
		for only := range file.Contexts {
			contextName = only
		}
	}
	chosen := file.Contexts[contextName]
	if chosen == nil {
		return nil, fmt.Errorf("it has no context %q: name one that it has with --context", contextName)
	}
	if cluster := file.Clusters[chosen.Cluster]; cluster == nil || cluster.Server == "" {
		return nil, errors.New("its context names no cluster with a server")
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, contextName, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS, config.Timeout, config.UserAgent = -1, requestTimeout, "furrow-doctor"
	config.WarningHandlerWithContext = rest.NoWarnings{}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	untyped, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	server.User = nil
	return &Client{Name: chosen.Cluster, Server: server.String(), Namespace: chosen.Namespace, rest: untyped.RESTClient()}, nil
}

// Session is one look at a cluster. It is safe for concurrent use.
type Session struct {
	client *Client
	// versions holds each group's versions, the preferred one first.
	versions map[string][]string
	gaps     gapLog
}

// Open asks which APIs the cluster serves.
func (c *Client) Open(ctx context.Context) (*Session, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	data, err := send(ctx, c.rest.Get().AbsPath("/apis"))
	if err != nil {
		return nil, err
	}
	var list metav1.APIGroupList
	if json.Unmarshal(data, &list) != nil || len(list.Groups) == 0 {
		return nil, errors.New("the server answers, but not as a Kubernetes API")
	}
	session := &Session{client: c, versions: map[string][]string{"": {"v1"}}}
	for _, group := range list.Groups {
		for _, version := range group.Versions {
			session.versions[group.Name] = append(session.versions[group.Name], version.Version)
		}
	}
	return session, nil
}

// Groups reports which API groups the cluster serves.
func (s *Session) Groups() map[string]bool {
	groups := make(map[string]bool, len(s.versions))
	for group := range s.versions {
		groups[group] = true
	}
	return groups
}

// request tries each version of the resource's group, since one kind may lack the preferred version.
// The error is NotFound if no version has it.
func (s *Session) request(ctx context.Context, resource, namespace, name string, build func() *rest.Request) ([]byte, error) {
	plural, group, _ := strings.Cut(resource, ".")
	var (
		data []byte
		err  error = apierrors.NewNotFound(schema.GroupResource{Group: group, Resource: plural}, name)
	)
	for _, version := range s.versions[group] {
		root := path.Join("/apis", group, version)
		if group == "" {
			root = "/api/" + version
		}
		if namespace != "" {
			root = path.Join(root, "namespaces", namespace)
		}
		if data, err = send(ctx, build().AbsPath(root, plural, name)); !apierrors.IsNotFound(err) {
			break
		}
	}
	return data, err
}

// send returns the server's own words for an error, which DoRaw would drop.
func send(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	data, _ := result.Raw()
	return data, result.Error()
}
