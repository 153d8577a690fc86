// Package survey reads a cluster once, into plain data. Whatever cannot be read is left empty and noted.
package survey

import (
	"context"
	"sync"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/api"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// Kind is a part that a cluster plays. One cluster can play several.
type Kind string

// The kinds of cluster.
const (
	Harvester  Kind = "Harvester"
	Tenants    Kind = "tenant management"
	ClusterAPI Kind = "Cluster API"
	Flux       Kind = "Flux"
)

// The keys of Gaps that are not the name of a listed resource.
const (
	Kubeconfigs = "kubeconfig Secrets"
	Logs        = "logs"
	HostDisks   = "host disks"
	MoveTarget  = "move target"
)

type (
	// Object is an object's metadata.
	Object = inspect.Object
	// Conditions are an object's conditions.
	Conditions = inspect.Conditions
)

// Survey is a cluster at one moment.
type Survey struct {
	At     time.Time
	Kinds  []Kind
	Groups map[string]bool
	// Gaps maps what could not be read in full to the reason. An empty list proves nothing if it is here.
	Gaps map[string]string

	Workloads
	Hosts
	Harvester inspect.Cluster
	Tenancy
	CAPI
	Flux []FluxObject
	// Target is the other end of a clusterctl move, if the operator named it and it could be read.
	Target *CAPI
}

// Take reads the cluster, and the target of a move from it unless that is nil.
func Take(ctx context.Context, session *api.Session, target *api.Client) *Survey {
	s := &Survey{At: time.Now(), Groups: session.Groups()}
	var reads sync.WaitGroup
	if s.recognise(Harvester, inspect.Group) {
		reads.Go(func() {
			s.Harvester = inspect.Read(ctx, session)
			s.Hosts = readHosts(ctx, session, s.Harvester)
		})
	}
	if s.recognise(Tenants, butlerGroup, stewardGroup, kamajiGroup) {
		reads.Go(func() { s.Tenancy = readTenancy(ctx, session) })
	}
	if s.recognise(ClusterAPI, "cluster.x-k8s.io", "operator.cluster.x-k8s.io", "clusterctl.cluster.x-k8s.io") {
		reads.Go(func() { s.CAPI = readCAPI(ctx, session) })
	}
	if s.recognise(Flux, "kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io", "fluxcd.controlplane.io") {
		reads.Go(func() { s.Flux = readFlux(ctx, session) })
	}
	if target != nil {
		reads.Go(func() { s.Target = readTarget(ctx, session, target) })
	}
	if len(s.Kinds) > 0 {
		s.Workloads = readWorkloads(ctx, session)
	}
	reads.Wait()
	s.Gaps = session.Gaps()
	return s
}

// recognise adds the kind if the cluster serves any of the groups.
func (s *Survey) recognise(kind Kind, groups ...string) bool {
	for _, group := range groups {
		if s.Groups[group] {
			s.Kinds = append(s.Kinds, kind)
			return true
		}
	}
	return false
}

// Knows reports whether all of these were read in full.
func (s *Survey) Knows(resources ...string) bool {
	for _, resource := range resources {
		if _, missing := s.Gaps[resource]; missing {
			return false
		}
	}
	return true
}

func all[T any](ctx context.Context, session *api.Session, resource string) []T {
	return inspect.List[T](ctx, session, inspect.Query{Resource: resource})
}

// each visits the items, a few at a time.
func each[T any](items []T, visit func(*T)) {
	var (
		visits sync.WaitGroup
		slots  = make(chan struct{}, 16)
	)
	for i := range items {
		slots <- struct{}{}
		visits.Go(func() {
			visit(&items[i])
			<-slots
		})
	}
	visits.Wait()
}
