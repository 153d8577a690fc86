package longhorn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

const (
	diskInterval  = 30 * time.Second
	classesPath   = "/apis/storage.k8s.io/v1/storageclasses"
	appliedConfig = "longhorn.io/last-applied-configmap"
)

type manager struct {
	pod.Container
	name    string
	root    hostRoot
	hosts   *kube.Cache[kube.Node]
	nodes   *kube.Cache[node]
	configs *kube.Cache[kube.ConfigMap]
}

// Manager keeps its node's nodes.longhorn.io object and the StorageClass, which is not part of the release.
func Manager(ctx context.Context, c pod.Container) error {
	m := &manager{Container: c, name: os.Getenv("NODE_NAME"), root: "/host/proc/1/root"}
	if err := checkEnvironment("/host/proc"); err != nil {
		return fmt.Errorf("starting manager: %w", err)
	}
	if err := c.API.Get(ctx, "/version", nil); err != nil {
		return fmt.Errorf("starting manager: %w", err)
	}
	loop := c.API.NewLoop()
	m.hosts = kube.Watch[kube.Node](ctx, loop, kube.Path("v1", "", "nodes"))
	m.nodes = kube.Watch[node](ctx, loop, m.nodePath())
	m.configs = kube.Watch[kube.ConfigMap](ctx, loop, kube.Path("v1", c.API.Namespace, "configmaps"))
	if err := errors.Join(m.servePlugin(ctx), pod.Healthy(ctx, ":9500")); err != nil {
		return err
	}
	go func() {
		for control.Sleep(ctx, diskInterval) {
			loop.Wake()
		}
	}()
	loop.Run(ctx, func(ctx context.Context) error {
		// Another manager, or a stale cache, only brings another pass.
		return errors.Join(
			kube.Ignore(http.StatusConflict, m.syncClass(ctx)),
			kube.Ignore(http.StatusConflict, m.syncNode(ctx)),
			m.markOthersDown(ctx))
	})
	return nil
}

func (m *manager) nodePath(name ...string) string {
	return kube.Path(apiVersion, m.API.Namespace, "nodes", name...)
}

func (m *manager) config(name, key string) string {
	config, _ := m.configs.Get(m.API.Namespace + "/" + name)
	return config.Data[key]
}

// syncClass replaces the class when its manifest changes, since its parameters cannot be updated.
func (m *manager) syncClass(ctx context.Context) error {
	manifest := m.config("longhorn-storageclass", "storageclass.yaml")
	var class kube.Object
	if err := kube.Ignore(http.StatusNotFound, m.API.Get(ctx, classesPath+"/longhorn", &class)); err != nil || manifest == "" {
		return err
	}
	applied, annotated := class.Annotations[appliedConfig]
	if applied == manifest {
		return nil
	}
	if annotated {
		if err := m.API.Delete(ctx, classesPath+"/longhorn"); err != nil {
			return err
		}
	}
	if err := kube.Ignore(http.StatusConflict, m.API.CreateYAML(ctx, classesPath, manifest)); err != nil {
		return fmt.Errorf("create storage class: %w", err)
	}
	return m.API.Merge(ctx, classesPath+"/longhorn", kube.Fields{"metadata": kube.Meta{Annotations: map[string]string{appliedConfig: manifest}}})
}

func (m *manager) syncNode(ctx context.Context) error {
	s := parseSettings(m.config("longhorn-default-setting", "default-setting.yaml"))
	host, _ := m.hosts.Get(m.name)
	own, exists := m.nodes.Get(m.API.Namespace + "/" + m.name)
	var failure error
	if !exists || s.labeledNodesOnly && len(own.Spec.Disks) == 0 {
		own.Spec.Disks, failure = m.root.defaultDisks(s, host.Meta)
		switch {
		case !exists && (failure == nil || s.labeledNodesOnly):
			own.Object = kube.NewObject(apiVersion, "Node", m.name)
			own.Spec.Name, own.Spec.AllowScheduling = m.name, true
			return m.API.Create(ctx, m.nodePath(), own)
		case !exists:
			return failure
		case len(own.Spec.Disks) > 0:
			return m.API.Merge(ctx, m.nodePath(m.name), kube.Fields{"spec": kube.Fields{"disks": own.Spec.Disks}})
		}
	}
	status := nodeStatus{Conditions: conditionsOf(m.name, m.hosts), Disks: map[string]diskStatus{}}
	for name, d := range own.Spec.Disks {
		status.Disks[name] = m.root.inspect(d)
		if status.Disks[name].Conditions.True("Ready") && !own.Status.Disks[name].Conditions.True("Ready") {
			m.Lab.Condition("longhorn-disk-ready", m.name, d.Path)
		}
	}
	// Free space is the real machine's, and always changing, so it alone is no reason to write.
	same := func(a, b diskStatus) bool { return slices.Equal(a.Conditions, b.Conditions) }
	if slices.Equal(status.Conditions, own.Status.Conditions) && maps.EqualFunc(status.Disks, own.Status.Disks, same) {
		return failure
	}
	own.APIVersion, own.Kind, own.Status = apiVersion, "Node", status
	return errors.Join(m.API.Update(ctx, m.nodePath(m.name, "status"), own), failure)
}

// markOthersDown speaks for the managers that cannot.
func (m *manager) markOthersDown(ctx context.Context) (err error) {
	for _, other := range m.nodes.Items() {
		now := conditionsOf(other.Name, m.hosts)
		if other.Name != m.name && !now.True("Ready") && !slices.Equal(now, other.Status.Conditions) {
			err = errors.Join(err, m.API.Merge(ctx, m.nodePath(other.Name, "status"), kube.Fields{"status": kube.Fields{"conditions": now}}))
		}
	}
	return err
}
