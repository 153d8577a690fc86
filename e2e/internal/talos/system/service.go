package system

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// State is where a service is in its life.
type State = machineapi.ServiceStateEvent_Action

// The states that the stand-in's services pass through.
const (
	Waiting   = machineapi.ServiceStateEvent_WAITING
	Preparing = machineapi.ServiceStateEvent_PREPARING
	Running   = machineapi.ServiceStateEvent_RUNNING
	Finished  = machineapi.ServiceStateEvent_FINISHED
	Failed    = machineapi.ServiceStateEvent_FAILED
)

const keptServiceEvents = 64

type serviceTable struct {
	mu   sync.Mutex
	byID map[string]*Service
}

// Service is one row of the service table.
type Service struct {
	ID string

	sys     *System
	mu      sync.Mutex
	state   State
	health  *machineapi.ServiceHealth
	history []*machineapi.ServiceEvent
}

// Service returns the service of that name, and registers it if it is new.
func (s *System) Service(id string) *Service {
	s.services.mu.Lock()
	defer s.services.mu.Unlock()
	if s.services.byID == nil {
		s.services.byID = map[string]*Service{}
	}
	if s.services.byID[id] == nil {
		s.services.byID[id] = &Service{ID: id, sys: s, health: &machineapi.ServiceHealth{Unknown: true}}
		s.Logs.File(id)
	}
	return s.services.byID[id]
}

// Services lists the registered services by name.
func (s *System) Services() []*Service {
	s.services.mu.Lock()
	defer s.services.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.services.byID), func(a, b *Service) int { return strings.Compare(a.ID, b.ID) })
}

// Up reports whether a service is registered and up.
func (s *System) Up(id string) bool {
	s.services.mu.Lock()
	service := s.services.byID[id]
	s.services.mu.Unlock()
	return service != nil && service.Up()
}

// Unregister takes the service out of the table.
func (v *Service) Unregister() {
	v.sys.services.mu.Lock()
	delete(v.sys.services.byID, v.ID)
	v.sys.services.mu.Unlock()
	v.sys.Resources.Remove(v1alpha1.NewService(v.ID))
	v.sys.changed.notify()
}

// Up reports whether the service runs and is healthy. Extension services have no health check.
func (v *Service) Up() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.state == Running && (v.health.Healthy || strings.HasPrefix(v.ID, "ext-"))
}

// Set moves the service to a state.
func (v *Service) Set(state State, format string, args ...any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.state = state; state != Running && !v.health.Unknown {
		v.health = &machineapi.ServiceHealth{LastMessage: "service not running", LastChange: timestamppb.Now()}
	}
	v.publishLocked(fmt.Sprintf(format, args...))
}

// SetHealth takes the result of a health check.
func (v *Service) SetHealth(problem error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.state != Running || (!v.health.Unknown && v.health.Healthy == (problem == nil)) {
		return
	}
	v.health = &machineapi.ServiceHealth{Healthy: problem == nil, LastChange: timestamppb.Now()}
	if problem != nil {
		v.health.LastMessage = problem.Error()
		v.publishLocked("Health check failed: " + problem.Error())
		return
	}
	v.sys.Record("service-healthy", v.ID)
	v.publishLocked("Health check successful")
}

// SetUp marks a service that runs inside the stand-in's own process as running and healthy.
func (v *Service) SetUp() {
	v.Set(Running, "Service started as goroutine")
	v.SetHealth(nil)
}

// publishLocked keeps Talos's rule that the Service resource exists only while the service runs.
func (v *Service) publishLocked(message string) {
	v.history = append(v.history, &machineapi.ServiceEvent{Msg: message, State: stateName(v.state), Ts: timestamppb.Now()})
	v.history = v.history[max(0, len(v.history)-keptServiceEvents):]
	v.sys.Logs.Printf("service[%s](%s): %s", v.ID, stateName(v.state), message)
	v.sys.Journal.Publish("", &machineapi.ServiceStateEvent{Service: v.ID, Action: v.state, Message: message, Health: v.health})

	status := v1alpha1.NewService(v.ID)
	if v.state == Running {
		*status.TypedSpec() = v1alpha1.ServiceSpec{Running: true, Healthy: v.health.Healthy, Unknown: v.health.Unknown}
		v.sys.Resources.Put(status)
	} else {
		v.sys.Resources.Remove(status)
	}
	v.sys.changed.notify()
}

// Status is the service as its COSI resource has it.
func (v *Service) Status() v1alpha1.ServiceSpec {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v1alpha1.ServiceSpec{Running: v.state == Running, Healthy: v.health.Healthy, Unknown: v.health.Unknown}
}

// Info is the service as ServiceList has it.
func (v *Service) Info() *machineapi.ServiceInfo {
	v.mu.Lock()
	defer v.mu.Unlock()
	return proto.CloneOf(&machineapi.ServiceInfo{
		Id: v.ID, State: stateName(v.state), Health: v.health, Events: &machineapi.ServiceEvents{Events: v.history},
	})
}

func stateName(state State) string { return state.String()[:1] + strings.ToLower(state.String()[1:]) }

// Condition is something that a service waits for, in Talos's words.
type Condition struct {
	Description string
	Met         func() bool
}

// ServiceUp is met when a service is up.
func (s *System) ServiceUp(id string) Condition {
	return Condition{fmt.Sprintf(`service %q to be "up"`, id), func() bool { return s.Up(id) }}
}

// TimeSync is met when the clock is trusted.
func (s *System) TimeSync() Condition { return Condition{"time sync", s.TimeSynced.Get} }

// Network is met when the node has an address and a name.
func (s *System) Network() Condition {
	return Condition{"network", func() bool { return len(s.Addresses.Get()) > 0 && s.Hostname.Get() != "" }}
}

// WaitFor holds the service in Waiting, naming what is unmet, and then moves it to Preparing. It
// reports false if ctx ended first.
func (v *Service) WaitFor(ctx context.Context, conditions ...Condition) bool {
	last := ""
	met := v.sys.Await(ctx, func() bool {
		var unmet []string
		for _, condition := range conditions {
			if !condition.Met() {
				unmet = append(unmet, condition.Description)
			}
		}
		if now := strings.Join(unmet, ", "); now != "" && now != last {
			last = now
			v.Set(Waiting, "Waiting for %s", now)
		}
		return len(unmet) == 0
	})
	if met {
		v.Set(Preparing, "Running pre state")
	}
	return met
}
