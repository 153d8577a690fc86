package node

import (
	"context"
	"errors"
	"os"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const extensionPrograms = "/usr/local/sbin"

// runExtensions runs what each system extension brings, for as long as the image has it.
func (n *node) runExtensions(ctx context.Context) {
	while := func(extension string, run func(context.Context)) func(context.Context) {
		return func(ctx context.Context) {
			system.Follow(ctx, n.sys, func() (bool, bool) { return n.sys.HasExtension(extension), true }, func(ctx context.Context, present bool) {
				if present {
					run(ctx)
				}
			})
		}
	}
	system.Start(ctx,
		while("qemu-guest-agent", func(ctx context.Context) {
			service := n.sys.Service("ext-qemu-guest-agent")
			defer service.Unregister()
			n.network.RunGuestAgent(ctx, service)
		}),
		while("iscsi-tools", n.runISCSI),
		while("util-linux-tools", func(ctx context.Context) {
			defer n.install("fstrim", "/bin/true")()
			<-ctx.Done()
		}),
	)
}

// runISCSI keeps a process named iscsid. Neither it nor iscsiadm does any work.
func (n *node) runISCSI(ctx context.Context) {
	defer n.install("iscsiadm", "/bin/true")()
	defer n.install("iscsid", "/bin/sleep")()
	service := n.sys.Service("ext-iscsid")
	defer service.Unregister()
	if service.WaitFor(ctx, n.sys.ServiceUp("cri"), n.sys.Network()) {
		service.Supervise(ctx, system.Process{Command: system.Command{Path: extensionPrograms + "/iscsid", Args: []string{"sleep", "infinity"}}})
	}
}

// install gives a program an extension's name.
func (n *node) install(name, program string) (remove func()) {
	const controller = "runtime.ExtensionServiceController"
	name = extensionPrograms + "/" + name
	content, err := os.ReadFile(program)
	n.sys.Logs.Report(controller, errors.Join(err, n.sys.WriteFile(name, content, 0o755)))
	return func() { n.sys.Logs.Report(controller, os.Remove(name)) }
}
