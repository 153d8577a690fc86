package inspect

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"sync"
)

// Storage is Longhorn's state.
type Storage struct {
	Volumes  []Volume
	Managers []InstanceManager
	// DefaultReplicas is the replica count of a volume whose class sets none, or 0 if unknown.
	DefaultReplicas int
	// Evicting names the hosts from which Longhorn has been asked to move replicas.
	Evicting []string
	// ImageCopies maps each backing image to the fewest copies that Longhorn keeps of it.
	ImageCopies map[string]int
}

// Volume is a Longhorn volume.
type Volume struct {
	Object
	// Claim is the namespace/name of its PersistentVolumeClaim, if it has one.
	Claim string
	// State is attached, attaching, detached, ...; Robustness is healthy, degraded, faulted or unknown.
	State, Robustness string
	// Host is where it is attached.
	Host           string
	WantedReplicas int
	Replicas       []Replica
	// Workloads holds the phase of each pod that uses it.
	Workloads []string
	// StaleMigration names the target host of a migration that nobody asks for any more.
	StaleMigration       string
	SizeBytes, UsedBytes int64
}

// Replica is one copy of a volume.
type Replica struct {
	Object
	Host string
	// Healthy is true for a complete copy that has not failed since. It may be stopped.
	Healthy, Running bool
}

// InstanceManager is the Longhorn pod that runs a host's engines. Its disruption budget has its name.
type InstanceManager struct {
	Name, Host string
	// Serving names the volumes whose engines it runs. Orphans names the engine processes that it still
	// lists although their Engine is stopped or gone.
	Serving, Orphans []string
}

type volumeObject struct {
	Object `json:"metadata"`
	Spec   struct {
		NumberOfReplicas      int
		Size, MigrationNodeID string
	}
	Status struct {
		State, Robustness, CurrentNodeID, CurrentMigrationNodeID string
		ActualSize                                               int64
		KubernetesStatus                                         struct {
			Namespace, PVCName string
			WorkloadsStatus    []struct{ PodStatus string }
		}
	}
}

// instanceObject is an Engine or a Replica.
type instanceObject struct {
	Object `json:"metadata"`
	Spec   struct{ VolumeName, NodeID, DesireState, HealthyAt, FailedAt string }
	Status struct{ CurrentState string }
}

type managerObject struct {
	Object `json:"metadata"`
	Spec   struct{ NodeID string }
	Status struct{ InstanceEngines map[string]struct{} }
}

func longhorn(plural string) Query {
	return Query{Resource: plural + ".longhorn.io", Namespace: longhornNamespace}
}

func readStorage(ctx context.Context, source Source) Storage {
	var (
		storage           Storage
		volumes           []volumeObject
		replicas, engines []instanceObject
		managers          []managerObject
		reads             sync.WaitGroup
	)
	reads.Go(func() { volumes = List[volumeObject](ctx, source, longhorn("volumes")) })
	reads.Go(func() { replicas = List[instanceObject](ctx, source, longhorn("replicas")) })
	reads.Go(func() {
		// In this order, an engine that starts in between is not taken for an orphan.
		managers = List[managerObject](ctx, source, longhorn("instancemanagers"))
		engines = List[instanceObject](ctx, source, longhorn("engines"))
	})
	reads.Go(func() { storage.readPolicy(ctx, source) })
	reads.Wait()

	byVolume := map[string][]Replica{}
	for _, r := range replicas {
		byVolume[r.Spec.VolumeName] = append(byVolume[r.Spec.VolumeName], Replica{
			Object: r.Object, Host: r.Spec.NodeID, Running: r.Status.CurrentState == "running",
			Healthy: r.Spec.HealthyAt != "" && r.Spec.FailedAt == "" && !r.Deleting(),
		})
	}
	for _, v := range volumes {
		storage.Volumes = append(storage.Volumes, v.describe(byVolume[v.Name]))
	}
	storage.Managers = describeManagers(managers, engines)
	return storage
}

func (o volumeObject) describe(replicas []Replica) Volume {
	size, _ := strconv.ParseInt(o.Spec.Size, 10, 64)
	volume := Volume{
		Object: o.Object, State: o.Status.State, Robustness: o.Status.Robustness, Host: o.Status.CurrentNodeID,
		WantedReplicas: o.Spec.NumberOfReplicas, Replicas: replicas, SizeBytes: size, UsedBytes: o.Status.ActualSize,
	}
	use := o.Status.KubernetesStatus
	if use.PVCName != "" {
		volume.Claim = use.Namespace + "/" + use.PVCName
	}
	for _, workload := range use.WorkloadsStatus {
		volume.Workloads = append(volume.Workloads, workload.PodStatus)
	}
	if o.Spec.MigrationNodeID == "" {
		volume.StaleMigration = o.Status.CurrentMigrationNodeID
	}
	return volume
}

func describeManagers(objects []managerObject, engines []instanceObject) []InstanceManager {
	live := map[string]string{}
	for _, e := range engines {
		if e.Status.CurrentState != "stopped" || e.Spec.DesireState == "running" {
			live[e.Name] = e.Spec.VolumeName
		}
	}
	var managers []InstanceManager
	for _, o := range objects {
		manager := InstanceManager{Name: o.Name, Host: o.Spec.NodeID}
		for _, engine := range slices.Sorted(maps.Keys(o.Status.InstanceEngines)) {
			if volume, ok := live[engine]; ok {
				manager.Serving = append(manager.Serving, volume)
			} else {
				manager.Orphans = append(manager.Orphans, engine)
			}
		}
		managers = append(managers, manager)
	}
	return managers
}

func (s *Storage) readPolicy(ctx context.Context, source Source) {
	for _, setting := range List[setting](ctx, source, longhorn("settings")) {
		if setting.Name == "default-replica-count" {
			s.DefaultReplicas = replicaCount(setting.Value)
		}
	}
	type object struct {
		Object `json:"metadata"`
		Spec   struct {
			EvictionRequested bool
			MinNumberOfCopies *int
		}
	}
	for _, node := range List[object](ctx, source, longhorn("nodes")) {
		if node.Spec.EvictionRequested {
			s.Evicting = append(s.Evicting, node.Name)
		}
	}
	s.ImageCopies = map[string]int{}
	for _, image := range List[object](ctx, source, longhorn("backingimages")) {
		if image.Spec.MinNumberOfCopies != nil {
			s.ImageCopies[image.Name] = *image.Spec.MinNumberOfCopies
		}
	}
}

// replicaCount reads a number, or the one for each data engine that newer Longhorn stores.
func replicaCount(value string) int {
	var perEngine struct{ V1 json.Number }
	if json.Unmarshal([]byte(value), &perEngine) == nil {
		value = perEngine.V1.String()
	}
	count, _ := strconv.Atoi(value)
	return count
}
