package harvester

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// reading is a list, or why it could not be read.
type reading[T any] struct {
	items []T
	err   error
}

func (r *reading[T]) start(ctx context.Context, wg *sync.WaitGroup, c *Client, q query) {
	wg.Go(func() { r.items, r.err = list[T](ctx, c, q) })
}

// survey is all that Check reads. The lists from namespaces on are optional.
type survey struct {
	source    ImageSource
	vms       reading[kubevirtv1.VirtualMachine]
	instances reading[kubevirtv1.VirtualMachineInstance]
	claims    reading[corev1.PersistentVolumeClaim]
	leases    reading[coordinationv1.Lease]
	images    reading[imageObject]
	networks  reading[networkObject]

	namespaces       reading[corev1.Namespace]
	classes          reading[storagev1.StorageClass]
	quotas           reading[corev1.ResourceQuota]
	settings         reading[setting]
	hosts            reading[corev1.Node]
	pods             reading[podObject]
	longhornNodes    reading[longhornNode]
	longhornSettings reading[setting]

	missingRights reading[Right]

	// leaving is a VM whose instance will make way for the machines that are checked.
	leaving VM
}

func (c *Client) survey(ctx context.Context) *survey {
	t := c.target
	var s survey
	s.source, _ = c.imageInUse()
	var wg sync.WaitGroup
	wg.Go(func() {
		// In this order, the claims of a VM that is being made are never taken for leftovers.
		s.claims.items, s.claims.err = list[corev1.PersistentVolumeClaim](ctx, c, t.inNamespace(kindClaim))
		if failure := FailureOf(s.claims.err); failure != nil && failure.Kind != FailureRightMissing {
			s.vms.err = s.claims.err
			return
		}
		s.vms.items, s.vms.err = list[kubevirtv1.VirtualMachine](ctx, c, t.inNamespace(kindVM))
	})
	s.instances.start(ctx, &wg, c, t.inNamespace(kindVMI))
	s.leases.start(ctx, &wg, c, t.leaseQuery())
	wg.Go(func() {
		s.images = search(ctx, c, t.beside(kindImage, s.source.Reference), func(o []imageObject) bool {
			return s.source.URL != "" || t.describeImage(s.source, o).Found
		})
	})
	wg.Go(func() {
		s.networks = search(ctx, c, t.beside(kindNetwork, t.Network), func(o []networkObject) bool { return t.describeNetwork(o).Found })
	})
	s.namespaces.start(ctx, &wg, c, query{kind: kindNamespace, fields: "metadata.name=" + t.Namespace})
	s.classes.start(ctx, &wg, c, query{kind: kindStorageClass})
	s.quotas.start(ctx, &wg, c, t.inNamespace(kindQuota))
	s.settings.start(ctx, &wg, c, query{kind: kindSetting})
	s.hosts.start(ctx, &wg, c, query{kind: kindNode})
	s.pods.start(ctx, &wg, c, query{kind: kindPod, fields: "status.phase!=Succeeded,status.phase!=Failed"})
	s.longhornNodes.start(ctx, &wg, c, query{kind: kindLonghornNode, namespace: longhornNamespace})
	s.longhornSettings.start(ctx, &wg, c, query{kind: kindLonghornSetting, namespace: longhornNamespace})
	wg.Go(func() { s.missingRights.items, s.missingRights.err = c.missingRights(ctx, t.needs(s.source)) })
	wg.Wait()
	return &s
}

// search lists one namespace or, if that lacks what is wanted, all that it may: the namespace can be the mistake.
func search[T any](ctx context.Context, c *Client, q query, found func([]T) bool) reading[T] {
	items, err := list[T](ctx, c, q)
	if err == nil && !found(items) {
		if everywhere, err := list[T](ctx, c, query{kind: q.kind}); err == nil {
			items = everywhere
		}
	}
	return reading[T]{items, err}
}

// Check finds out, without changing anything, whether the machines that do not exist yet could be made
// and started. It works without a cluster UID, and without the machines' UUIDs and MACs.
func (c *Client) Check(ctx context.Context, machines []Machine) Preflight {
	t := c.target
	s := c.survey(ctx)
	p := Preflight{CheckedAt: time.Now(), MissingRights: s.missingRights.items}
	p.require(t.inNamespace(kindVM), s.vms.err)
	p.require(t.inNamespace(kindVMI), s.instances.err)
	p.require(t.inNamespace(kindClaim), s.claims.err)
	p.require(t.leaseQuery(), s.leases.err)
	if p.require(t.beside(kindImage, s.source.Reference), s.images.err) {
		p.Image = t.describeImage(s.source, s.images.items)
	}
	if p.require(t.beside(kindNetwork, t.Network), s.networks.err) {
		p.Network = t.describeNetwork(s.networks.items)
	}
	if p.Failure != nil {
		return p
	}
	p.optional("rights", s.missingRights.err)
	p.NamespaceMissing = s.namespaces.err == nil && len(s.namespaces.items) == 0
	p.VMs = t.describeVMs(s.vms.items, s.instances.items, s.claims.items, nil)
	wanted := p.checkNames(t, s, machines)
	if len(wanted) == 0 || s.vms.err != nil {
		return p
	}
	if p.Image.Importable && !p.Image.Found {
		missing, _ := c.missingRights(ctx, []need{{t.beside(kindImage, s.source.Reference), []string{"create"}}}) // as "rights" says
		p.MissingRights = append(p.MissingRights, missing...)
	}
	if p.Network.Found && slices.ContainsFunc(wanted, func(m Machine) bool { return m.ManagedDHCP }) {
		c.checkDHCP(ctx, &p, s.networks.items, len(wanted))
	}
	p.checkDisks(s, wanted)
	p.checkHosts(s, wanted)
	p.checkQuotas(s, wanted)
	// Without these a dry run would only repeat what is known.
	if p.Image.StorageClass != "" && p.Network.Found && !p.NamespaceMissing && len(p.MissingRights) == 0 {
		p.checkAdmission(wanted, c.dryRun(ctx, wanted, p.Image))
	}
	return p
}

// require records the failure of a list that the work needs, and reports whether there was none.
func (p *Preflight) require(q query, err error) bool {
	if err == nil {
		return true
	}
	failure := Failure{Kind: FailureUnavailable, Verb: "list", Resource: q.kind.String(), Message: err.Error(), Since: p.CheckedAt}
	if request, ok := errors.AsType[*requestError](err); ok {
		failure = request.failure
	}
	right := Right{Verb: failure.Verb, Resource: failure.Resource, Namespace: q.namespace}
	if failure.Kind != FailureRightMissing {
		p.Failure = cmp.Or(p.Failure, &failure)
	} else if !slices.Contains(p.MissingRights, right) {
		p.MissingRights = append(p.MissingRights, right)
	}
	return false
}

// optional reports whether a check has what it needs, and records it as not made otherwise.
func (p *Preflight) optional(check string, errs ...error) bool {
	err := cmp.Or(errs...)
	if err != nil {
		p.NotChecked = append(p.NotChecked, NotChecked{Check: check, Reason: err.Error()})
	}
	return err == nil
}

// checkNames records what stands in the way of our names, and returns the machines that are to be made.
func (p *Preflight) checkNames(t Target, s *survey, machines []Machine) []Machine {
	claims := t.describeClaims(s.claims.items, s.vms.items)
	var wanted []Machine
	for _, m := range machines {
		vm, exists := p.VMs[m.Name]
		switch {
		case exists && !vm.Ours:
			p.Foreign = append(p.Foreign, t.foreignVM(m.Name, vm))
		case !exists:
			wanted = append(wanted, m)
			if taken, ok := takenMAC(m, s.vms.items); ok {
				p.TakenMACs = append(p.TakenMACs, taken)
			}
			if s.vms.err == nil {
				p.Foreign = append(p.Foreign, t.leftovers(m, claims)...)
			}
		}
	}
	if len(s.leases.items) > 0 {
		p.Lease = describeLease(&s.leases.items[0])
	}
	if uid := p.Lease.ClusterUID; p.Lease.Exists && uid != t.ClusterUID {
		p.Foreign = append(p.Foreign, Foreign{
			Kind: "Lease", Name: t.leaseName(), OwnerUID: uid, Owner: "the Furrow cluster with UID " + uid,
		})
	}
	return wanted
}

// dryRun puts each machine before Harvester's webhooks, and returns their answers in order.
func (c *Client) dryRun(ctx context.Context, machines []Machine, image Image) []error {
	t := c.target
	t.ClusterUID = cmp.Or(t.ClusterUID, placeholderUID)
	answers := make([]error, len(machines))
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for i, m := range machines {
		group.Go(func() error {
			vm, err := t.define(m, image)
			if err == nil {
				err = c.submit(ctx, vm, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			}
			answers[i] = err
			return nil
		})
	}
	_ = group.Wait()
	return answers
}

func (p *Preflight) checkAdmission(machines []Machine, answers []error) {
	overQuota := slices.ContainsFunc(p.Shortfalls, func(s Shortfall) bool { return s.Quota != "" })
	var unanswered error
	for i, err := range answers {
		switch {
		case err == nil, overQuota && strings.Contains(err.Error(), "resource quota"):
		case isNamespaceMissing(err):
			p.NamespaceMissing = true
		case isPermanent(err):
			p.Refusals = append(p.Refusals, Refusal{Machine: machines[i].Name, Message: err.Error()})
		default:
			unanswered = err
		}
	}
	p.optional("dry run", unanswered)
}
