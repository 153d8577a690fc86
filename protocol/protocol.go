// Package protocol holds all that the agent and the coordinator agree on: ports, files, identities
// and limits here, and the messages in furrow/agent/v1.
package protocol

import "time"

//go:generate buf generate

// The agent's ports, on the host network. They are below the ephemeral and NodePort ranges, and
// none of Talos, Kubernetes or the addons uses them.
const (
	// AgentPort takes the coordinator's stream, over TCP.
	AgentPort = 7461
	// GossipPort carries gossip among agents, over TCP and UDP.
	GossipPort = 7462
)

// The paths that the agent uses. They are the same on the host and in its container.
const (
	// StateDir holds the agent's first credentials, and those that it is sent later.
	StateDir = "/var/lib/furrow/agent"
	// VolumeDir is where Talos mounts user volumes.
	VolumeDir = "/var/mnt"
)

// The files that the machine config puts in StateDir, all PEM.
const (
	// AgentFile holds the agent's certificate, the cluster's Furrow CA and the agent's key, in that order.
	AgentFile = "agent.pem"
	// TalosFile holds a Talos reader's certificate, the Talos CA and the reader's key, in that order.
	TalosFile = "talos.pem"
)

// HeartbeatInterval is the longest that an agent stays silent on a stream.
const HeartbeatInterval = 2 * time.Second

// The limits that both ends enforce.
const (
	// MaxMessageBytes bounds a message in either direction.
	MaxMessageBytes = 512 << 10
	// MaxProbeAddresses bounds the addresses probed by ARP: the VIP and 256 of the pool.
	MaxProbeAddresses = 257
	// MaxPeers bounds the gossip peers.
	MaxPeers = 1000
	// MessagesPerSecond is the sustained rate of an agent's messages. Faster changes are merged.
	MessagesPerSecond = 20
	// MessageBurst is how many messages may come at once after a quiet time.
	MessageBurst = 40
)
