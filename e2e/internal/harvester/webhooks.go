package harvester

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/furrow-dev/furrow/e2e/internal/authority"
)

// admission is Harvester's and KubeVirt's webhooks.
type admission struct {
	api *client
	// looseCRDs says that the API server lets unknown fields through, so that they must be caught here.
	looseCRDs bool
}

// jsonPatch is one operation of RFC 6902.
type jsonPatch struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// startWebhooks returns once the API server calls them.
func startWebhooks(ctx context.Context, api *client, ca *authority.Pair, looseCRDs bool) error {
	cert, err := ca.Issue(net.ParseIP(loopback))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp4", loopback+":0")
	if err != nil {
		return fmt.Errorf("listen for admission reviews: %w", err)
	}
	a := &admission{api: api, looseCRDs: looseCRDs}
	mux := http.NewServeMux()
	mux.Handle("/mutate", reviewer(a.mutate))
	mux.Handle("/validate", reviewer(a.validate))
	mux.Handle("/kubevirt", reviewer(a.validateAsKubeVirt))
	serveUntil(ctx, &http.Server{Handler: mux, TLSConfig: &tls.Config{Certificates: []tls.Certificate{*cert.TLS()}}}, listener)

	if err := registerWebhooks(ctx, api, "https://"+listener.Addr().String(), ca.CertPEM); err != nil {
		return err
	}
	// The mutator is what labels an image, and the validator what refuses one without a URL.
	probe := func(source string) ([]byte, error) {
		body := `{"apiVersion":"harvesterhci.io/v1beta1","kind":"VirtualMachineImage","metadata":{"name":"probe"},` +
			`"spec":{"displayName":"probe","sourceType":"` + source + `"}}`
		return api.do(ctx, api.rest.Post().AbsPath(api.images.path(guideNamespace)).Param("dryRun", "All").Body([]byte(body)))
	}
	return await(ctx, "Harvester's webhooks", func() error {
		admitted, err := probe("upload")
		if _, refusal := probe("download"); refusal == nil || !strings.Contains(string(admitted), displayNameKey) {
			return errors.Join(errors.New("they are not called yet"), err)
		}
		return nil
	})
}

func registerWebhooks(ctx context.Context, api *client, url string, caPEM []byte) error {
	rule := func(group, resource string, operations ...registrationv1.OperationType) registrationv1.RuleWithOperations {
		return registrationv1.RuleWithOperations{Operations: operations, Rule: registrationv1.Rule{
			APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: []string{resource},
		}}
	}
	const create, update, remove = registrationv1.Create, registrationv1.Update, registrationv1.Delete
	vms := rule("kubevirt.io", "virtualmachines", create, update)
	validator := func(name, path string, rules ...registrationv1.RuleWithOperations) registrationv1.ValidatingWebhook {
		return registrationv1.ValidatingWebhook{
			Name: name, Rules: rules, ClientConfig: registrationv1.WebhookClientConfig{URL: new(url + path), CABundle: caPEM},
			FailurePolicy: new(registrationv1.Fail), SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		}
	}
	return errors.Join(
		api.mutators.create(ctx, &registrationv1.MutatingWebhookConfiguration{
			ObjectMeta: named("", "harvester-mutator"),
			Webhooks: []registrationv1.MutatingWebhook{{
				Name:          "mutator.harvesterhci.io",
				Rules:         []registrationv1.RuleWithOperations{vms, rule("harvesterhci.io", "virtualmachineimages", create)},
				ClientConfig:  registrationv1.WebhookClientConfig{URL: new(url + "/mutate"), CABundle: caPEM},
				FailurePolicy: new(registrationv1.Ignore), SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			}},
		}),
		api.validators.create(ctx, &registrationv1.ValidatingWebhookConfiguration{
			ObjectMeta: named("", "harvester-validator"),
			Webhooks: []registrationv1.ValidatingWebhook{
				validator("validator.harvesterhci.io", "/validate", vms,
					rule("harvesterhci.io", "virtualmachineimages", create, update, remove), rule("", "persistentvolumeclaims", create, remove)),
				validator("virtualmachine-validator.kubevirt.io", "/kubevirt", vms),
			},
		}))
}

// reviewer is a webhook: it returns changes to the object, or why it is refused.
type reviewer func(context.Context, *admissionv1.AdmissionRequest) ([]jsonPatch, error)

func (review reviewer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var exchange admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&exchange); err != nil || exchange.Request == nil {
		http.Error(w, "not an admission review", http.StatusBadRequest)
		return
	}
	req := exchange.Request
	response := &admissionv1.AdmissionResponse{UID: req.UID, Allowed: true}
	// The controllers' own updates are bookkeeping, which must go through whatever became of the object.
	if req.UserInfo.Username != adminName || req.Operation == admissionv1.Create {
		if patch, err := review(r.Context(), req); err != nil {
			response.Allowed, response.Result = false, statusOf(err)
		} else if len(patch) > 0 {
			response.Patch, response.PatchType = []byte(jsonText(patch)), new(admissionv1.PatchTypeJSONPatch)
		}
	}
	exchange.Request, exchange.Response = nil, response
	_ = json.NewEncoder(w).Encode(exchange) // the API server reports a broken reply
}

func (a *admission) mutate(ctx context.Context, req *admissionv1.AdmissionRequest) ([]jsonPatch, error) {
	if req.Resource.Resource == a.api.images.plural {
		return withObjects(ctx, req, a.mutateImage)
	}
	if a.looseCRDs { // checked here, since the patch would drop the fields
		if err := unknownFields(req.Object.Raw); err != nil {
			return nil, refusal(http.StatusBadRequest, "strict decoding error: %v", err)
		}
	}
	return withObjects(ctx, req, a.mutateVM)
}

// unknownFields names what a VM holds that KubeVirt's types do not. Malformed ones are refused later.
func unknownFields(vm []byte) error {
	// The template's spec has a lenient decoder of its own, which this type leaves behind.
	type plainSpec kubevirtv1.VirtualMachineInstanceSpec
	var parts struct {
		Spec struct {
			Template struct{ Spec json.RawMessage }
		}
	}
	_ = json.Unmarshal(vm, &parts)
	outer, _ := strictjson.UnmarshalStrict(vm, &kubevirtv1.VirtualMachine{})
	inner, _ := strictjson.UnmarshalStrict(parts.Spec.Template.Spec, &plainSpec{})
	return errors.Join(append(outer, inner...)...)
}

func (a *admission) validate(ctx context.Context, req *admissionv1.AdmissionRequest) ([]jsonPatch, error) {
	switch req.Resource.Resource {
	case a.api.images.plural:
		return withObjects(ctx, req, refusing(a.validateImage))
	case a.api.claims.plural:
		return withObjects(ctx, req, refusing(a.validateClaim))
	default:
		return withObjects(ctx, req, refusing(a.validateVM))
	}
}

// withObjects decodes a request for review. On a create old is nil, and on a delete object is.
func withObjects[T any](ctx context.Context, req *admissionv1.AdmissionRequest,
	review func(ctx context.Context, object, old *T) ([]jsonPatch, error),
) ([]jsonPatch, error) {
	var objects [2]*T
	for i, raw := range [][]byte{req.Object.Raw, req.OldObject.Raw} {
		if len(raw) == 0 {
			continue
		}
		if err := json.Unmarshal(raw, &objects[i]); err != nil {
			return nil, refusal(http.StatusBadRequest, "%v", err)
		}
	}
	if objects[0] != nil && any(objects[0]).(metav1.Object).GetDeletionTimestamp() != nil {
		return nil, nil
	}
	return review(ctx, objects[0], objects[1])
}

func refusing[T any](validate func(context.Context, *T, *T) error) func(context.Context, *T, *T) ([]jsonPatch, error) {
	return func(ctx context.Context, object, old *T) ([]jsonPatch, error) { return nil, validate(ctx, object, old) }
}

func refusal(code int32, format string, args ...any) error {
	reason := map[int32]metav1.StatusReason{
		http.StatusBadRequest:          metav1.StatusReasonBadRequest,
		http.StatusForbidden:           metav1.StatusReasonForbidden,
		http.StatusConflict:            metav1.StatusReasonConflict,
		http.StatusUnprocessableEntity: metav1.StatusReasonInvalid,
		http.StatusInternalServerError: metav1.StatusReasonInternalError,
	}[code]
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: fmt.Sprintf(format, args...),
	}}
}

func invalid(format string, args ...any) error {
	return refusal(http.StatusUnprocessableEntity, format, args...)
}

// untyped is a refusal that upstream gives no type, and which therefore looks like a server's failure.
func untyped(format string, args ...any) error {
	return refusal(http.StatusInternalServerError, format, args...)
}
