package capimove

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const requestTimeout = time.Minute

// Side is the way to the source or the target.
type Side struct {
	// Server is the API's URL, without credentials.
	Server     string
	kubeconfig string
	context    string
	typed      kubernetes.Interface
	untyped    dynamic.Interface
}

// Connect reads a kubeconfig's context, or its current one if that is empty. It sends nothing.
func Connect(kubeconfig, contextName string) (*Side, error) {
	side := &Side{kubeconfig: kubeconfig, context: contextName}
	if err := side.connect(); err != nil {
		return nil, fmt.Errorf("use kubeconfig %s: %w", kubeconfig, err)
	}
	return side, nil
}

func (s *Side) connect() error {
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: s.kubeconfig}).Load()
	if err != nil {
		return err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, s.context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("it has no current context with a server: name a context, or give another file")
	} else if err != nil {
		return err
	}
	config.QPS, config.Timeout, config.UserAgent = -1, requestTimeout, "furrow-pivot"
	config.WarningHandlerWithContext = rest.NoWarnings{}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return err
	}
	server.User = nil
	s.Server = server.String()
	if s.typed, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	s.untyped, err = dynamic.NewForConfig(config)
	return err
}

// identity tells clusters apart, whatever address they are reached by.
func (s *Side) identity(ctx context.Context) (types.UID, error) {
	namespace, err := s.typed.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return namespace.UID, nil
}

// command is a command line for the operator to run against this side.
func (s *Side) command(program, format string, args ...any) string {
	line := fmt.Sprintf("%s %s --kubeconfig %s", program, fmt.Sprintf(format, args...), s.kubeconfig)
	if s.context != "" {
		line += " --context " + s.context
	}
	return "`" + line + "`"
}

// fields is a JSON merge patch, in which nil removes a key.
type fields map[string]any

// patch changes the object only if it is still as it was read.
func patch(ctx context.Context, resource dynamic.ResourceInterface, o object, metadata, spec fields) (object, error) {
	metadata["resourceVersion"] = o.GetResourceVersion()
	body := fields{"metadata": metadata}
	if spec != nil {
		body["spec"] = spec
	}
	data, err := json.Marshal(body)
	if err != nil {
		return object{}, err
	}
	patched, err := resource.Patch(ctx, o.GetName(), types.MergePatchType, data, metav1.PatchOptions{})
	return object{patched}, err
}
