package checks

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// HostDiskFull is raised when an upgrade's images would push a host's disk past the kubelet's collection threshold.
const HostDiskFull finding.Code = "HostDiskFull"

func hostDiskFull() Check {
	const imagesBytes, thresholdPercent = 13 << 30, 85
	return beforeUpgrade(Check{Code: HostDiskFull, Uses: []string{nodes, survey.HostDisks}, Look: func(in Input) []Suspect {
		return gather(in.Nodes, func(node survey.Node) *Suspect {
			excess := node.Disk.UsedBytes + imagesBytes - node.Disk.CapacityBytes/100*thresholdPercent
			if node.Disk.CapacityBytes == 0 || excess <= 0 {
				return nil
			}
			return &Suspect{
				Subject: node.Name, Summary: "an upgrade's 13 GiB of images would fill the system disk past 85%",
				Facts:  []Fact{fact("the kubelet of "+node.Name, "%d of %d GiB are used", node.Disk.UsedBytes>>30, node.Disk.CapacityBytes>>30)},
				Remedy: fmt.Sprintf("Free %d GiB on the host, such as the images of earlier versions.", excess>>30+1),
			}
		})
	}})
}
