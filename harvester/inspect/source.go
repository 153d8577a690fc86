// Package inspect reads a whole Harvester cluster into plain data, for explaining why an upgrade or a
// node pool is stuck. It only lists, and judges nothing.
package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"time"
)

// Query names the objects to list.
type Query struct {
	// Resource is spelt as for kubectl: pods, or volumes.longhorn.io.
	Resource string
	// Namespace and Labels narrow the list when they are set.
	Namespace, Labels string
	// MetadataOnly leaves the objects' contents on the server.
	MetadataOnly bool
	// Narrowable allows one namespace's objects in place of all, if the credentials reach no further.
	Narrowable bool
}

// Source is a Kubernetes API. It keeps its own account of what it could not list.
type Source interface {
	// List hands each page of a JSON list to decode, which returns the page's continue token. It returns
	// false if the list failed. A resource that the server does not have is an empty list.
	List(ctx context.Context, query Query, decode func(page []byte) (next string, err error)) bool
}

// List returns the objects that match, or none if the source could not list them all.
func List[T any](ctx context.Context, source Source, query Query) []T {
	var items []T
	complete := source.List(ctx, query, func(data []byte) (string, error) {
		var page struct {
			Metadata struct{ Continue string }
			Items    []T
		}
		err := json.Unmarshal(data, &page)
		items = append(items, page.Items...)
		return page.Metadata.Continue, err
	})
	if !complete {
		return nil
	}
	return items
}

// Object is an object's metadata.
type Object struct {
	Namespace       string            `json:"namespace"`
	Name            string            `json:"name"`
	UID             string            `json:"uid"`
	ResourceVersion string            `json:"resourceVersion"`
	Generation      int64             `json:"generation"`
	CreatedAt       time.Time         `json:"creationTimestamp"`
	DeletedAt       time.Time         `json:"deletionTimestamp"`
	Labels          map[string]string `json:"labels"`
	Annotations     map[string]string `json:"annotations"`
}

// Key is namespace/name, or the name alone for an object that has no namespace.
func (o Object) Key() string {
	if o.Namespace == "" {
		return o.Name
	}
	return o.Namespace + "/" + o.Name
}

// Deleting reports whether the object is on its way out.
func (o Object) Deleting() bool { return !o.DeletedAt.IsZero() }

// Condition is a status condition. Its Status is True, False or Unknown, or empty if it is absent.
type Condition struct {
	Type, Status, Reason, Message string
	// Since is zero when the controller gives no time.
	Since time.Time
}

// UnmarshalJSON accepts Rancher's conditions too, whose times are free text and often empty.
func (c *Condition) UnmarshalJSON(data []byte) error {
	var wire struct{ Type, Status, Reason, Message, LastTransitionTime, LastUpdateTime string }
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	since, _ := time.Parse(time.RFC3339, cmp.Or(wire.LastTransitionTime, wire.LastUpdateTime))
	*c = Condition{Type: wire.Type, Status: wire.Status, Reason: wire.Reason, Message: wire.Message, Since: since}
	return nil
}

// String is the condition as evidence: Ready=False (Reason): message.
func (c Condition) String() string {
	if c.Type == "" {
		return "no condition is reported"
	}
	text := c.Type + "=" + c.Status
	if c.Reason != "" {
		text += " (" + c.Reason + ")"
	}
	if c.Message != "" {
		text += ": " + c.Message
	}
	return text
}

// Conditions are an object's conditions.
type Conditions []Condition

// Get returns the first of the named conditions that is present, or a zero one.
func (all Conditions) Get(names ...string) Condition {
	for _, name := range names {
		for _, c := range all {
			if c.Type == name {
				return c
			}
		}
	}
	return Condition{}
}
