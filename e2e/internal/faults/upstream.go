package faults

// Faults of the chart and image hosts, and of the addons that come from them.
const (
	PullUnauthorized    Name = "pull-unauthorized"
	PullNotFound        Name = "pull-not-found"
	PullRateLimited     Name = "pull-rate-limited"
	PullHangs           Name = "pull-hangs"
	PullBadCertificate  Name = "pull-bad-certificate"
	ChartRepositoryDown Name = "chart-repository-down"
	ChartMissing        Name = "chart-missing"
	ChartVersionMissing Name = "chart-version-missing"
	ChartSchemaRefuses  Name = "chart-schema-refuses"
	ChartTooNew         Name = "chart-too-new"
	NoInternet          Name = "no-internet"

	AddonCrashes          Name = "addon-crashes"
	WebhookRefuses        Name = "webhook-refuses"
	WebhookHangs          Name = "webhook-hangs"
	WebhookBadCertificate Name = "webhook-bad-certificate"
	KubeVIPNeverClaims    Name = "kube-vip-never-claims"
	KubeVIPSplitBrain     Name = "kube-vip-split-brain"
	VolumeLosesData       Name = "volume-loses-data"
)

func upstreamKinds() []Kind {
	const image = "REGISTRY[/REPOSITORY]"
	return []Kind{
		{PullUnauthorized, image, "the registry wants credentials (401)"},
		{PullNotFound, image, "the registry lacks the image (404)"},
		{PullRateLimited, image, "the registry throttles pulls (429)"},
		{PullHangs, image, "the registry accepts connections and never answers"},
		{PullBadCertificate, "REGISTRY", "the registry's certificate comes from an unknown authority"},
		{ChartRepositoryDown, "CHART", "the chart's repository answers 503"},
		{ChartMissing, "CHART", "the repository no longer lists the chart"},
		{ChartVersionMissing, "CHART", "the repository lists only an older version of the chart"},
		{ChartSchemaRefuses, "CHART", "the chart's schema requires a value that upstream's does not have"},
		{ChartTooNew, "CHART", "the chart's kubeVersion asks for a Kubernetes that is yet to come"},
		{NoInternet, "", "public chart, file and image hosts drop every connection; those under lab.internal still answer"},
		{AddonCrashes, "ADDON", "the addon's containers panic as they start"},
		{WebhookRefuses, "ADDON", "the webhook's port is closed while its pod is Ready"},
		{WebhookHangs, "ADDON", "the webhook never answers while its pod is Ready"},
		{WebhookBadCertificate, "ADDON", "the webhook's certificate does not match its caBundle"},
		{KubeVIPNeverClaims, "NODE", "kube-vip's requests for its Lease are lost"},
		{KubeVIPSplitBrain, "", "one kube-vip that lacks the Lease holds the VIP as well"},
		{VolumeLosesData, "", "a Longhorn volume is empty each time that it is mounted"},
	}
}
