package capimove

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
)

const parallelReads = 8

// kind is a kind of object that a cluster serves.
type kind struct {
	// resource is at the version that is read and written.
	resource schema.GroupVersionResource
	// definition is nil for Secrets and ConfigMaps.
	definition *apiextensionsv1.CustomResourceDefinition
}

// discovered reports whether clusterctl looks at this kind.
func (k kind) discovered() bool {
	return k.definition == nil || metav1.HasLabel(k.definition.ObjectMeta, clusterctlv1.ClusterctlLabel)
}

func (k kind) serves(version string) bool {
	return k.definition == nil || slices.ContainsFunc(k.definition.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Served && v.Name == version
	})
}

// catalogue is the kinds of one cluster, and the way to their objects.
type catalogue struct {
	side  *Side
	kinds map[schema.GroupKind]kind
}

// readCatalogue chooses each kind's storage version or, so that objects compare, the one chosen in like.
func (s *Side) readCatalogue(ctx context.Context, like catalogue) (catalogue, error) {
	var list apiextensionsv1.CustomResourceDefinitionList
	data, err := s.typed.Discovery().RESTClient().Get().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(data, &list)
	}
	if err != nil {
		return catalogue{}, fmt.Errorf("list the CRDs of %s: %w", s.Server, err)
	}
	c := catalogue{side: s, kinds: map[schema.GroupKind]kind{
		{Kind: "Secret"}:    {resource: schema.GroupVersionResource{Version: "v1", Resource: "secrets"}},
		{Kind: "ConfigMap"}: {resource: schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}},
	}}
	for _, crd := range list.Items {
		name := schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
		k := kind{definition: &crd, resource: schema.GroupVersionResource{Group: name.Group, Resource: crd.Spec.Names.Plural}}
		for _, version := range crd.Spec.Versions {
			if version.Storage {
				k.resource.Version = version.Name
			}
		}
		if theirs := like.kinds[name].resource.Version; k.serves(theirs) {
			k.resource.Version = theirs
		}
		c.kinds[name] = k
	}
	return c, nil
}

func (c catalogue) client(ref Ref) dynamic.ResourceInterface {
	return c.side.untyped.Resource(c.kinds[ref.groupKind()].resource).Namespace(ref.Namespace)
}

func (c catalogue) hasGroup(group string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.kinds)), func(name schema.GroupKind) bool { return name.Group == group })
}

func (c catalogue) list(ctx context.Context, name schema.GroupKind) ([]object, error) {
	var options metav1.ListOptions
	if name == (schema.GroupKind{Kind: "Secret"}) {
		options.FieldSelector = "type!=helm.sh/release.v1"
	}
	list, err := c.side.untyped.Resource(c.kinds[name].resource).List(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("list %s on %s: %w", name, c.side.Server, err)
	}
	objects := make([]object, len(list.Items))
	for i := range list.Items {
		objects[i] = object{&list.Items[i]}
	}
	return objects, nil
}

// change patches an object with what decide makes of it, reading it again for as long as others change it
// meanwhile. Nil metadata means that there is nothing to do, and so does an object that is gone.
func (c catalogue) change(ctx context.Context, o object, decide func(object) (metadata, spec fields)) error {
	ref := o.ref()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		metadata, spec := decide(o)
		if metadata == nil {
			return nil
		}
		_, err := patch(ctx, c.client(ref), o, metadata, spec)
		if apierrors.IsConflict(err) {
			fresh, err := c.client(ref).Get(ctx, ref.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			o = object{fresh}
		}
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("change %s on %s: %w", ref, c.side.Server, err)
	}
	return nil
}

// survey is every custom object, Secret and ConfigMap of a cluster. It is never written to disk.
type survey struct {
	catalogue
	objects []object
	byRef   map[Ref]object
	// unread holds the errors of kinds that are no part of Cluster API, which do not stop a move.
	unread map[schema.GroupKind]error
}

func (c catalogue) survey(ctx context.Context) (survey, error) {
	s := survey{catalogue: c, byRef: map[Ref]object{}, unread: map[schema.GroupKind]error{}}
	var mu sync.Mutex
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for name, k := range c.kinds {
		reads.Go(func() error {
			objects, err := c.list(ctx, name)
			mu.Lock()
			defer mu.Unlock()
			if err != nil && !k.discovered() && !isCAPIGroup(name.Group) {
				s.unread[name], err = err, nil
			}
			s.objects = append(s.objects, objects...)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return survey{}, err
	}
	for _, o := range s.objects {
		s.byRef[o.ref()] = o
	}
	slices.SortFunc(s.objects, func(a, b object) int { return compareRefs(a.ref(), b.ref()) })
	return s, nil
}

func (s survey) annotated(key, value string) []object {
	return where(s.objects, func(o object) bool { return o.annotation(key) == value })
}
