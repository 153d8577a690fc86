// Package longhorn stands in for Longhorn's manager and CSI driver. A volume is a directory that all nodes see.
package longhorn

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
)

const (
	apiVersion = "longhorn.io/v1beta2"
	driverName = "driver.longhorn.io"
	// dataDir has a directory for each volume that was ever mounted.
	dataDir = "/volumes"
)

type node struct {
	kube.Object
	Spec struct {
		Name            string          `json:"name"`
		AllowScheduling bool            `json:"allowScheduling"`
		Disks           map[string]disk `json:"disks"`
	} `json:"spec"`
	Status nodeStatus `json:"status,omitzero"`
}

type nodeStatus struct {
	Conditions kube.Conditions       `json:"conditions"`
	Disks      map[string]diskStatus `json:"diskStatus"`
}

type disk struct {
	Path            string   `json:"path"`
	Type            string   `json:"diskType"`
	AllowScheduling bool     `json:"allowScheduling"`
	StorageReserved int64    `json:"storageReserved"`
	Tags            []string `json:"tags,omitempty"`
}

type diskStatus struct {
	Conditions       kube.Conditions `json:"conditions"`
	Path             string          `json:"diskPath"`
	StorageMaximum   int64           `json:"storageMaximum"`
	StorageAvailable int64           `json:"storageAvailable"`
}

// condition is true when there is no reason against it.
func condition(name, reason, message string) kube.Condition {
	if reason == "" {
		return kube.Condition{Type: name, Status: "True"}
	}
	return kube.Condition{Type: name, Status: "False", Reason: reason, Message: message}
}

// conditionsOf derives a Longhorn node's conditions from its Kubernetes node.
func conditionsOf(name string, nodes *kube.Cache[kube.Node]) kube.Conditions {
	var unready, cordoned string
	host, exists := nodes.Get(name)
	switch {
	case !exists:
		unready = "KubernetesNodeGone"
	case !host.Status.Conditions.True("Ready"):
		unready = "KubernetesNodeNotReady"
	}
	if host.Spec.Unschedulable {
		cordoned = "KubernetesNodeCordoned"
	}
	return kube.Conditions{
		condition("Ready", unready, "Kubernetes node "+name+" is not ready"),
		condition("Schedulable", cordoned, "Node "+name+" is cordoned"),
	}
}

// settings are those of the chart's defaultSettings that have an effect here.
type settings struct {
	labeledNodesOnly bool
	dataPath         string
	reservedPercent  int64
}

// parseSettings reads the chart's default-setting.yaml, which has one `name: value` to a line.
func parseSettings(text string) settings {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, ":")
		values[name] = strings.Trim(value, " \"\n")
	}
	reserved, err := strconv.ParseInt(values["storage-reserved-percentage-for-default-disk"], 10, 64)
	if err != nil {
		reserved = 30
	}
	return settings{
		labeledNodesOnly: values["create-default-disk-labeled-nodes"] == "true",
		dataPath:         cmp.Or(values["default-data-path"], "/var/lib/longhorn/"),
		reservedPercent:  reserved,
	}
}
