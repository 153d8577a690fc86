package checks

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// MachineRequestStuck is raised when a Butler MachineRequest has failed, or stays Pending or Creating.
const MachineRequestStuck finding.Code = "MachineRequestStuck"

func machineRequestStuck() Check {
	return Check{
		Code: MachineRequestStuck, HoldOff: startHoldOff, Uses: []string{machineRequests, providerConfigs, deployments},
		Look: func(in Input) []Suspect { return gather(in.Requests, in.stuckRequest) },
	}
}

func (in Input) stuckRequest(r survey.MachineRequest) *Suspect {
	phase := cmp.Or(r.Status.Phase, "Pending")
	if r.Deleting() || !slices.Contains([]string{"Pending", "Creating", "Failed"}, phase) {
		return nil
	}
	source := "MachineRequest " + r.Key()
	s := &Suspect{Subject: r.Key(), Since: cmp.Or(r.Status.LastUpdated, r.CreatedAt), Facts: []Fact{fact(source, "it is %s", phase)}}
	configKey := r.Spec.ProviderRef.From(r.Object)
	config, found := byKey(in.ProviderConfigs, configKey)
	if r.Status.FailureMessage != "" {
		s.Facts = append(s.Facts, fact(source, "%s: %s", r.Status.FailureReason, r.Status.FailureMessage))
	}
	controller := "butler-provider-" + cmp.Or(config.Spec.Provider, "harvester")
	switch {
	case !found && in.Knows(providerConfigs):
		s.Since = time.Time{}
		s.Summary, s.Remedy = "its ProviderConfig "+configKey+" does not exist", "Create it, or correct spec.providerRef. Then make the request again."
	case phase == "Failed" || r.Status.FailureMessage != "":
		s.Since = time.Time{}
		s.Summary, s.Remedy = requestFailure(r.Status.FailureMessage)
		s.Remedy += " Then make the request again: a failed one is not retried."
	case in.Knows(deployments) && !in.running(controller):
		s.Summary, s.Remedy = "no "+controller+" is running to act on it", "Install that controller, or get its pods running."
	case phase == "Pending":
		s.Summary = "the provider has not created the VM, as when its kubeconfig names an address that does not answer"
		s.Remedy = "Read the log of " + controller + ", and check that its pod reaches the server in Secret " + config.Spec.CredentialsRef.From(config.Object) + "."
	default:
		s.Summary = "the VM exists but has reported no address; the cause can be seen only on the provider"
		s.Facts = append(s.Facts, fact(source, "%s", r.Status.Conditions.Get("Progressing")),
			fact("ProviderConfig "+configKey, "the image is %q and the network %q", cmp.Or(r.Spec.Image, config.Spec.Harvester.ImageName), config.Spec.Harvester.NetworkName))
		s.Remedy = "Run `furrow doctor` with Harvester's kubeconfig, and look for VM " + r.Spec.MachineName + ". Images go by namespace/object name, not display name."
	}
	return s
}

func (in Input) running(controller string) bool {
	return slices.ContainsFunc(in.Deployments, func(d survey.Deployment) bool {
		return strings.Contains(d.Name, controller) && d.Status.ReadyReplicas > 0
	})
}

func requestFailure(message string) (summary, remedy string) {
	switch {
	case mentions(message, "dial tcp", "no such host", "i/o timeout", "x509"):
		return "the provider cannot reach Harvester", "Put Harvester's external address and its CA in the provider's kubeconfig: 127.0.0.1 works only on a host."
	case mentions(message, "unauthorized", "forbidden", "credentials secret", "provide credentials"):
		return "the provider's credentials are missing or refused", "Renew the kubeconfig in the Secret that the ProviderConfig names."
	case mentions(message, "network-attachment-definition", "networkattachmentdefinition", "network name"):
		return "Harvester does not know the network", "Set the ProviderConfig's networkName to an existing namespace/name."
	case mentions(message, "image"):
		return "Harvester does not know the image", "Name it as namespace/object name, not by its display name."
	}
	return "the provider could not create the VM", "Remove the cause that the message names."
}
