package verify

import (
	"context"
	"fmt"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
)

// The console's names, as its chart makes them.
const (
	consoleService  = "butler-console-frontend"
	consoleSecret   = "butler-console-admin"
	consolePassword = "admin-password"
)

func (r *run) checkConsole(ctx context.Context) (string, error) {
	console, planned := r.graph.Addon(addons.ButlerConsole)
	if !planned {
		return "", skip("the cluster has no console")
	}
	_, routed := r.graph.Addon(addons.Traefik)
	return r.soon(ctx, func(ctx context.Context) (string, error) {
		if err := r.consoleObjects(ctx, console.Namespace); err != nil {
			return "", err
		}
		const present = "its Service and admin password exist"
		if !r.spec.Addons.Console.Ingress.Enabled || !routed {
			return present + "; it has no ingress to ask", nil
		}
		ingresses, err := r.kube.Typed.NetworkingV1().Ingresses(console.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return "", fmt.Errorf("list the console's Ingresses: %w", err)
		}
		url, class := consoleURL(ingresses.Items)
		switch {
		case url == "":
			return "", &failure{
				"the console has no Ingress", seen(byKubernetes, "no Ingress in %s leads to Service %s", console.Namespace, consoleService),
				"Create it again from `helm -n " + console.Namespace + " get manifest " + console.Name + "`.",
			}
		case class != addons.Traefik:
			return present + "; its Ingress is of class " + class + ", which was not asked", nil
		}
		address, _, err := r.request(ctx, url)
		return fmt.Sprintf("%s answers on %s, and the admin password exists", url, address), err
	})
}

func (r *run) consoleObjects(ctx context.Context, namespace string) error {
	core := r.kube.Typed.CoreV1()
	fix := "Create it again from `helm -n " + namespace + " get manifest " + addons.ButlerConsole + "`."
	if _, err := core.Services(namespace).Get(ctx, consoleService, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return &failure{"the console has no Service", seen(byKubernetes, "%v", err), fix}
	} else if err != nil {
		return fmt.Errorf("read Service %s: %w", consoleService, err)
	}
	secret, err := core.Secrets(namespace).Get(ctx, consoleSecret, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("read Secret %s: %w", consoleSecret, err)
	}
	if err != nil || len(secret.Data[consolePassword]) == 0 {
		return &failure{"the console has no admin password", seen(byKubernetes, "there is no %s in Secret %s/%s", consolePassword, namespace, consoleSecret), fix}
	}
	return nil
}

// consoleURL finds the Ingress of the console's front page. Traefik's class is the default one.
func consoleURL(ingresses []networkingv1.Ingress) (url, class string) {
	for _, ingress := range ingresses {
		scheme := "http://"
		if len(ingress.Spec.TLS) > 0 {
			scheme = "https://"
		}
		for _, rule := range ingress.Spec.Rules {
			for _, path := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
				if service := path.Backend.Service; service != nil && service.Name == consoleService && rule.Host != "" {
					return scheme + rule.Host + path.Path, ptr.Deref(ingress.Spec.IngressClassName, addons.Traefik)
				}
			}
		}
	}
	return "", ""
}
