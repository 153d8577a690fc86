package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

// Taint keeps pods that do not tolerate it off a node.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// String writes the taint as kubectl takes it: key=value:Effect.
func (t Taint) String() string {
	if t.Value == "" {
		return t.Key + ":" + t.Effect
	}
	return t.Key + "=" + t.Value + ":" + t.Effect
}

func (t Taint) repels() bool { return t.Effect != "PreferNoSchedule" }

// Taints lists the taints that keep pods off some pool, each once and sorted. What must run on every worker, such as
// Longhorn's daemons, has to tolerate them.
func (s Spec) Taints() []Taint {
	var taints []Taint
	for _, p := range s.Cluster.pools() {
		taints = append(taints, p.Taints...)
	}
	taints = slices.DeleteFunc(taints, func(t Taint) bool { return !t.repels() })
	slices.SortFunc(taints, func(a, b Taint) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(taints)
}

func placementKeys() []key {
	labels := &form{read: (*reader).readLabels, schema: schemaNode{Type: "object", Additional: schemaNode{Type: "string"}}}
	return []key{
		{name: "labels", help: "Kubernetes labels of each node.", form: labels},
		list("taints", "Kubernetes taints of each node.", block("", "",
			value("key", textual(parseLabelName), "The taint's key.").needed(),
			value("value", textual(parseLabelValue), "Its value."),
			value("effect", choice("NoSchedule", "PreferNoSchedule", "NoExecute"), "What it does to pods that do not tolerate it.").needed())),
	}
}

// readLabels differs from readTable in that letter case counts, and an empty value is a value.
func (r *reader) readLabels(path string, n *yaml.Node) any {
	if n.Kind != yaml.MappingNode {
		r.fail(path, `must be a block; write indented "name: value" lines below it`)
		return nil
	}
	labels := map[string]any{}
	for _, p := range r.exactPairs(path, n) {
		entry := join(path, printable(p.name))
		r.places[entry] = p.at
		if err := CheckWorkerLabel(p.name); err != nil {
			r.fail(entry, "%s", err)
		} else if labels[p.name] = ""; !isNull(p.value) {
			labels[p.name] = r.read(key{scalar: textual(parseLabelValue)}, entry, p.value)
		}
	}
	if len(labels) == 0 {
		return nil
	}
	return labels
}

func parseLabelName(text string) (any, error) {
	if len(content.IsLabelKey(text)) > 0 {
		return nil, fmt.Errorf("%s is not a valid name; write at most 63 letters, digits, dashes, dots and underscores, "+
			"with an optional domain and slash before them", quote(text))
	}
	if domain, _, _ := strings.Cut(text, "/"); domain == "furrow.dev" {
		return nil, errors.New("names under furrow.dev/ are Furrow's own; use a domain of yours")
	}
	return text, nil
}

func parseLabelValue(text string) (any, error) {
	if len(content.IsLabelValue(text)) > 0 {
		return nil, fmt.Errorf("%s is not a valid value; write at most 63 letters, digits, dashes, dots and underscores, "+
			"with a letter or digit at each end", quote(text))
	}
	return text, nil
}

// CheckWorkerLabel refuses what the NodeRestriction admission plugin keeps a worker from setting on its own Node.
func CheckWorkerLabel(name string) error {
	if _, err := parseLabelName(name); err != nil {
		return err
	}
	domain, _, qualified := strings.Cut(name, "/")
	within := func(parent string) bool {
		return qualified && (domain == parent || strings.HasSuffix(domain, "."+parent))
	}
	allowed := within("node.kubernetes.io") || within("kubelet.kubernetes.io") ||
		name == "topology.kubernetes.io/zone" || name == "topology.kubernetes.io/region"
	if (within("kubernetes.io") || within("k8s.io")) && !allowed {
		return errors.New("a worker may not give itself this label, as Kubernetes reserves its domain; " +
			"use a domain of yours or node.kubernetes.io/, or set it with kubectl")
	}
	return nil
}
