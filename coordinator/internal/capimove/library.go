package capimove

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/cluster"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// sink takes the objects that clusterctl copies, owners first.
type sink interface {
	// create must leave in the object the UID by which its dependents are to name it.
	create(ctx context.Context, o object) error
	// amend applies a merge patch that gives the object's fields back to their managers.
	amend(ctx context.Context, o object, patch []byte) error
}

// runMover has clusterctl's mover choose objects, order them, rebuild their owners and hand them to the sink.
//
// The mover's steps cannot be called singly, and it goes on to delete the source and unpause the target. So
// it is given no connection at all: it reads a survey, and only its creations have an effect.
func runMover(ctx context.Context, source survey, namespace string, to sink) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	view := cluster.New(cluster.Kubeconfig{}, nil, cluster.InjectProxy(proxy{client: &moverClient{source: source, sink: to, stop: stop}}))
	err := view.ObjectMover().Move(ctx, namespace, view, false)
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// proxy has the one method that the mover calls.
type proxy struct {
	cluster.Proxy
	client client.Client
}

func (p proxy) NewClient(context.Context) (client.Client, error) { return p.client, nil }

// moverClient is both clusters as the mover sees them, with the methods that it calls.
type moverClient struct {
	client.Client
	source survey
	sink   sink
	// stop ends the mover at the first error, which it would otherwise retry for minutes.
	stop    context.CancelCauseFunc
	created client.Object
}

func (c *moverClient) check(err error) error {
	if err != nil {
		c.stop(err)
	}
	return err
}

// Get passes the mover's own gates, for which it reads typed objects. The checks have made the same
// ones, with remedies, and a resumed move must get past its own pause.
func (c *moverClient) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	switch typed := into.(type) {
	case *clusterv1.Cluster:
		typed.Status.Initialization.InfrastructureProvisioned = new(true)
		typed.Status.Conditions = []metav1.Condition{{Type: clusterv1.ClusterControlPlaneInitializedCondition, Status: metav1.ConditionTrue}}
	case *clusterv1.Machine:
		typed.Status.NodeRef.Name = key.Name
	case *clusterv1.ClusterClass, *corev1.Namespace, *metav1.PartialObjectMetadata:
	case *unstructured.Unstructured:
		ref := Ref{Group: typed.GroupVersionKind().Group, Kind: typed.GetKind(), Namespace: key.Namespace, Name: key.Name}
		found, ok := c.source.byRef[ref]
		if !ok {
			return c.check(danglingError{ref})
		}
		found.DeepCopyInto(typed)
	default:
		return c.check(fmt.Errorf("clusterctl asked for a %T, which Furrow does not expect", into))
	}
	return nil
}

// danglingError reports a ClusterClass or template that is named and does not exist.
type danglingError struct{ missing Ref }

func (e danglingError) Error() string { return e.missing.String() + " does not exist" }

func (c *moverClient) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	switch list := into.(type) {
	case *apiextensionsv1.CustomResourceDefinitionList:
		for _, k := range c.source.kinds {
			if k.definition != nil && k.discovered() {
				list.Items = append(list.Items, *k.definition)
			}
		}
	case *clusterctlv1.ProviderList:
		// The mover looks for Secrets in the providers' namespaces. It also compares the list with itself.
		for _, p := range recordedProviders(c.source) {
			list.Items = append(list.Items, clusterctlv1.Provider{
				ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace}, Type: string(p.role), Version: "v0.0.0",
			})
		}
	case *clusterv1.ClusterList: // read only to decide what to delete
	case *unstructured.UnstructuredList:
		namespace := new(client.ListOptions).ApplyOptions(options).Namespace
		for _, o := range c.source.objects {
			if o.GroupVersionKind() == list.GroupVersionKind() && inScope(o.ref(), namespace) {
				list.Items = append(list.Items, *o.DeepCopy())
			}
		}
	default:
		return c.check(fmt.Errorf("clusterctl asked for a %T, which Furrow does not expect", into))
	}
	return nil
}

func inScope(ref Ref, namespace string) bool {
	return namespace == "" || ref.Namespace == "" || ref.Namespace == namespace
}

func (c *moverClient) Create(ctx context.Context, o client.Object, _ ...client.CreateOption) error {
	untyped, ok := o.(*unstructured.Unstructured)
	if !ok {
		return c.check(fmt.Errorf("clusterctl made a %T, which Furrow does not expect", o))
	}
	c.created = o
	return c.check(c.sink.create(ctx, object{untyped}))
}

// Patch drops all but the patch that follows a creation. The others pause, unpause and prepare deletions.
func (c *moverClient) Patch(ctx context.Context, o client.Object, patch client.Patch, _ ...client.PatchOption) error {
	untyped, ok := o.(*unstructured.Unstructured)
	if !ok || o != c.created {
		return nil
	}
	data, err := patch.Data(o)
	if err != nil || string(data) == "{}" {
		return c.check(err)
	}
	return c.check(c.sink.amend(ctx, object{untyped}, data))
}

func (c *moverClient) Delete(context.Context, client.Object, ...client.DeleteOption) error {
	return nil
}
