package longhorn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

const provisionedBy = "pv.kubernetes.io/provisioned-by"

type claim struct {
	kube.Object
	Spec struct {
		AccessModes      []string `json:"accessModes"`
		StorageClassName string   `json:"storageClassName"`
		VolumeMode       string   `json:"volumeMode"`
		VolumeName       string   `json:"volumeName"`
		Resources        struct {
			Requests map[string]string `json:"requests"`
		} `json:"resources"`
	} `json:"spec"`
}

type persistentVolume struct {
	kube.Object
	Spec struct {
		ReclaimPolicy string `json:"persistentVolumeReclaimPolicy"`
	} `json:"spec"`
	Status struct{ Phase string } `json:"status"`
}

type class struct {
	kube.Object
	ReclaimPolicy string            `json:"reclaimPolicy"`
	Parameters    map[string]string `json:"parameters"`
}

type provisioner struct {
	pod.Container
	claims            *kube.Cache[claim]
	persistentVolumes *kube.Cache[persistentVolume]
	volumes           *kube.Cache[volume]
	nodes             *kube.Cache[node]
}

// DeployDriver waits for a manager, registers the CSI driver, and then does the provisioner's work itself.
func DeployDriver(ctx context.Context, c pod.Container) error {
	for err := reachManager(ctx, c.API); err != nil; err = reachManager(ctx, c.API) {
		slog.Info("waiting", "err", err)
		if !control.Sleep(ctx, time.Second) {
			return ctx.Err()
		}
	}
	driver := kube.Fields{"metadata": kube.Meta{Name: driverName}, "spec": kube.Fields{"podInfoOnMount": true, "attachRequired": false}}
	if err := kube.Ignore(http.StatusConflict, c.API.Create(ctx, kube.Path("storage.k8s.io/v1", "", "csidrivers"), driver)); err != nil {
		return fmt.Errorf("register CSI driver: %w", err)
	}
	loop := c.API.NewLoop()
	p := &provisioner{Container: c}
	p.claims = kube.Watch[claim](ctx, loop, kube.Path("v1", "", "persistentvolumeclaims"))
	p.persistentVolumes = kube.Watch[persistentVolume](ctx, loop, kube.Path("v1", "", "persistentvolumes"))
	p.volumes = kube.Watch[volume](ctx, loop, p.volumePath())
	p.nodes = kube.Watch[node](ctx, loop, kube.Path(apiVersion, c.API.Namespace, "nodes"))
	if err := pod.Healthy(ctx, ":9808"); err != nil {
		return err
	}
	loop.Run(ctx, p.pass)
	return nil
}

// reachManager goes through the Service, so it needs a Ready manager and live Service addresses.
func reachManager(ctx context.Context, api *kube.Client) error {
	var backend struct {
		Spec struct{ ClusterIP string }
	}
	if err := api.Get(ctx, kube.Path("v1", api.Namespace, "services", "longhorn-backend"), &backend); err != nil {
		return err
	}
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(backend.Spec.ClusterIP, "9500"), time.Second)
	if err != nil {
		return fmt.Errorf("reach longhorn-backend: %w", err)
	}
	return conn.Close()
}

func (p *provisioner) volumePath(name ...string) string {
	return kube.Path(apiVersion, p.API.Namespace, "volumes", name...)
}

func (p *provisioner) pass(ctx context.Context) (err error) {
	for _, c := range p.claims.Items() {
		_, provisioned := p.persistentVolumes.Get("pvc-" + c.UID)
		if !provisioned && c.Spec.VolumeName == "" && c.Deleted.IsZero() && c.Annotations["volume.kubernetes.io/storage-provisioner"] == driverName {
			err = errors.Join(err, kube.Ignore(http.StatusConflict, p.provision(ctx, c)))
		}
	}
	for _, v := range p.volumes.Items() {
		if status := v.schedule(p.nodes.Items()); !slices.Equal(status.Conditions, v.Status.Conditions) {
			err = errors.Join(err, kube.Ignore(http.StatusNotFound, p.API.Merge(ctx, p.volumePath(v.Name, "status"), kube.Fields{"status": status})))
		}
	}
	for _, v := range p.persistentVolumes.Items() {
		if v.Annotations[provisionedBy] == driverName && v.Status.Phase == "Released" && v.Spec.ReclaimPolicy == "Delete" && v.Deleted.IsZero() {
			p.Lab.Request("longhorn-volume-delete", v.Name, "")
			err = errors.Join(err, os.RemoveAll(filepath.Join(dataDir, v.Name)),
				p.API.Delete(ctx, p.volumePath(v.Name)), p.API.Delete(ctx, kube.Path("v1", "", "persistentvolumes", v.Name)))
		}
	}
	return err
}

// provision binds the claim even when no disk can take a replica. Upstream does too: only the Volume's
// Scheduled condition tells, until a pod tries to attach it.
func (p *provisioner) provision(ctx context.Context, c claim) error {
	var sc class
	if err := errors.Join(reachManager(ctx, p.API), p.API.Get(ctx, classesPath+"/"+c.Spec.StorageClassName, &sc)); err != nil {
		return fmt.Errorf("provision %s: %w", c.Key(), err)
	}
	v := volume{Object: kube.NewObject(apiVersion, "Volume", "pvc-"+c.UID)}
	var err error
	if v.Spec.Replicas, err = strconv.Atoi(cmp.Or(sc.Parameters["numberOfReplicas"], "3")); err != nil {
		return fmt.Errorf("provision %s: invalid parameter numberOfReplicas: %w", c.Key(), err)
	}
	if err := kube.Ignore(http.StatusConflict, p.API.Create(ctx, p.volumePath(), v)); err != nil {
		return fmt.Errorf("create volume for %s: %w", c.Key(), err)
	}
	err = p.API.Create(ctx, kube.Path("v1", "", "persistentvolumes"), kube.Fields{
		"metadata": kube.Meta{Name: v.Name, Annotations: map[string]string{provisionedBy: driverName}},
		"spec": kube.Fields{
			"accessModes": c.Spec.AccessModes, "capacity": c.Spec.Resources.Requests, "volumeMode": c.Spec.VolumeMode,
			"claimRef": c.Refer("PersistentVolumeClaim"), "storageClassName": sc.Name, "persistentVolumeReclaimPolicy": sc.ReclaimPolicy,
			"csi": kube.Fields{"driver": driverName, "volumeHandle": v.Name, "fsType": "ext4", "volumeAttributes": sc.Parameters},
		},
	})
	if err != nil {
		return fmt.Errorf("create persistent volume for %s: %w", c.Key(), err)
	}
	p.API.Record(ctx, kube.Event{
		About: c.Refer("PersistentVolumeClaim"), Component: driverName,
		Reason: "ProvisioningSucceeded", Message: "Successfully provisioned volume " + v.Name,
	})
	p.Lab.Condition("longhorn-volume-provisioned", c.Key(), fmt.Sprintf("%s with %d replicas", v.Name, v.Spec.Replicas))
	return nil
}
