package harvester

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	longhornNamespace   = "longhorn-system"
	longhornProvisioner = "driver.longhorn.io"
	annotationDefault   = "storageclass.kubernetes.io/is-default-class"
)

// longhornNode is a host's disks, as Longhorn's replica scheduler sees them.
type longhornNode struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		AllowScheduling bool `json:"allowScheduling"`
		Disks           map[string]struct {
			AllowScheduling bool  `json:"allowScheduling"`
			Reserved        int64 `json:"storageReserved"`
		} `json:"disks"`
	} `json:"spec"`
	Status struct {
		Conditions conditions `json:"conditions"`
		Disks      map[string]struct {
			Available int64 `json:"storageAvailable"`
			Maximum   int64 `json:"storageMaximum"`
			Scheduled int64 `json:"storageScheduled"`
		} `json:"diskStatus"`
	} `json:"status"`
}

func (p *Preflight) checkDisks(s *survey, machines []Machine) {
	for _, m := range machines {
		if int64(m.RootGiB)*gib < p.Image.VirtualSizeBytes {
			p.SmallRoots = append(p.SmallRoots, m.Name)
		}
	}
	if p.optional("storage classes", s.classes.err) {
		p.checkClasses(s.classes.items, machines)
	}
	pool, err := newDiskPool(s)
	if p.optional("disk space", s.classes.err, s.longhornNodes.err, s.longhornSettings.err, err) {
		p.checkSpace(s, pool, machines)
	}
}

// findClass takes an empty name for the default class.
func findClass(classes []storagev1.StorageClass, name string) *storagev1.StorageClass {
	for i := range classes {
		if class := &classes[i]; class.Name == name || (name == "" && class.Annotations[annotationDefault] == "true") {
			return class
		}
	}
	return nil
}

func (p *Preflight) checkClasses(classes []storagev1.StorageClass, machines []Machine) {
	// An image's class would fill the disk with that image, and Harvester keeps two others for itself.
	reserved := []string{"longhorn-static", "vmstate-persistence"}
	var usable []candidate
	for i := range classes {
		if class := &classes[i]; class.Parameters["backingImage"] == "" && !slices.Contains(reserved, class.Name) {
			usable = append(usable, candidate{label: class.Name, names: []string{class.Name}})
		}
	}
	seen := map[string]bool{}
	for _, m := range machines {
		for _, disk := range m.Disks {
			name := disk.StorageClass
			if seen[name] {
				continue
			}
			seen[name] = true
			if slices.Contains(reserved, name) {
				p.Refusals = append(p.Refusals, Refusal{Machine: m.Name, Message: "storage class " + name + " is reserved for Harvester itself"})
			} else if findClass(classes, name) == nil {
				p.UnknownClasses = append(p.UnknownClasses, UnknownClass{Name: name, Nearest: nearest(name, usable)})
			}
		}
	}
}

// diskPool holds, for each host, the bytes that Longhorn would still schedule on each of its disks.
type diskPool [][]int64

func newDiskPool(s *survey) (diskPool, error) {
	if len(s.longhornNodes.items) == 0 {
		return nil, errors.New("no host is known to Longhorn")
	}
	overProvisioning := number(settingValue(s.longhornSettings.items, "storage-over-provisioning-percentage"), 100)
	minimal := number(settingValue(s.longhornSettings.items, "storage-minimal-available-percentage"), 25)
	var pool diskPool
	for i := range s.longhornNodes.items {
		node := &s.longhornNodes.items[i]
		if !node.Spec.AllowScheduling || node.Status.Conditions.get("Ready").isFalse() ||
			node.Status.Conditions.get("Schedulable").isFalse() {
			continue
		}
		var disks []int64
		for name, spec := range node.Spec.Disks {
			if disk := node.Status.Disks[name]; spec.AllowScheduling && disk.Available > disk.Maximum*minimal/100 {
				disks = append(disks, max((disk.Maximum-spec.Reserved)*overProvisioning/100-disk.Scheduled, 0))
			}
		}
		if len(disks) > 0 {
			pool = append(pool, disks)
		}
	}
	return pool, nil
}

func number(text string, fallback int64) int64 {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	return fallback
}

// schedule puts a volume's replicas on the emptiest disks of separate hosts, and returns how many fit.
func (pool diskPool) schedule(size, replicas int64) (placed int64) {
	slices.SortFunc(pool, func(a, b []int64) int { return cmp.Compare(slices.Max(b), slices.Max(a)) })
	for _, disks := range pool {
		if emptiest := slices.Index(disks, slices.Max(disks)); placed < replicas && disks[emptiest] >= size {
			disks[emptiest] -= size
			placed++
		}
	}
	return placed
}

// checkSpace counts only Longhorn's volumes. Longhorn starts a volume of which one replica fits.
func (p *Preflight) checkSpace(s *survey, pool diskPool, machines []Machine) {
	short := Shortfall{Resource: ResourceDisk}
	for _, free := range slices.Concat(pool...) {
		short.Available += free
	}
	defaultReplicas := number(settingValue(s.longhornSettings.items, "default-replica-count"), 3)
	var homeless, degraded []string
	for _, m := range machines {
		for _, disk := range m.disks(p.Image.StorageClass) {
			class := findClass(s.classes.items, disk.StorageClass)
			if disk.SizeGiB == 0 || class == nil || class.Provisioner != longhornProvisioner {
				continue
			}
			size, replicas := int64(disk.SizeGiB)*gib, number(class.Parameters["numberOfReplicas"], defaultReplicas)
			short.Needed += size * replicas
			if placed := pool.schedule(size, replicas); placed == 0 {
				homeless = append(homeless, m.Name)
			} else if placed < replicas {
				degraded = append(degraded, m.Name)
			}
		}
	}
	short.Message = fmt.Sprintf("the new disks need %s with their replicas, and Longhorn can schedule %s on %d hosts",
		ResourceDisk.format(short.Needed), ResourceDisk.format(short.Available), len(pool))
	switch {
	case len(homeless) > 0:
		short.Machines = slices.Compact(homeless)
		short.Message += ": some disks fit on none"
	case len(degraded) > 0:
		short.Machines, short.Degraded = slices.Compact(degraded), true
		short.Message += ": some disks get fewer replicas than their class asks for"
	default:
		return
	}
	p.Shortfalls = append(p.Shortfalls, short)
}
