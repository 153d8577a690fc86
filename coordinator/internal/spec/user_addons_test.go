package spec

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAddonProblems(t *testing.T) {
	const remote = "repository: https://charts.example.com, version: 1.0.0"
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, []byte("- a list\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for want, addons := range map[string]string{
		"overrides.cilum: unknown name; did you mean cilium?":   "overrides: {cilum: {version: 1.19.5}}",
		"overrides.cilium.version: ...one exact version":        "overrides: {cilium: {version: ^1.19}}",
		"overrides.cilium.url: does not apply to cilium":        "overrides: {cilium: {url: 'https://example.com/a.yaml'}}",
		"overrides.gateway-api.values: does not apply":          "overrides: {gateway-api: {values: {a: 1}}}",
		"overrides.butler-provider.version: ...file's own keys": "overrides: {butler-provider: {version: 1.0.0}}",
		"overrides.cilium.repository: is a second source":       "overrides: {cilium: {repository: 'oci://example.com', path: " + file + "}}",
		"valuesFile: ...is not a file of Helm values":           "overrides: {cilium: {valuesFile: " + file + "}}",
		"repository: is not a URL that Furrow takes":            "charts: [{name: a, version: 1.0.0, repository: 'https://me:pw@example.com'}]",
		"charts[0]: needs one source":                           "charts: [{name: a}]",
		"charts[0].version: is missing":                         "charts: [{name: a, repository: 'oci://example.com/charts'}]",
		"charts[0].name: cilium is one of Furrow's own":         "charts: [{name: cilium, " + remote + "}]",
		"manifests[0].name: a is already the name of":           "charts: [{name: a, " + remote + "}], manifests: [{name: a, path: " + file + "}]",
		"manifests[0]: needs one source":                        "manifests: [{name: a, url: 'https://example.com/a', path: " + file + "}]",
		"inline[0]: is not a Kubernetes object":                 "manifests: [{name: a, inline: [{kind: Pod}]}]",
		"dependsOn[0]: ...did you mean longhorn?":               "charts: [{name: a, dependsOn: [longhron], " + remote + "}]",
		"closes a cycle: a -> a":                                "charts: [{name: a, dependsOn: [a], " + remote + "}]",
		"manifests[0].dependsOn[1]: closes a cycle: b -> c -> b": "charts: [{name: a, dependsOn: [b], " + remote + "}, {name: b, dependsOn: [c], " + remote + "}], " +
			"manifests: [{name: c, dependsOn: [cilium, b], path: " + file + "}]",
		"gitOps.type: is missing":                    "gitOps: {url: 'https://example.com/r'}",
		"gitOps.url: is missing":                     "gitOps: {type: flux, ref: main}",
		"gitOps.url: ...set sshKeyFile":              "gitOps: {type: flux, url: 'ssh://git@example.com/r'}",
		"gitOps.url: is not reached over SSH":        "gitOps: {type: flux, url: 'https://example.com/r', sshKeyFile: " + file + "}",
		"gitOps.url: is not a URL that Furrow takes": "gitOps: {type: flux, url: 'git@example.com:team/r'}",
		"gitOps.passwordFile: is missing":            "gitOps: {type: flux, url: 'https://example.com/r', username: me}",
	} {
		files[want] = clean + "addons: {" + addons + "}"
	}
	expectOneProblemEach(t, files)

	_, err := parse(clean+"addons: {charts: [{name: pivot, "+remote+"}]}", WithDiagnosisKeys([]string{"pivot"}, nil))
	expect(t, problemsOf(t, err), "charts[0].name: pivot is the name of one of Furrow's steps")
}

func TestThePlatformIsLeftOutWhereItCannotWork(t *testing.T) {
	small := edit("sizeGB: 100", "sizeGB: 20")
	for _, c := range []struct {
		text     string
		platform bool
		notes    []string
	}{
		{clean, true, nil},
		{clean + "addons: {platform: {type: none}}", false, nil},
		{clean + "addons: {platform: {type: none}}\nmultiTenancyMode: Enforced", false, []string{"multiTenancyMode: not installed"}},
		{small, false, []string{"addons.platform: not installed: Steward's etcd needs 24 GiB"}},
		{small + "addons: {platform: {type: butler}}", true, []string{"Steward waits until"}},
		{clean + "addons: {capi: {version: v1.9.4}}", true, []string{"addons.capi.version: has no effect"}},
		{clean + "addons: {capi: {enabled: false}}", true, []string{"also leaves out the Butler controller"}},
		{clean + "networkPool: {name: tenants}", true, []string{"networkPool: has no effect without"}},
	} {
		file := mustParse(t, c.text)
		if file.Spec.HasPlatform() != c.platform {
			t.Errorf("HasPlatform() = %t for\n%s", !c.platform, c.text)
		}
		expect(t, file.Notes, c.notes...)
	}
}

func TestUsersAddonsSurviveJSON(t *testing.T) {
	roundTrips(t, mustParse(t, clean+`addons:
  platform: {type: butler}
  gitOps: {type: flux, url: "https://example.com/r", ref: main, path: clusters/a}
  overrides:
    cilium: {version: 1.19.5, repository: "oci://example.com/charts", values: {MTU: 1400, hubble: null}}
    gateway-api: {url: "https://example.com/gateway.yaml"}
  charts:
    - {name: a, chart: b, namespace: c, podSecurity: baseline, dependsOn: [m], repository: "https://example.com", version: 1.0.0}
  manifests:
    - {name: m, inline: [{apiVersion: v1, kind: ConfigMap, metadata: {name: m}}]}
`).Spec)
}
