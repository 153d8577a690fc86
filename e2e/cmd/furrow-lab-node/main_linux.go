// Command furrow-lab-node stands in for Talos as pid 1 of a lab's VM. The lab's hypervisor starts it.
// Started under the name etcd, it is etcd.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/talos/etcd"
	"github.com/furrow-dev/furrow/e2e/internal/talos/node"
)

func main() {
	if os.Args[0] == etcd.ProgramName {
		etcdmain.Main(os.Args)
		return
	}
	switch reboot, err := run(os.Args[1:]); {
	case err != nil:
		fmt.Fprintln(os.Stderr, "furrow-lab-node:", err)
		os.Exit(1)
	case reboot:
		os.Exit(machine.ExitReboot)
	}
}

func run(args []string) (reboot bool, err error) {
	if len(args) != 1 {
		return false, errors.New("usage: furrow-lab-node FILE")
	}
	description, err := os.ReadFile(args[0])
	if err != nil {
		return false, fmt.Errorf("read machine: %w", err)
	}
	var vm machine.Machine
	if err := json.Unmarshal(description, &vm); err != nil {
		return false, fmt.Errorf("read machine %s: %w", args[0], err)
	}
	return node.Run(context.Background(), vm)
}
