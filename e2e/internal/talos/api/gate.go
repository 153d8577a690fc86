package api

import (
	"context"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/role"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const holdPoll = 50 * time.Millisecond

// gate is what every call passes: the lab's log and faults, then apid's routing and role check.
type gate struct {
	server *Server
	// router is nil in maintenance, where every caller is a reader and no method has a role.
	router *router
}

func (g *gate) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	name := callName(info.FullMethod)
	if dry, ok := request.(interface{ GetDryRun() bool }); ok && dry.GetDryRun() {
		name += "DryRun"
	}
	err = g.pass(ctx, name, func() error {
		ctx, targets, err := g.admit(ctx, info.FullMethod)
		switch {
		case err != nil:
		case targets.any():
			reply, err = g.router.forwardUnary(ctx, targets, info.FullMethod, request)
		default:
			reply, err = handler(ctx, request)
		}
		return err
	})
	return reply, err
}

func (g *gate) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return g.pass(stream.Context(), callName(info.FullMethod), func() error {
		ctx, targets, err := g.admit(stream.Context(), info.FullMethod)
		switch {
		case err != nil:
			return err
		case targets.any():
			return g.router.forwardStream(ctx, targets, info.FullMethod, stream)
		default:
			return handler(service, contextStream{stream, ctx})
		}
	})
}

type contextStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s contextStream) Context() context.Context { return s.ctx }

// admit returns a context with the caller's roles, and the other nodes that the call is for, if any.
func (g *gate) admit(ctx context.Context, method string) (context.Context, targets, error) {
	if g.router == nil {
		return withRoles(ctx, role.MakeSet(role.Reader)), targets{}, nil
	}
	ctx = withRoles(ctx, callerRoles(ctx))
	others, err := g.router.route(ctx, method)
	if err == nil && !others.any() && !rolesOf(ctx).IncludesAny(allowedRoles(method)) {
		err = errNotAuthorized()
	}
	return ctx, others, err
}

// callName is a call's name in events and faults, such as Bootstrap or cosi.Watch.
func callName(method string) string {
	if isCOSI(method) {
		return "cosi." + path.Base(method)
	}
	return path.Base(method)
}

func isCOSI(method string) bool { return strings.HasPrefix(method, "/cosi.") }

// pass logs a call and lets the faults delay it or lose its reply.
func (g *gate) pass(ctx context.Context, name string, call func() error) error {
	sys := g.server.System
	caller, _ := peer.FromContext(ctx) // a server's calls always have one
	sys.Events.Request(name, sys.Machine.Name, "from "+caller.Addr.String())

	if err := g.hold(ctx, faults.TalosCallHeld, name); err != nil {
		return err
	}
	result := call()
	if err := g.hold(ctx, faults.TalosReplyHeld, name); err != nil {
		return err
	}
	if fault, ok := g.inForce(faults.TalosReplyDropped, name); ok {
		sys.Logs.Report(controller, sys.Board.Clear(fault))
		sys.Record(string(fault.Name), name)
		if conn, ok := g.server.connections.Load(caller.Addr.String()); ok {
			conn.(net.Conn).Close()
		}
		return status.Error(codes.Unavailable, "")
	}
	return result
}

func (g *gate) hold(ctx context.Context, kind faults.Name, name string) error {
	for first := true; ; first = false {
		if _, held := g.inForce(kind, name); !held {
			return nil
		}
		if first {
			g.server.System.Record(string(kind), name)
		}
		if !system.Sleep(ctx, holdPoll) {
			return status.FromContextError(ctx.Err()).Err()
		}
	}
}

// inForce reads the board itself, so that a fault which was just added catches the very next call.
func (g *gate) inForce(kind faults.Name, name string) (faults.Fault, bool) {
	sys := g.server.System
	for _, target := range sys.Board.Active().Targets(kind) {
		if slices.Contains([]string{"", name, sys.Machine.Name + "/" + name}, target) {
			return faults.Fault{Name: kind, Target: target}, true
		}
	}
	return faults.Fault{}, false
}
