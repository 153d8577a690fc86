package harvester

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// setting is one of Harvester's settings, or one of Longhorn's.
type setting struct {
	metav1.ObjectMeta `json:"metadata"`
	Value             string `json:"value"`
	Default           string `json:"default"`
}

func settingValue(settings []setting, name string) string {
	for i := range settings {
		if s := &settings[i]; s.Name == name {
			return cmp.Or(s.Value, s.Default)
		}
	}
	return ""
}

// sizing holds the settings by which Harvester turns a VM's size into its pod's.
type sizing struct {
	// CPU and Memory are overcommit percentages.
	CPU    int64 `json:"cpu"`
	Memory int64 `json:"memory"`

	overheadRatio float64
}

// readSizing returns a usable overhead ratio, the lowest, even with an error.
func readSizing(settings reading[setting]) (sizing, error) {
	s := sizing{overheadRatio: 1}
	if settings.err != nil {
		return s, settings.err
	}
	ratio, err := strconv.ParseFloat(settingValue(settings.items, "additional-guest-memory-overhead-ratio"), 64)
	if err == nil && ratio > 1 {
		s.overheadRatio = ratio
	}
	if json.Unmarshal([]byte(settingValue(settings.items, "overcommit-config")), &s) != nil || s.CPU < 1 || s.Memory < 1 {
		return s, errors.New("the setting overcommit-config is missing or not understood")
	}
	return s, nil
}

// load is an amount of CPU, in thousandths of a core, and of memory, in bytes.
type load struct{ cpu, memory int64 }

func (l load) plus(o load) load  { return load{l.cpu + o.cpu, l.memory + o.memory} }
func (l load) minus(o load) load { return load{l.cpu - o.cpu, l.memory - o.memory} }

// overhead estimates what KubeVirt adds to a VM's memory: its processes, video memory and an I/O
// thread, 8 MiB a CPU, and page tables. Its releases differ by some tens of MiB.
func (s sizing) overhead(m Machine) int64 {
	base := 260*mib + int64(m.CPU)*8*mib + int64(m.MemoryMiB)*mib/512
	return int64(float64(base) * s.overheadRatio)
}

// limits is what a quota counts.
func (s sizing) limits(m Machine) load {
	return load{int64(m.CPU) * 1000, int64(m.MemoryMiB)*mib + s.overhead(m)}
}

// requests is what the scheduler counts.
func (s sizing) requests(m Machine) load {
	return load{int64(m.CPU) * 1000 * 100 / s.CPU, int64(m.MemoryMiB)*100/s.Memory*mib + s.overhead(m)}
}

func (r Resource) format(amount int64) string {
	if r == ResourceCPU {
		return strconv.FormatFloat(float64(amount)/1000, 'f', -1, 64) + " CPU"
	}
	return fmt.Sprintf("%.1f GiB", float64(amount)/float64(gib))
}

func machineNames(machines []Machine) []string {
	names := make([]string, len(machines))
	for i, m := range machines {
		names[i] = m.Name
	}
	return names
}
