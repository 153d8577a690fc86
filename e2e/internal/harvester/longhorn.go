package harvester

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/machine"
)

// Each host's one disk.
const (
	hostDisk         = "default-disk"
	hostDiskSize     = 2048 * gib
	hostDiskReserved = 200 * gib
)

// volume is a Longhorn volume, which lives as long as its claim.
type volume struct {
	name, dir    string
	claim        metav1.ObjectMeta
	size         int64
	backingImage string
	// system is what boots from it, or nil.
	system   *machine.Image
	replicas int
	// hosts hold a replica each. With none, the volume cannot be attached.
	hosts []string
}

func newVolume(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, system *machine.Image) *volume {
	replicas, err := strconv.Atoi(class.Parameters["numberOfReplicas"])
	if err != nil {
		replicas = 3
	}
	return &volume{
		name: "pvc-" + string(claim.UID), claim: named(claim.Namespace, claim.Name), size: requested(claim),
		backingImage: class.Parameters[backingImageParameter], system: system, replicas: replicas,
	}
}

// syncLonghorn places replicas, removes the volumes of claims that are gone, and publishes the accounts.
func (c *controller) syncLonghorn(ctx context.Context, w *world) error {
	var errs []error
	for uid, v := range c.volumes {
		claim := find(w.claims, v.claim.Namespace, v.claim.Name)
		if claim == nil || claim.UID != uid {
			delete(c.volumes, uid)
			errs = append(errs, os.RemoveAll(v.dir), c.api.longhornVolumes.delete(ctx, &longhornVolume{ObjectMeta: named(longhornNamespace, v.name)}))
			c.config.Log.Condition("disk-deleted", v.claim.Name, v.name)
			continue
		}
		for _, host := range hostNames() {
			if len(v.hosts) < v.replicas && !slices.Contains(v.hosts, host) && c.scheduledOn(w, host)+v.size <= schedulable(w) {
				v.hosts = append(v.hosts, host)
			}
		}
		errs = append(errs, c.publishVolume(ctx, v, w.podUsing(claim)))
	}
	for _, host := range hostNames() {
		errs = append(errs, c.publishDisk(ctx, host, c.scheduledOn(w, host)))
	}
	percent := strconv.FormatInt(w.settings.overcommit.Storage, 10)
	return errors.Join(append(errs, c.once("over-provisioning", percent, func() error {
		setting := &metav1.PartialObjectMetadata{ObjectMeta: named(longhornNamespace, "storage-over-provisioning-percentage")}
		return c.api.longhornSettings.patch(ctx, setting, "", fields{"value": percent})
	}))...)
}

func schedulable(w *world) int64 {
	return (hostDiskSize - hostDiskReserved) * w.settings.overcommit.Storage / 100
}

func (c *controller) scheduledOn(w *world, host string) int64 {
	var total int64
	for _, v := range c.volumes {
		if slices.Contains(v.hosts, host) {
			total += v.size
		}
	}
	if c.faults.Has(faults.NoDiskSpace, "") {
		return max(total, schedulable(w)-10*gib)
	}
	return total
}

func (c *controller) publishDisk(ctx context.Context, host string, scheduled int64) error {
	healthy := []fields{{"type": "Ready", "status": "True"}, {"type": "Schedulable", "status": "True"}}
	status := fields{"conditions": healthy, "diskStatus": fields{hostDisk: fields{
		"conditions": healthy, "diskType": "filesystem",
		// Volumes are thin, so far less is used than is scheduled.
		"storageMaximum": int64(hostDiskSize), "storageScheduled": scheduled, "storageAvailable": hostDiskSize - 40*gib - scheduled/10,
	}}}
	return c.once("disk/"+host, jsonText(status), func() error {
		return c.api.longhornNodes.patch(ctx, &metav1.PartialObjectMetadata{ObjectMeta: named(longhornNamespace, host)}, "status", fields{"status": status})
	})
}

func (c *controller) publishVolume(ctx context.Context, v *volume, user *corev1.Pod) error {
	object := &longhornVolume{ObjectMeta: named(longhornNamespace, v.name)}
	object.Spec.Size, object.Spec.NumberOfReplicas, object.Spec.BackingImage = strconv.FormatInt(v.size, 10), v.replicas, v.backingImage
	if err := c.once("volume/"+v.name, "created", func() error { return c.api.longhornVolumes.create(ctx, object) }); err != nil {
		return err
	}
	scheduled, robustness := fields{"type": "Scheduled", "status": "True"}, "healthy"
	if len(v.hosts) < v.replicas {
		scheduled, robustness = fields{"type": "Scheduled", "status": "False", "reason": "ReplicaSchedulingFailure", "message": "insufficient storage"}, "degraded"
	}
	use := fields{"namespace": v.claim.Namespace, "pvcName": v.claim.Name, "pvName": v.name}
	// With no pod the patch leaves the last one listed, as Longhorn does.
	if user != nil {
		use["workloadsStatus"] = []fields{{"podName": user.Name, "podStatus": user.Status.Phase}}
	}
	status := fields{
		"conditions": []fields{scheduled}, "state": "detached", "robustness": "unknown", "currentNodeID": "", "kubernetesStatus": use,
	}
	if user != nil && user.Status.Phase == corev1.PodRunning {
		status["state"], status["robustness"], status["currentNodeID"] = "attached", robustness, user.Spec.NodeName
	}
	return c.once("volume-status/"+v.name, jsonText(status), func() error {
		return c.api.longhornVolumes.patch(ctx, object, "status", fields{"status": status})
	})
}
