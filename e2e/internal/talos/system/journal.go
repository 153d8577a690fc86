package system

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
)

// Entry is one event of the Events RPC.
type Entry struct {
	Time  time.Time
	Event *machineapi.Event
}

// Journal holds the Talos events of this boot.
type Journal struct {
	mu      sync.Mutex
	entries []Entry
	added   signal
}

// Publish adds an event. The actor is the request that caused it, if any.
func (j *Journal) Publish(actor string, payload proto.Message) {
	value, err := proto.Marshal(payload)
	if err != nil {
		slog.Error("encode Talos event", "error", err)
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	now := time.Now()
	j.entries = append(j.entries, Entry{Time: now, Event: &machineapi.Event{
		Id:      fmt.Sprintf("%010d%09d0", now.Unix(), len(j.entries)),
		ActorId: actor,
		Data:    &anypb.Any{TypeUrl: "talos/runtime/" + string(proto.MessageName(payload)), Value: value},
	}})
	j.added.notify()
}

// Since returns the entries from an index on, and a channel that is closed when there are more.
func (j *Journal) Since(index int) ([]Entry, <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.entries[index:], j.added.next()
}
