package api

import (
	"context"
	"path"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

type rolesKey struct{}

func withRoles(ctx context.Context, roles role.Set) context.Context {
	return context.WithValue(ctx, rolesKey{}, roles)
}

func rolesOf(ctx context.Context) role.Set {
	roles, _ := ctx.Value(rolesKey{}).(role.Set) // no roles allow nothing
	return roles
}

func errNotAuthorized() error { return status.Error(codes.PermissionDenied, "not authorized") }

// callerRoles are the organisations of the verified client certificate. Another node's apid passes on
// its own caller's.
func callerRoles(ctx context.Context) role.Set {
	caller, _ := peer.FromContext(ctx)
	roles, _ := role.Parse(caller.AuthInfo.(credentials.TLSInfo).State.PeerCertificates[0].Subject.Organization)
	if passed := metadata.ValueFromIncomingContext(ctx, constants.APIAuthzRoleMetadataKey); roles.Includes(role.Impersonator) && len(passed) > 0 {
		roles, _ = role.Parse(passed)
	}
	return roles
}

func allowedRoles(method string) role.Set {
	switch path.Base(method) {
	case "EtcdAlarmList", "EtcdMemberList", "EtcdStatus":
		return role.MakeSet(role.Admin, role.Operator, role.Reader, role.EtcdBackup)
	case "EtcdSnapshot":
		return role.MakeSet(role.Admin, role.Operator, role.EtcdBackup)
	case "CPUInfo", "CPUFreqStats", "Containers", "DiskStats", "DiskUsage", "Disks", "Dmesg", "Events", "Get", "Hostname",
		"ImageList", "List", "LoadAvg", "Logs", "LogsContainers", "Memory", "Mounts", "NetworkDeviceStats", "Netstat",
		"Processes", "ServiceList", "Stats", "SystemStat", "Version", "Watch":
		return role.MakeSet(role.Admin, role.Operator, role.Reader)
	case "EtcdAlarmDisarm", "EtcdDefragment", "ImagePull", "PacketCapture", "Reboot", "Restart",
		"ServiceRestart", "ServiceStart", "ServiceStop", "Shutdown":
		return role.MakeSet(role.Admin, role.Operator)
	default:
		return role.MakeSet(role.Admin)
	}
}

// accessPolicy lets nobody write a resource, and only admins read a sensitive one.
func accessPolicy(resources state.State) state.FilteringRule {
	return func(ctx context.Context, access state.Access) error {
		if !access.Verb.Readonly() {
			return status.Error(codes.PermissionDenied, "write access is not allowed")
		}
		definition, err := safe.StateGetByID[*meta.ResourceDefinition](ctx, resources, strings.ToLower(access.ResourceType))
		if err != nil {
			return status.Errorf(codes.PermissionDenied, "resource type %q is not supported", access.ResourceType)
		}
		if definition.TypedSpec().Sensitivity == meta.Sensitive && !rolesOf(ctx).Includes(role.Admin) {
			return errNotAuthorized()
		}
		if _, err := safe.StateGetByID[*meta.Namespace](ctx, resources, access.ResourceNamespace); err != nil {
			return status.Errorf(codes.PermissionDenied, "namespace %q is not supported", access.ResourceNamespace)
		}
		return nil
	}
}
