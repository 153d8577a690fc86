package spec

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const exactVersion = `v?[0-9]+\.[0-9]+\.[0-9]+(?:[-+][0-9A-Za-z.+-]+)?`

// overridable gives, for each of Furrow's own addons, the keys of an override that apply to it.
func overridable() map[string][]string {
	chart := []string{"version", "repository", "path", "values", "valuesFile"}
	manifest := []string{"version", "url", "path"}
	return map[string][]string{
		"kube-vip": manifest, "gateway-api": manifest,
		"cilium": chart, "cert-manager": chart, "longhorn": chart, "metallb": chart, "traefik": chart, "steward": chart,
		"cluster-api": manifest, "capi-kubeadm-bootstrap": manifest, "capi-kubeadm-control-plane": manifest,
		"capi-kubevirt": manifest, "capi-steward": manifest,
		"butler-crds": chart, "butler-addons": chart, "butler-controller": chart, "butler-console": chart,
		"butler-provider": nil, "flux-operator": chart, "flux": {"version", "values", "valuesFile"},
	}
}

// CatalogueNames lists Furrow's own addons, sorted.
func CatalogueNames() []string { return slices.Sorted(maps.Keys(overridable())) }

func userAddonKeys() []key {
	release := value("version", matching(exactVersion, "one exact version, such as 1.2.3"), "The exact version.")
	repository := value("repository", unquoted(matching(`(?:https?|oci)://[^\s/@]+(?:/\S*)?`,
		"https://host/path or oci://host/path, with no password in it")), "The chart repository, or the oci:// path under which the chart is.")
	url := value("url", unquoted(matching(`https?://[^\s/@]+/\S*`, "https://host/path, with no password in it")), "Where the manifest is downloaded from.")
	values := freeForm("values", "Helm values, laid over those of valuesFile.")
	valuesFile := checkedFile("valuesFile", "A file of Helm values.", checkValues)
	common := []key{
		value("name", matching(`[a-z](?:[a-z0-9-]{0,51}[a-z0-9])?`, "at most 53 lower-case letters, digits and dashes, with a letter first"),
			"The name of its step, and of a chart's Helm release.").needed(),
		value("namespace", label(), "Its namespace, which is made if missing. The default is a chart's name, and for a manifest default."),
		value("podSecurity", choice("privileged", "baseline", "restricted"), "The Pod Security level to label the namespace with."),
		list("dependsOn", "The addons that must work first: Furrow's, or yours.", key{scalar: label()}),
	}
	override := block("", "", release, repository, url,
		localTree("path", "A chart's archive or directory, or a manifest, to use instead of a download."), values, valuesFile)
	return []key{
		{name: "overrides", help: "By the name of one of Furrow's addons, another version, source or values.", names: CatalogueNames(), entry: &override},
		list("charts", "Helm charts of your own.", block("", "", slices.Concat(common, []key{
			repository, value("chart", matching(`[A-Za-z0-9][A-Za-z0-9._-]*`, "the chart's name, with no repository before it"),
				"The chart's name in the repository. The default is the addon's name."),
			release, localTree("path", "The chart's archive or directory."), values, valuesFile,
		})...)),
		list("manifests", "Kubernetes objects of your own.", block("", "", slices.Concat(common, []key{
			url, localFile("path", "The manifest's file."), list("inline", "The objects themselves.", freeForm("", "")),
		})...)),
	}
}

// unquoted keeps a refused URL out of the message if it may hold a password.
func unquoted(s *scalar) *scalar {
	return &scalar{schema: s.schema, parse: func(text string) (any, error) {
		parsed, err := s.parse(text)
		if err != nil && strings.Contains(text, "@") {
			return nil, errors.New("is not a URL that Furrow takes; write scheme://host/path, with no password in it")
		}
		return parsed, err
	}}
}

func checkValues(content []byte) error {
	var values map[string]any
	if yaml.Unmarshal(content, &values) != nil {
		return errors.New(`is not a file of Helm values; it must be YAML "key: value" lines`)
	}
	return nil
}
