package survey

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/api"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// Hosts is the plain Kubernetes side of a Harvester cluster.
type Hosts struct {
	Nodes []Node
	// Claims are those of harvester-system, and Budgets the disruption budgets of longhorn-system.
	Claims  []Claim
	Budgets []Bare
	Classes []Bare
	// Releases holds the revisions of each Helm release that matters to an upgrade, oldest first, by
	// namespace/name.
	Releases map[string][]Revision
	// LocalKubeconfig is the Secret through which Cluster API reaches the hosts, if it exists.
	LocalKubeconfig Bare
}

// Bare is an object of which only the metadata is read.
type Bare struct {
	Object `json:"metadata"`
}

// Node is a Node.
type Node struct {
	Object `json:"metadata"`
	Spec   struct {
		Unschedulable bool
		Taints        []struct{ Key string }
	}
	Status struct {
		Conditions Conditions
		Addresses  []struct{ Type, Address string }
	}
	// Disk is the kubelet's file system. It is zero if unknown.
	Disk struct{ UsedBytes, CapacityBytes int64 } `json:"-"`
}

// Ready is the node's Ready condition.
func (n Node) Ready() inspect.Condition { return n.Status.Conditions.Get("Ready") }

// Claim is a PersistentVolumeClaim.
type Claim struct {
	Object `json:"metadata"`
	Spec   struct{ VolumeName string }
}

// Revision is one revision of a Helm release, as the labels of its Secret tell.
type Revision struct {
	Secret Object
	Number int
	Status string
	// Written is when Helm last wrote it.
	Written time.Time
}

func readHosts(ctx context.Context, session *api.Session, harvester inspect.Cluster) Hosts {
	var (
		h     Hosts
		reads sync.WaitGroup
	)
	reads.Go(func() {
		h.Claims = inspect.List[Claim](ctx, session, inspect.Query{Resource: "persistentvolumeclaims", Namespace: "harvester-system"})
		h.Budgets = inspect.List[Bare](ctx, session, inspect.Query{Resource: "poddisruptionbudgets.policy", Namespace: "longhorn-system"})
		h.Classes = all[Bare](ctx, session, "storageclasses.storage.k8s.io")
	})
	reads.Go(func() {
		h.Releases = readReleases(ctx, session, slices.Concat(harvester.Charts, harvester.Bundles))
		h.LocalKubeconfig, _ = readSecret(ctx, session, "fleet-local", "local-kubeconfig")
	})
	h.Nodes = all[Node](ctx, session, "nodes")
	if !slices.ContainsFunc(harvester.Upgrades, func(u inspect.Upgrade) bool { return u.Running }) {
		each(h.Nodes, func(n *Node) { n.readDisk(ctx, session) })
	}
	reads.Wait()
	return h
}

func (n *Node) readDisk(ctx context.Context, session *api.Session) {
	if n.Ready().Status != "True" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, kubeletTimeout)
	defer cancel()
	var summary struct {
		Node struct {
			Fs struct{ UsedBytes, CapacityBytes int64 }
		}
	}
	data, err := session.Get(ctx, "nodes", "", n.Name+"/proxy/stats/summary")
	if err == nil {
		err = json.Unmarshal(data, &summary)
	}
	if err != nil {
		session.Miss(HostDisks, api.Reason("get", "nodes/proxy of "+n.Name, err))
	}
	n.Disk = summary.Node.Fs
}

// readReleases asks for no more Secrets than it must, and never for their contents.
func readReleases(ctx context.Context, session *api.Session, charts []inspect.Chart) map[string][]Revision {
	namespaces := []string{"harvester-system", "cattle-fleet-system"}
	for _, chart := range charts {
		if namespace := path.Dir(chart.Release); chart.Ready.Status != "True" && !slices.Contains(namespaces, namespace) {
			namespaces = append(namespaces, namespace)
		}
	}
	releases := map[string][]Revision{}
	for _, namespace := range namespaces {
		query := inspect.Query{Resource: "secrets", Namespace: namespace, Labels: "owner=helm", MetadataOnly: true}
		for _, secret := range inspect.List[Bare](ctx, session, query) {
			number, err := strconv.Atoi(secret.Labels["version"])
			if err != nil {
				continue
			}
			revision := Revision{Secret: secret.Object, Number: number, Status: secret.Labels["status"], Written: secret.CreatedAt}
			// A new revision can inherit an older one's modifiedAt.
			if seconds, err := strconv.ParseInt(secret.Labels["modifiedAt"], 10, 64); err == nil && seconds > revision.Written.Unix() {
				revision.Written = time.Unix(seconds, 0)
			}
			key := namespace + "/" + secret.Labels["name"]
			releases[key] = append(releases[key], revision)
		}
	}
	for _, revisions := range releases {
		slices.SortFunc(revisions, func(a, b Revision) int { return cmp.Compare(a.Number, b.Number) })
	}
	return releases
}

// Presence is the outcome of asking for one Secret.
type Presence int

// The outcomes.
const (
	Unknown Presence = iota
	Present
	Absent
	Forbidden
)

func readSecret(ctx context.Context, session *api.Session, namespace, name string) (Bare, Presence) {
	var secret Bare
	data, err := session.GetMetadata(ctx, "secrets", namespace, name)
	if err == nil {
		err = json.Unmarshal(data, &secret)
	}
	switch {
	case err == nil:
		return secret, Present
	case apierrors.IsNotFound(err):
		return secret, Absent
	}
	session.Miss(Kubeconfigs, api.Reason("get", "secrets in "+namespace, err))
	if apierrors.IsForbidden(err) {
		return secret, Forbidden
	}
	return secret, Unknown
}
