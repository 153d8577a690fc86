package verify

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/protocol"
)

const (
	serviceName = "test"
	servicePort = 80
	serverPort  = 8080
	// mostPeers is how many other nodes each one asks, so that the work grows with the nodes and not their pairs.
	mostPeers = 8
)

// server is a test pod that answers HTTP, or the Service before all of them, which has no node.
type server struct{ node, address string }

// fetch is one test pod's request to a server.
type fetch struct {
	from string
	to   server
	// failure is empty when the whole answer came.
	failure string
}

func (r *run) checkPodNetwork(ctx context.Context) (string, error) {
	if len(r.spec.Nodes()) == 1 {
		return "", skip("the cluster has one node")
	}
	fetches, err := r.fetches.get(ctx, r.fetchAll)
	fetches = slices.DeleteFunc(slices.Clone(fetches), func(f fetch) bool { return f.to.node == "" })
	if lost := failedFetches(fetches); len(lost) > 0 {
		return "", &failure{
			fmt.Sprintf("%d of %s between pods on different nodes failed", len(lost), count(len(fetches), "path")), lost,
			r.askStatus("Let the CNI's traffic pass between these nodes, and see that network.mtu is not above the network's."),
		}
	}
	if err == nil && len(fetches) == 0 {
		err = skip("only one node is Ready")
	}
	return fmt.Sprintf("64 KiB crossed each of %s between pods on different nodes", count(len(fetches), "path")), err
}

func (r *run) checkService(ctx context.Context) (string, error) {
	fetches, err := r.fetches.get(ctx, r.fetchAll)
	fetches = slices.DeleteFunc(slices.Clone(fetches), func(f fetch) bool { return f.to.node != "" })
	if lost := failedFetches(fetches); len(lost) > 0 {
		return "", &failure{
			fmt.Sprintf("a new Service does not answer on %d of %s", len(lost), count(len(fetches), "node")), lost,
			r.askStatus("Read the log of what serves Service addresses on these nodes: Cilium, or kube-proxy."),
		}
	}
	return "a pod reached a new Service from " + count(len(fetches), "node"), err
}

func failedFetches(fetches []fetch) (evidence []finding.Evidence) {
	for _, f := range fetches {
		to := "the Service"
		if f.to.node != "" {
			to = "the pod on " + f.to.node
		}
		if f.failure != "" {
			evidence = append(evidence, seen(byTestPod, "from %s to %s (%s): %s", f.from, to, f.to.address, f.failure)...)
		}
	}
	return evidence
}

// startServers starts one on each Ready node, and their Service, which comes last. With an error it
// still returns those that started, if any did.
func (r *run) startServers(ctx context.Context) ([]server, error) {
	var nodes []string
	for _, node := range r.now().Nodes {
		if node.Kube.Ready {
			nodes = append(nodes, node.Name)
		}
	}
	if len(nodes) == 0 {
		return nil, skip("no node is Ready")
	}
	if err := r.space.create(ctx); err != nil {
		return nil, err
	}
	service, err := r.kube.Typed.CoreV1().Services(r.space.name).Create(ctx, newService(), metav1.CreateOptions{})
	if err != nil {
		return nil, refused("Service", err)
	}
	servers, err := onEach(len(nodes), func(i int) ([]server, error) {
		pod := r.newPod(protocol.TestPodServe, nodes[i], hostPort("", serverPort))
		pod.Spec.Containers[0].ReadinessProbe = &corev1.Probe{
			ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(serverPort)}}, PeriodSeconds: 1, TimeoutSeconds: 3,
		}
		pod, err := r.runPod(ctx, pod)
		if err != nil {
			return nil, err
		}
		return []server{{nodes[i], hostPort(pod.Status.PodIP, serverPort)}}, nil
	})
	if len(servers) == 0 {
		return nil, err
	}
	return append(servers, server{address: hostPort(service.Spec.ClusterIP, servicePort)}), err
}

func newService() *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: serviceName},
		Spec: corev1.ServiceSpec{
			Selector: map[string]string{jobLabel: protocol.TestPodServe},
			Ports:    []corev1.ServicePort{{Name: "http", Port: servicePort, TargetPort: intstr.FromInt32(serverPort)}},
		},
	}
}

// fetchAll has a pod beside each server ask the Service and the next servers in a ring.
func (r *run) fetchAll(ctx context.Context) ([]fetch, error) {
	servers, startErr := r.servers.get(ctx, r.startServers)
	if len(servers) == 0 {
		return nil, startErr
	}
	pods, service := servers[:len(servers)-1], servers[len(servers)-1]
	fetches, err := onEach(len(pods), func(i int) ([]fetch, error) {
		targets := []server{service}
		for step := 1; step < len(pods) && step <= mostPeers; step++ {
			targets = append(targets, pods[(i+step)%len(pods)])
		}
		return r.fetchFrom(ctx, pods[i].node, targets)
	})
	return fetches, merged(startErr, err)
}

func (r *run) fetchFrom(ctx context.Context, node string, targets []server) ([]fetch, error) {
	var addresses []string
	for _, target := range targets {
		addresses = append(addresses, target.address)
	}
	pod, err := r.runPod(ctx, r.newPod(protocol.TestPodFetch, node, addresses...))
	if err != nil {
		return nil, err
	}
	ended, explained := ending(pod), false
	fetches := make([]fetch, len(targets))
	for i, target := range targets {
		fetches[i] = fetch{from: node, to: target}
		for line := range strings.Lines(ended.Message) {
			if why, ok := strings.CutPrefix(line, target.address+": "); ok {
				fetches[i].failure, explained = strings.TrimSpace(why), true
			}
		}
	}
	if ended.ExitCode != 0 && !explained {
		return nil, r.notStarted(pod)
	}
	return fetches, nil
}

// onEach does n pieces of work side by side, and joins what they return.
func onEach[T any](n int, work func(i int) ([]T, error)) ([]T, error) {
	values, errs := make([][]T, n), make([]error, n)
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { values[i], errs[i] = work(i) })
	}
	running.Wait()
	return slices.Concat(values...), merged(errs...)
}

// merged returns one failure with the evidence of all of them, or else the first error that is no skip, or else a skip.
func merged(errs ...error) error {
	var all *failure
	var other error
	for _, err := range errs {
		if f, ok := errors.AsType[*failure](err); ok {
			if all == nil {
				all = &failure{cause: f.cause, fix: f.fix}
			}
			for _, fact := range f.evidence {
				if !slices.Contains(all.evidence, fact) {
					all.evidence = append(all.evidence, fact)
				}
			}
		} else if err != nil && (other == nil || errors.As(other, new(skip))) {
			other = err
		}
	}
	if all != nil {
		return all
	}
	return other
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
