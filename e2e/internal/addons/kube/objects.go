package kube

import (
	"context"
	"log/slog"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"
)

// Path returns the URL path of a collection or, with a name and perhaps a subresource, of an object.
func Path(apiVersion, namespace, plural string, name ...string) string {
	root := "/api/" + apiVersion
	if strings.Contains(apiVersion, "/") {
		root = "/apis/" + apiVersion
	}
	if namespace != "" {
		root += "/namespaces/" + namespace
	}
	return path.Join(append([]string{root, plural}, name...)...)
}

// Object is what all objects share. Each type embeds it, and declares only the fields that are used.
type Object struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Meta       `json:"metadata"`
}

// NewObject returns the head of an object that is yet to be created.
func NewObject(apiVersion, kind, name string) Object {
	return Object{APIVersion: apiVersion, Kind: kind, Meta: Meta{Name: name}}
}

// Meta is an object's metadata.
type Meta struct {
	Name            string            `json:"name,omitempty"`
	GenerateName    string            `json:"generateName,omitempty"`
	Namespace       string            `json:"namespace,omitempty"`
	UID             string            `json:"uid,omitempty"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Generation      int64             `json:"generation,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	Deleted         time.Time         `json:"deletionTimestamp,omitzero"`
}

// Key is NAMESPACE/NAME, or NAME alone.
func (m Meta) Key() string { return path.Join(m.Namespace, m.Name) }

// Reference points at an object.
type Reference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

// Refer returns a reference to a core object, whose kind a list leaves out.
func (m Meta) Refer(kind string) Reference {
	return Reference{APIVersion: "v1", Kind: kind, Namespace: m.Namespace, Name: m.Name, UID: m.UID}
}

// Condition is an entry of status.conditions.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Conditions is status.conditions.
type Conditions []Condition

// True reports whether the condition of that type is present and true.
func (c Conditions) True(name string) bool {
	return slices.ContainsFunc(c, func(one Condition) bool { return one.Type == name && one.Status == "True" })
}

// Node is a Kubernetes node.
type Node struct {
	Object
	Spec struct {
		PodCIDR       netip.Prefix `json:"podCIDR"`
		Unschedulable bool         `json:"unschedulable"`
	} `json:"spec"`
	Status struct {
		Addresses  []struct{ Type, Address string } `json:"addresses"`
		Conditions Conditions                       `json:"conditions"`
	} `json:"status"`
}

// InternalIP returns the node's IPv4 address, which is invalid until its kubelet reports one.
func (n Node) InternalIP() netip.Addr {
	for _, a := range n.Status.Addresses {
		if address, err := netip.ParseAddr(a.Address); err == nil && a.Type == "InternalIP" && address.Is4() {
			return address
		}
	}
	return netip.Addr{}
}

// Secret is a Secret.
type Secret struct {
	Object
	Type string            `json:"type,omitempty"`
	Data map[string][]byte `json:"data"`
}

// SecretsPath lists every Secret but Helm's records, which are large.
const SecretsPath = "/api/v1/secrets?fieldSelector=type%21%3Dhelm.sh%2Frelease.v1"

// ConfigMap is a ConfigMap.
type ConfigMap struct {
	Object
	Data map[string]string `json:"data"`
}

// Event is a note on an object.
type Event struct {
	About     Reference
	Warning   bool
	Component string
	Reason    string
	Message   string
}

// Record posts an event. As with client-go's recorder, a failure is only logged.
func (c *Client) Record(ctx context.Context, event Event) {
	kind, now := "Normal", time.Now().UTC().Format(time.RFC3339)
	if event.Warning {
		kind = "Warning"
	}
	err := c.Create(ctx, Path("v1", event.About.Namespace, "events"), Fields{
		"metadata": Meta{GenerateName: event.About.Name + "."}, "involvedObject": event.About,
		"type": kind, "reason": event.Reason, "message": event.Message, "source": Fields{"component": event.Component},
		"count": 1, "firstTimestamp": now, "lastTimestamp": now,
	})
	if err != nil {
		slog.Error("record event", "reason", event.Reason, "err", err)
	}
}

// Selector is a label selector.
type Selector struct {
	MatchLabels      map[string]string `json:"matchLabels"`
	MatchExpressions []struct {
		Key, Operator string
		Values        []string
	} `json:"matchExpressions"`
}

// Matches reports whether labels meet every part of the selector.
func (s Selector) Matches(labels map[string]string) bool {
	for key, want := range s.MatchLabels {
		if got, ok := labels[key]; !ok || got != want {
			return false
		}
	}
	for _, e := range s.MatchExpressions {
		value, found := labels[e.Key]
		if strings.HasSuffix(e.Operator, "In") {
			found = found && slices.Contains(e.Values, value)
		}
		if found != (e.Operator == "In" || e.Operator == "Exists") {
			return false
		}
	}
	return true
}
