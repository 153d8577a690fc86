package harvester

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotations and labels that Harvester gives meaning to.
const (
	claimTemplatesKey    = "harvesterhci.io/volumeClaimTemplates"
	removedClaimsKey     = "harvesterhci.io/removedPersistentVolumeClaims"
	imageIDKey           = "harvesterhci.io/imageId"
	runStrategyKey       = "harvesterhci.io/vmRunStrategy"
	reservedMemoryKey    = "harvesterhci.io/reservedMemory"
	macAddressKey        = "harvesterhci.io/mac-address"
	insufficientQuotaKey = "harvesterhci.io/insufficient-resource-quota"
	maintainModeKey      = "harvesterhci.io/maintain-mode-strategy"
	displayNameKey       = "harvesterhci.io/imageDisplayName"
	networkPrefix        = "network.harvesterhci.io/"
	clusterNetworkKey    = networkPrefix + "clusternetwork"
)

const (
	longhornNamespace   = "longhorn-system"
	longhornProvisioner = "driver.longhorn.io"

	mib = 1 << 20
	gib = 1 << 30
)

// image is a VirtualMachineImage. It is only ever patched, so fields that are left out here survive.
type image struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Backend                string            `json:"backend,omitempty"`
		DisplayName            string            `json:"displayName"`
		SourceType             string            `json:"sourceType"`
		URL                    string            `json:"url,omitempty"`
		Retry                  int               `json:"retry"`
		StorageClassParameters map[string]string `json:"storageClassParameters,omitempty"`
		TargetStorageClassName string            `json:"targetStorageClassName,omitempty"`
	} `json:"spec"`
	Status imageStatus `json:"status"`
}

type imageStatus struct {
	AppliedURL       string           `json:"appliedUrl,omitempty"`
	Progress         int              `json:"progress,omitempty"`
	Size             int64            `json:"size,omitempty"`
	VirtualSize      int64            `json:"virtualSize,omitempty"`
	StorageClassName string           `json:"storageClassName,omitempty"`
	Failed           int              `json:"failed"`
	LastFailedTime   string           `json:"lastFailedTime,omitempty"`
	Conditions       []imageCondition `json:"conditions,omitempty"`
}

type imageCondition struct {
	Type           string `json:"type"`
	Status         string `json:"status"`
	Reason         string `json:"reason,omitempty"`
	Message        string `json:"message,omitempty"`
	LastUpdateTime string `json:"lastUpdateTime,omitempty"`
}

func (s *imageStatus) is(condition string) bool {
	return slices.ContainsFunc(s.Conditions, func(c imageCondition) bool { return c.Type == condition && c.Status == "True" })
}

func (s *imageStatus) set(condition, status, reason, message string) {
	next := imageCondition{condition, status, reason, message, time.Now().UTC().Format(time.RFC3339)}
	i := slices.IndexFunc(s.Conditions, func(c imageCondition) bool { return c.Type == condition })
	if i < 0 {
		s.Conditions = append(s.Conditions, next)
	} else if old := s.Conditions[i]; old.Status != status || old.Reason != reason || old.Message != message {
		s.Conditions[i] = next
	}
}

// setting is one of Harvester's, whose value is at the top level.
type setting struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Value             string `json:"value"`
	Default           string `json:"default"`
}

// network is a NetworkAttachmentDefinition.
type network struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Config string `json:"config"`
	} `json:"spec"`
}

type longhornVolume struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Size             string `json:"size"`
		NumberOfReplicas int    `json:"numberOfReplicas"`
		BackingImage     string `json:"backingImage,omitempty"`
	} `json:"spec"`
}
