package verify

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
)

const requestTimeout = 4 * time.Second

func (r *run) checkIngress(ctx context.Context) (string, error) {
	if _, planned := r.graph.Addon(addons.Traefik); !planned {
		return "", skip("the cluster has no ingress controller")
	}
	if servers, err := r.servers.get(ctx, r.startServers); len(servers) == 0 {
		return "", err
	}
	host := r.space.name + ".furrow.invalid"
	if _, err := r.kube.Typed.NetworkingV1().Ingresses(r.space.name).Create(ctx, newIngress(host), metav1.CreateOptions{}); err != nil {
		return "", refused("Ingress", err)
	}
	return r.soon(ctx, func(ctx context.Context) (string, error) {
		address, body, err := r.request(ctx, "http://"+host+"/")
		if err == nil && !strings.HasPrefix(body, r.space.name) {
			err = &failure{
				"the answer through the ingress is not the test pod's", seen(byWorkstation, "%s answered %.60q for host %s", address, body, host),
				"See that no other machine has the address, and that no route of Traefik's takes every host.",
			}
		}
		return fmt.Sprintf("a request to %s reached a test pod through a new Ingress", address), err
	})
}

func newIngress(host string) *networkingv1.Ingress {
	backend := networkingv1.IngressBackend{
		Service: &networkingv1.IngressServiceBackend{Name: serviceName, Port: networkingv1.ServiceBackendPort{Number: servicePort}},
	}
	paths := []networkingv1.HTTPIngressPath{{Path: "/", PathType: new(networkingv1.PathTypePrefix), Backend: backend}}
	return &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Name: serviceName},
		Spec: networkingv1.IngressSpec{
			IngressClassName: new(addons.Traefik),
			Rules: []networkingv1.IngressRule{{
				Host: host, IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{Paths: paths}},
			}},
		},
	}
}

// request gets the start of a page from Traefik, and fails unless the status is 200.
func (r *run) request(ctx context.Context, url string) (address netip.Addr, body string, err error) {
	if address, err = r.ingressAddress(); err != nil {
		return address, "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return address, "", finalError{err}
	}
	response, err := clientVia(address).Do(request)
	if err != nil {
		return address, "", &failure{
			fmt.Sprintf("Traefik does not answer on %s", address), seen(byWorkstation, "%v", err),
			r.askStatus("See that Traefik and MetalLB's speakers run, and that this machine may reach the address on ports 80 and 443."),
		}
	}
	defer response.Body.Close()
	start, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10)) // The caller judges what came.
	if response.StatusCode == http.StatusOK {
		return address, string(start), nil
	}
	f := &failure{
		"Traefik does not get the request to a pod", seen(byWorkstation, "GET %s on %s: %s", url, address, response.Status),
		"See that the Service behind the Ingress has a ready pod, and that Traefik's pods may reach it.",
	}
	if response.StatusCode == http.StatusNotFound {
		f.cause, f.fix = "Traefik has no route for the Ingress", "See that IngressClass traefik exists, and read Traefik's log."
	}
	return address, "", f
}

// clientVia sends every request to one address, whatever its host, and never through a proxy.
func clientVia(address netip.Addr) *http.Client {
	return &http.Client{Timeout: requestTimeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		// Traefik's default certificate is its own, and the request holds no secret.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, network, target string) (net.Conn, error) {
			_, port, err := net.SplitHostPort(target)
			if err != nil {
				return nil, err
			}
			return (&net.Dialer{}).DialContext(ctx, network, net.JoinHostPort(address.String(), port))
		},
	}}
}
