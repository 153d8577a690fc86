package agentlink

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/protocol"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

func TestMomentsMoveToTheCoordinatorsClock(t *testing.T) {
	now := time.Now()
	var s sections
	s.merge(&agentv1.Report{Arp: &agentv1.Arp{Probes: []*agentv1.ArpProbe{{
		Address:        "192.0.2.9",
		ListeningSince: durationpb.New(40 * time.Second),
		AnnouncedBy:    "02-00-00-00-00-AA",
		AnnouncedAt:    durationpb.New(time.Hour),
	}}}}, clock{now, time.Minute})
	got := s.report().ARP[0]
	if !got.ListeningSince.Equal(now.Add(-20*time.Second)) || !got.AnnouncedAt.Equal(now) || got.AnnouncedBy != "02:00:00:00:00:aa" {
		t.Errorf("got %+v, want listening for 20s, and an announcement no later than %v", got, now)
	}
}

func hostileReport() *agentv1.Report {
	text := "\x1b[2J\u202e\n" + strings.Repeat("é", maxMessage)
	return &agentv1.Report{
		Build: &agentv1.Build{Version: text},
		Talos: &agentv1.Talos{
			Stage:     text,
			Services:  []*agentv1.Service{{Name: text, State: text, LastEvent: text}},
			Volumes:   []*agentv1.Volume{{Id: "u-data", Error: text}},
			Resolvers: slices.Repeat([]string{"192.0.2.1"}, 100),
		},
		Network: &agentv1.Network{
			Links:  slices.Repeat([]*agentv1.Link{{Name: "eth0", Prefixes: []string{"junk", "192.0.2.10/24"}}}, 100),
			Routes: []*agentv1.Route{{Destination: "::/0", Gateway: "fe80::1%\x1b[2J"}},
		},
		Mounts: &agentv1.Mounts{Mounts: []*agentv1.Mount{{VolumeId: "u-data", Path: text, FreeBytes: math.MaxUint64}}},
		Arp: &agentv1.Arp{Probes: []*agentv1.ArpProbe{
			{Address: "192.0.2.9", Macs: []string{"junk"}, ListeningSince: &durationpb.Duration{Seconds: math.MinInt64}},
		}},
		Peers: &agentv1.Peers{Peers: []*agentv1.Peer{{Name: text, Claims: []string{"junk"}}}},
		Dns:   &agentv1.Servers{Servers: []*agentv1.Server{{Address: text, Error: text}}},
	}
}

func TestUnreadableAnswerIsNotSilence(t *testing.T) {
	var s sections
	s.merge(hostileReport(), clock{now: time.Now()})
	if probe := s.report().ARP[0]; probe.Error == "" {
		t.Errorf("got %+v, which reads as a free address", probe)
	}
}

func FuzzReport(f *testing.F) {
	for _, report := range []*agentv1.Report{{}, hostileReport()} {
		seed, err := proto.Marshal(&agentv1.WatchResponse{Uptime: &durationpb.Duration{Seconds: math.MaxInt64}, Report: report})
		check(f, err)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		response := &agentv1.WatchResponse{}
		if proto.Unmarshal(wire, response) != nil {
			return
		}
		var agent snapshot.Agent
		l := &link{config: Config{Node: "cp-0"}, publish: func(a snapshot.Agent) { agent = a }}
		l.receive(&sections{}, response, nil)

		report := agent.Report
		if len(report.Links) > maxLinks || len(report.Resolvers) > maxServers || len(report.Services) > maxServices ||
			len(report.ARP) > protocol.MaxProbeAddresses || len(report.Peers) > protocol.MaxPeers {
			t.Errorf("a list is over its limit: %+v", report)
		}
		for _, probe := range report.ARP {
			if probe.ListeningSince.After(agent.ReportedAt) || probe.AnnouncedAt.After(agent.ReportedAt) {
				t.Errorf("a moment is in the future: %+v", probe)
			}
		}
		encoded, err := json.Marshal(agent)
		check(t, err)
		check(t, json.Unmarshal(encoded, &snapshot.Agent{}))
		decoder := json.NewDecoder(strings.NewReader(string(encoded)))
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			if text, ok := token.(string); ok && (len(text) > maxMessage || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })) {
				t.Errorf("unsafe text %q", text)
			}
		}
	})
}
