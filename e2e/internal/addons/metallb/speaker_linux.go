package metallb

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mdlayher/arp"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/hostnet"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

// announcements is how many times, a second apart, a newly won address is broadcast.
const announcements = 5

type speaker struct {
	pod.Container
	node, link string
	arp        *arp.Client
	owned      atomic.Pointer[map[netip.Addr]service]
}

// Speaker answers ARP for the addresses that this node wins. They are on no link, so nothing answers a ping.
func Speaker(ctx context.Context, container pod.Container) (err error) {
	s := &speaker{Container: container, node: os.Getenv("METALLB_NODE_NAME")}
	s.owned.Store(&map[netip.Addr]service{})
	if s.link, err = hostnet.DefaultLink(); err != nil {
		return err
	}
	if s.arp, err = hostnet.DialARP(s.link); err != nil {
		return err
	}
	defer s.arp.Close()
	go s.respond(ctx)

	loop, namespace := s.API.NewLoop(), s.API.Namespace
	nodes := kube.Watch[kube.Node](ctx, loop, kube.Path("v1", "", "nodes"))
	services := kube.Watch[service](ctx, loop, kube.Path("v1", "", "services"))
	endpoints := kube.Watch[endpointSlice](ctx, loop, kube.Path("discovery.k8s.io/v1", "", "endpointslices"))
	pools := kube.Watch[pool](ctx, loop, kube.Path(apiVersion, namespace, "ipaddresspools"))
	advertisements := kube.Watch[advertisement](ctx, loop, kube.Path(apiVersion, namespace, "l2advertisements"))
	statuses := kube.Watch[kube.Object](ctx, loop, kube.Path(apiVersion, namespace, "servicel2statuses")+"?labelSelector=metallb.io/node%3D"+s.node)
	speakers := &peers{self: s.node, changed: loop.Wake, heard: map[string]time.Time{}}
	if err := errors.Join(speakers.start(ctx, nodes), pod.Healthy(ctx, ":7472")); err != nil {
		return err
	}
	loop.Run(ctx, func(ctx context.Context) error {
		s.elect(ctx, services.Items(), view{
			nodes: speakers.alive(nodes.Items()), pools: pools.Items(), advertisements: advertisements.Items(),
			slices: endpoints.Items(), ignoreExclude: slices.Contains(s.Args, "--ignore-exclude-lb"),
		})
		return s.publish(ctx, statuses.Items())
	})
	return nil
}

func (s *speaker) owns(address netip.Addr) bool {
	_, ok := (*s.owned.Load())[address]
	return ok
}

func (s *speaker) respond(ctx context.Context) {
	for ctx.Err() == nil {
		packet, _, err := s.arp.Read()
		if err == nil && packet.Operation == arp.OperationRequest && s.owns(packet.TargetIP) {
			err = s.arp.Reply(packet, s.arp.HardwareAddr(), packet.TargetIP)
		}
		if err != nil && control.Sleep(ctx, time.Second) {
			slog.Error("respond to ARP", "interface", s.link, "err", err)
		}
	}
}

func (s *speaker) elect(ctx context.Context, services []service, v view) {
	owned := map[netip.Addr]service{}
	for _, svc := range services {
		if node, ok := v.announcer(svc); ok && node.Name == s.node && v.allowsLink(svc, node, s.link) {
			owned[svc.address()] = svc
		}
	}
	before := *s.owned.Swap(&owned)
	for address, svc := range owned {
		if _, had := before[address]; !had {
			go s.announce(ctx, address, svc)
		}
		delete(before, address)
	}
	for address := range before {
		s.Lab.Condition("address-withdrawn", s.node, address.String())
	}
}

func (s *speaker) announce(ctx context.Context, address netip.Addr, svc service) {
	s.Lab.Condition("address-announced", s.node, address.String())
	go s.API.Record(ctx, kube.Event{
		About: svc.Refer("Service"), Component: "metallb-speaker", Reason: "nodeAssigned",
		Message: fmt.Sprintf("announcing from node %q with protocol %q", s.node, "layer2"),
	})
	for i := 0; i < announcements && s.owns(address) && ctx.Err() == nil; i++ {
		if err := hostnet.Announce(s.arp, address); err != nil {
			slog.Error("announce", "err", err)
		}
		control.Sleep(ctx, time.Second)
	}
}

// publish keeps one ServiceL2Status for each service that this node announces.
func (s *speaker) publish(ctx context.Context, existing []kube.Object) (err error) {
	path := kube.Path(apiVersion, s.API.Namespace, "servicel2statuses")
	for _, svc := range *s.owned.Load() {
		status := kube.NewObject(apiVersion, "ServiceL2Status", "l2-"+svc.UID[:8]+"-"+s.node)
		status.Labels = map[string]string{"metallb.io/node": s.node, "metallb.io/service-name": svc.Name, "metallb.io/service-namespace": svc.Namespace}
		if i := slices.IndexFunc(existing, func(o kube.Object) bool { return o.Name == status.Name }); i >= 0 {
			existing = slices.Delete(existing, i, i+1)
			continue
		}
		err = errors.Join(err,
			kube.Ignore(http.StatusConflict, s.API.Create(ctx, path, status)),
			s.API.Merge(ctx, path+"/"+status.Name+"/status", kube.Fields{
				"status": kube.Fields{"node": s.node, "serviceName": svc.Name, "serviceNamespace": svc.Namespace},
			}))
	}
	for _, stale := range existing {
		err = errors.Join(err, s.API.Delete(ctx, path+"/"+stale.Name))
	}
	return err
}
