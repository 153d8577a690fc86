package checks

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// DataStoreUnavailable is raised when the store behind tenants' control planes is missing or down.
const DataStoreUnavailable finding.Code = "DataStoreUnavailable"

func dataStoreUnavailable() Check {
	return Check{
		Code: DataStoreUnavailable, HoldOff: planeHoldOff, Needs: []string{stewardStores, kamajiStores},
		Uses: []string{stewardPlanes, kamajiPlanes, pods, services},
		Look: func(in Input) []Suspect {
			return gather(in.waitingPlanes(), func(plane survey.ControlPlane) *Suspect {
				name := cmp.Or(plane.Status.Storage.DataStoreName, plane.Spec.DataStore, "default")
				s := in.storeTrouble(name)
				if s != nil {
					s.Subject, s.Scope, s.Facts = name, plane.Key(), append(s.Facts, planeFact(plane))
				}
				return s
			})
		},
	}
}

func (in Input) storeTrouble(name string) *Suspect {
	store, found := byKey(in.DataStores, name)
	if !found {
		return &Suspect{Summary: "the DataStore does not exist", Remedy: "Create it, or name an existing one in the control plane's spec.dataStore."}
	}
	if c := store.Status.Conditions.Get("kamaji.clastix.io/DataStoreValidation"); c.Status == "False" {
		return &Suspect{
			Summary: "the DataStore is not valid", Facts: []Fact{fact("DataStore "+name, "%s", c)},
			Remedy: "Correct its credentials and TLS Secrets.",
		}
	}
	members, inCluster := in.storePods(store)
	if !inCluster || !in.Knows(pods) {
		return nil
	}
	s := &Suspect{
		Remedy: "Get its pods running: check their volumes, their certificates and the room on the nodes. Never delete their claims.",
		Facts:  append([]Fact{fact("DataStore "+name, "its endpoints are %s", few(store.Spec.Endpoints))}, podFacts(members)...),
	}
	ready, needed := 0, 1
	if store.Spec.Driver == "etcd" {
		needed = max(len(members), len(store.Spec.Endpoints))/2 + 1
	}
	for _, pod := range members {
		if pod.Ready {
			ready++
		} else if pod.Since.After(s.Since) && !pod.Crashing {
			s.Since = pod.Since
		}
	}
	if ready >= needed {
		return nil
	}
	s.Summary = fmt.Sprintf("%d of the DataStore's %s pods are ready, and it needs %d", ready, store.Spec.Driver, needed)
	return s
}

// storePods finds the pods behind endpoints of the form [POD.]SERVICE.NAMESPACE.svc. A store anywhere
// else cannot be judged from here.
func (in Input) storePods(store survey.DataStore) (members []survey.Pod, inCluster bool) {
	for _, endpoint := range store.Spec.Endpoints {
		host, _, ok := strings.Cut(endpoint, ".svc")
		parts := strings.Split(host, ".")
		if !ok || len(parts) < 2 {
			continue
		}
		namespace := parts[len(parts)-1]
		service, known := byKey(in.Services, namespace+"/"+parts[len(parts)-2])
		if len(parts) == 2 && len(service.Spec.Selector) == 0 && (known || !in.Knows(services)) {
			continue
		}
		inCluster = true
		for _, pod := range in.Pods {
			behind := pod.Namespace == namespace && (pod.Name == parts[0] || pod.Selected(service.Spec.Selector))
			if _, counted := byKey(members, pod.Key()); behind && !counted {
				members = append(members, pod)
			}
		}
	}
	return members, inCluster
}
