package api

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/grpc"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const followPoll = 250 * time.Millisecond

// Logs sends a service's log, or that of a container named NAMESPACE/POD:CONTAINER.
func (m *machineService) Logs(in *machineapi.LogsRequest, stream machineapi.MachineService_LogsServer) error {
	if in.Namespace == constants.SystemContainerdNamespace || in.Id == "kubelet" {
		name, ok := m.sys.Logs.Path(in.Id)
		if !ok {
			return fmt.Errorf("log %q was not registered", in.Id)
		}
		return sendLog(stream, name, int(in.TailLines), in.Follow)
	}
	if parts := strings.FieldsFunc(in.Id, func(r rune) bool { return r == '/' || r == ':' }); len(parts) >= 3 {
		if runs, _ := filepath.Glob(m.sys.Path("/var/log/pods", parts[0]+"_"+parts[1]+"_*", parts[2], "*.log")); len(runs) > 0 {
			return sendLog(stream, runs[len(runs)-1], int(in.TailLines), in.Follow)
		}
	}
	return fmt.Errorf("container %q not found", in.Id)
}

// Dmesg has Talos's own messages and none of a kernel's.
func (m *machineService) Dmesg(in *machineapi.DmesgRequest, stream machineapi.MachineService_DmesgServer) error {
	name, _ := m.sys.Logs.Path(system.ConsoleLog)
	if in.Tail {
		return sendLog(stream, name, 0, in.Follow)
	}
	return sendLog(stream, name, -1, in.Follow)
}

// sendLog sends the last lines of a file, or all of them if tail is negative. As in Talos, a tail of
// zero sends none.
func sendLog(stream grpc.ServerStreamingServer[common.Data], name string, tail int, follow bool) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	for ; ; tail = -1 {
		content, err := io.ReadAll(file)
		if err != nil {
			return err
		}
		lines := slices.Collect(bytes.Lines(content))
		if tail >= 0 {
			lines = lines[max(0, len(lines)-tail):]
		}
		for _, line := range lines {
			if err := stream.Send(&common.Data{Bytes: line}); err != nil {
				return err
			}
		}
		if !follow || !system.Sleep(stream.Context(), followPoll) {
			return nil
		}
	}
}

func (m *machineService) Events(in *machineapi.EventsRequest, stream machineapi.MachineService_EventsServer) error {
	// An empty event tells a caller who follows an actor that the stream is open.
	if in.WithActorId != "" {
		if err := stream.Send(&machineapi.Event{}); err != nil {
			return err
		}
	}
	past, _ := m.sys.Journal.Since(0)
	for next := firstEvent(in, past); ; {
		entries, more := m.sys.Journal.Since(next)
		next += len(entries)
		for _, entry := range entries {
			if in.WithActorId != "" && entry.Event.ActorId != in.WithActorId {
				continue
			}
			if err := stream.Send(entry.Event); err != nil {
				return err
			}
		}
		select {
		case <-stream.Context().Done():
			return stream.Context().Err()
		case <-more:
		}
	}
}

func firstEvent(in *machineapi.EventsRequest, past []system.Entry) int {
	switch {
	case in.TailEvents < 0:
		return 0
	case in.TailEvents > 0:
		return max(0, len(past)-int(in.TailEvents))
	}
	since := time.Now().Add(-time.Duration(in.TailSeconds) * time.Second)
	first := slices.IndexFunc(past, func(entry system.Entry) bool {
		return entry.Time.After(since) || (in.TailId != "" && entry.Event.Id > in.TailId)
	})
	if first < 0 {
		return len(past)
	}
	return first
}
