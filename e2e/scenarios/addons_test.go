//go:build e2e

package scenarios

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// TestCharts shows that a chart which cannot be had or used ends `up` before any VM exists.
func TestCharts(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	for _, c := range []struct{ fault, chart, code, mention string }{
		{"chart-repository-down", "cilium", "ChartUnavailable", "503"},
		{"chart-missing", "longhorn", "ChartUnavailable", "https://charts.longhorn.io"},
		{"chart-version-missing", "metallb", "ChartUnavailable", "0.15.3"},
		{"chart-schema-refuses", "traefik", "ValuesInvalid", "siteLicence"},
		{"chart-too-new", "cert-manager", "ValuesInvalid", "kubeVersion"},
	} {
		t.Run(c.fault, func(t *testing.T) {
			cluster := operator.New(t, lab, operator.Example(t, "single-node"))
			cluster.StateDir = filepath.Join(lab.Home(), c.fault) // so that no chart is cached
			cluster.Lab.AddFault(c.fault + "=" + c.chart)
			began := time.Now()
			report := cluster.Up().End(4)
			took := time.Since(began)
			t.Logf("named after %s", took.Round(100*time.Millisecond))
			cluster.ExpectFinding(report, c.code, c.chart, c.mention)
			if made := named(lab, "disk-created"); len(made) > 0 || took > namedWithin {
				t.Errorf("named after %s, with the disks %v made", took, made)
			}
			cluster.Lab.ClearFault(c.fault)
			labtest.Eventually(t, namedWithin, func() error { return cluster.Start("plan", "-f", cluster.File).Wait().Err() })
		})
	}
}

// TestAddonsDoNotStart takes one node through what keeps addons from starting, and on to Ready.
func TestAddonsDoNotStart(t *testing.T) {
	chain := startAddonChain(t, "single-node",
		[]string{"extension-missing=iscsi-tools", "pull-unauthorized=quay.io", "addon-crashes=cilium", "webhook-refuses=cert-manager"},
		addonHoldOffs("ImagePullFailed", "AddonUnhealthy", "WebhookNotReady")...)
	const schematic = "88d1f7a5c4f1d3aba7df787c448c1d3d008ed29cfb34af53fa0df4336a56040b"
	chain.expect(addonFault{
		name: "no iscsi-tools", code: "ExtensionMissing", cause: addonAfterEvent("maintenance", ""),
		says: "lacks iscsi-tools", mentions: []string{schematic},
	})
	chain.expect(addonFault{
		name: "no util-linux-tools", code: "ExtensionMissing", cause: func(c *operator.Cluster) { c.Lab.ClearFault("extension-missing") },
		says: "lacks util-linux-tools", mentions: []string{schematic}, warning: true,
	})
	addonPullFaults(chain)
	chain.expect(addonFault{
		name: "crash loop", code: "AddonUnhealthy", holdOff: addonHoldOff, says: "cilium", mentions: []string{"keeps crashing", "log of cilium"},
		cause: func(c *operator.Cluster) {
			c.Lab.ClearFault("pull-hangs")
			addonDeletePods(c, "kube-system", "cilium")
			c.Lab.AwaitEvent(operator.Patience, "addon-crashed", "")
		},
	})
	chain.cluster.Lab.ClearFault("addon-crashes")
	chain.cleared()
	addonWebhookFaults(chain)
	chain.complete()
}

func addonPullFaults(chain *addonChain) {
	image := []string{"quay.io/cilium/"}
	chain.expect(addonFault{
		name: "pull 401", code: "ImagePullFailed", says: "quay.io wants credentials (401", mentions: image,
		cause: func(cluster *operator.Cluster) {
			// The first refusals are of pulls ahead of any pod, which hold nothing up.
			cluster.AwaitStep("vip")
			cluster.Lab.AwaitEvent(operator.Patience, "image-pull-refused", "quay.io")
		},
	})
	old := "pull-unauthorized"
	for _, c := range []struct {
		name, fault, event, says string
		holdOff                  time.Duration
	}{
		{"pull 404", "pull-not-found", "image-pull-refused", "quay.io does not have it (404)", 0},
		{"pull 429", "pull-rate-limited", "image-pull-refused", "quay.io limits the rate of pulls (429)", addonHoldOff},
		{"pull x509", "pull-bad-certificate", "untrusted-certificate-served", "(x509)", 0},
		// containerd gives a handshake ten seconds.
		{"pull timeout", "pull-hangs", "image-pull-stalled", "quay.io does not answer (timeout)", 10*time.Second + addonHoldOff},
	} {
		chain.expect(addonFault{
			name: c.name, code: "ImagePullFailed", says: c.says, mentions: image, holdOff: c.holdOff,
			cause: func(cluster *operator.Cluster) {
				cluster.AwaitStep("vip")
				addonSwap(old, c.fault+"=quay.io")(cluster)
				addonDeletePods(cluster, "kube-system", "cilium")
				addonAwaitNext(cluster, time.Now(), c.event)
			},
		})
		old = c.fault
	}
}

func addonWebhookFaults(chain *addonChain) {
	selectPods := func(c *operator.Cluster, value string) {
		c.Kubectl("-n", "cert-manager", "patch", "service", "cert-manager-webhook", "-p", `{"spec":{"selector":{"mistake":`+value+`}}}`)
	}
	const code = "WebhookNotReady"
	chain.expect(addonFault{
		name: "webhook refuses", code: code, holdOff: addonHoldOff, says: "cert-manager's pods are ready, but an admission webhook refuses the connection",
		cause: func(c *operator.Cluster) {
			c.Await("the addons' pods", func(r operator.Report) bool {
				return strings.Contains(r.Step("cert-manager").WaitingFor, "webhook to accept") && r.Step("metallb").State == "done"
			})
		},
	})
	chain.expect(addonFault{name: "webhook x509", code: code, says: "(x509)", cause: addonSwap("webhook-refuses", "webhook-bad-certificate=cert-manager")})
	// The API server gives the webhook ten seconds.
	chain.expect(addonFault{
		name: "webhook timeout", code: code, holdOff: 10 * time.Second, says: "(timeout)",
		cause: addonSwap("webhook-bad-certificate", "webhook-hangs=cert-manager"),
	})
	chain.expect(addonFault{name: "webhook without endpoints", code: code, says: "has no endpoints", cause: func(c *operator.Cluster) {
		selectPods(c, `"typo"`)
		// Closing the port ends the connection that the API server keeps.
		addonSwap("", "webhook-refuses=cert-manager")(c)
	}})
	chain.cluster.Lab.ClearFault("webhook-hangs")
	chain.cluster.Lab.ClearFault("webhook-refuses")
	selectPods(chain.cluster, "null")
}

// TestAddonsAreHindered takes one node through bad volumes and other people's doings, and on to Ready.
func TestAddonsAreHindered(t *testing.T) {
	const slowPull = "pull-hangs=quay.io/cilium/cilium"
	chain := startAddonChain(t, "single-node", []string{"data-disk-missing", slowPull, "harvester-blocked-from-vlan"},
		append(addonHoldOffs("HelmReleaseLocked", "AddonUnhealthy"), "diagnosis.holdOffs.PivotNotProven: 1h")...)
	addonVolumeFaults(chain)
	chain.stage("NotReady before the CNI", func(t *testing.T, c *operator.Cluster) {
		report := c.AwaitStep("join/" + c.ControlPlane(0))
		if report.Nodes[0].Ready || len(report.Blockers()) > 0 {
			t.Errorf("want a node that is not Ready and no blocker, got %+v", report)
		}
		c.Record("Healthy")
	})
	chain.expect(addonFault{
		name: "an abandoned helm install", code: "HelmReleaseLocked", holdOff: addonHoldOff, says: "pending-install",
		mentions: []string{"helm -n traefik uninstall traefik"}, cause: func(c *operator.Cluster) { addonAbandonInstall(chain.t, c) },
	})
	chain.cluster.Helm("-n", "traefik", "uninstall", "traefik")
	chain.cleared()
	chain.cluster.Lab.ClearFault(slowPull)
	chain.cluster.Await("the standby", func(r operator.Report) bool {
		return strings.HasPrefix(r.Step("pivot").WaitingFor, "the standby to reach Harvester")
	})
	addonPodFaults(chain)
	chain.cluster.Lab.ClearFault("harvester-blocked-from-vlan")
	chain.complete()
}

func addonVolumeFaults(chain *addonChain) {
	const code, path = "VolumeNotReady", "/var/mnt/longhorn"
	chain.expect(addonFault{name: "disk missing", code: code, says: "no disk with serial", mentions: []string{path}, cause: func(c *operator.Cluster) {
		c.Await("the agent", func(r operator.Report) bool { return r.Nodes[0].Agent.Connected })
	}})
	chain.expect(addonFault{name: "unmounted", code: code, says: "/dev/vdb", mentions: []string{"not mounted at " + path}, cause: addonSwap("data-disk-missing", "data-volume-unmounted")})
	chain.expect(addonFault{name: "read-only", code: code, says: "read-only at " + path, mentions: []string{"/dev/vdb"}, cause: addonSwap("data-volume-unmounted", "data-volume-read-only")})
	chain.expect(addonFault{name: "full", code: code, says: path + " is full", mentions: []string{"/dev/vdb"}, cause: addonSwap("data-volume-read-only", "data-volume-full")})
	chain.cluster.Lab.ClearFault("data-volume-full")
	chain.cleared()
}

// addonAbandonInstall kills a real helm while it waits for an address that no MetalLB gives.
func addonAbandonInstall(t *testing.T, c *operator.Cluster) {
	helm := c.Lab.Start(labtest.Workstation, "helm", "--kubeconfig", c.Credentials("kubeconfig"), "install", "traefik", "traefik",
		"--repo", "https://traefik.github.io/charts", "-n", "traefik", "--create-namespace", "--set", "deployment.replicas=0", "--wait")
	labtest.Eventually(t, time.Minute, func() error {
		if c.Kubectl("-n", "traefik", "get", "services", "-o", "name") == "" {
			return errors.New("helm has made no Service: " + helm.Stderr())
		}
		return nil
	})
	helm.Kill()
}

func addonPodFaults(chain *addonChain) {
	cluster := chain.cluster
	enforce := func(c *operator.Cluster, level string) {
		c.Kubectl("label", "--overwrite", "namespace", "metallb-system", "pod-security.kubernetes.io/enforce="+level)
	}
	chain.expect(addonFault{
		name: "Pod Security", code: "PodsRefused", says: "Pod Security refuses the pods of DaemonSet metallb-system/metallb-speaker",
		mentions: []string{"violates PodSecurity"}, cause: func(c *operator.Cluster) {
			enforce(c, "baseline")
			c.Kubectl("-n", "metallb-system", "delete", "pods", "--grace-period=1", "-l", "app.kubernetes.io/component=speaker")
		},
	})
	enforce(cluster, "privileged")
	cluster.Kubectl("-n", "metallb-system", "rollout", "restart", "daemonset/metallb-speaker")
	chain.cleared()

	chain.expect(addonFault{
		name: "unschedulable", code: "AddonUnhealthy", holdOff: addonHoldOff, says: "cannot be scheduled", mentions: []string{"were unschedulable"},
		cause: func(c *operator.Cluster) {
			c.Kubectl("cordon", c.ControlPlane(0))
			addonDeletePods(c, "cert-manager", "cert-manager-cainjector")
		},
	})
	cluster.Kubectl("uncordon", cluster.ControlPlane(0))
	chain.cleared()

	patch := func(c *operator.Cluster, operation string) {
		c.Kubectl("-n", "furrow-system", "patch", "daemonset", "furrow", "--type=json", "-p",
			fmt.Sprintf(`[{"op":%q,"path":"/spec/template/spec/containers/0/args/1","value":"--typo"}]`, operation))
	}
	chain.expect(addonFault{
		name: "the coordinator crashes", code: "AddonUnhealthy", holdOff: addonHoldOff, says: "coordinator: pod furrow-system/furrow-",
		mentions: []string{"unknown flag: --typo"}, cause: func(c *operator.Cluster) {
			patch(c, "add")
			c.Kubectl("-n", "furrow-system", "wait", "--timeout=2m", "daemonset/furrow", "--for=jsonpath={.status.updatedNumberScheduled}=1")
		},
	})
	patch(cluster, "remove")
	chain.cleared()
}
