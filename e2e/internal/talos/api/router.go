package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/furrow-dev/furrow/e2e/internal/talos/pki"
)

// targets are the nodes that a call's metadata names. Replies to "nodes" carry each node's name, and
// its error in place of a result; a reply to "node" is passed on as it is.
type targets struct {
	names    []string
	labelled bool
}

func (t targets) any() bool { return len(t.names) > 0 }

// router is apid's forwarding. A control plane forwards over the network, even to itself.
type router struct{ server *Server }

func (r *router) route(ctx context.Context, method string) (targets, error) {
	md, _ := metadata.FromIncomingContext(ctx)
	wanted := targets{names: md.Get("nodes"), labelled: true}
	if !wanted.any() {
		wanted = targets{names: md.Get("node")}
	}
	sys := r.server.System
	self := len(wanted.names) == 1 && slices.Contains(append(sys.Names(), "127.0.0.1", "localhost"), wanted.names[0])
	switch {
	case len(md.Get("proxyfrom")) > 0 || !wanted.any():
		return targets{}, nil
	case len(md.Get("node")) > 1:
		return targets{}, status.Error(codes.InvalidArgument, "node metadata must be single-valued")
	case self && !sys.IsControlPlane():
		return targets{}, nil
	case wanted.labelled && isCOSI(method):
		return targets{}, status.Error(codes.InvalidArgument, "one-2-many proxying is not supported for COSI methods")
	case !sys.IsControlPlane():
		return targets{}, status.Error(codes.PermissionDenied, "no request forwarding")
	}
	return wanted, nil
}

// exchange sends requests to one node and hands over each reply.
func (r *router) exchange(ctx context.Context, node, method string, requests []proto.Message, replied func(proto.Message) error) error {
	sys := r.server.System
	security := sys.Config.Get().Machine().Security()
	certificate, err := pki.IssueTLS(security.IssuingCA(), pki.Subject{CommonName: sys.Hostname.Get(), Groups: []string{string(role.Impersonator)}, Client: true})
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient("passthrough:///"+net.JoinHostPort(node, strconv.Itoa(int(r.server.Address.Port()))),
		grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{*certificate}, RootCAs: r.server.roots()})))
	if err != nil {
		return err
	}
	defer conn.Close()

	md := metadata.MD{"proxyfrom": {sys.Hostname.Get()}, constants.APIAuthzRoleMetadataKey: rolesOf(ctx).Strings()}
	stream, err := conn.NewStream(metadata.NewOutgoingContext(ctx, md), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	for _, request := range requests {
		_ = stream.SendMsg(request) // RecvMsg gives the reason
	}
	for err = stream.CloseSend(); err == nil; {
		reply := newMessage(describe(method).Output())
		if err = stream.RecvMsg(reply); err == nil {
			err = replied(reply)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// forward calls each target at once, and hands over replies one at a time.
func (r *router) forward(ctx context.Context, to targets, method string, requests []proto.Message, replied func(proto.Message) error) error {
	if !to.labelled {
		return r.exchange(ctx, to.names[0], method, requests, replied)
	}
	var (
		mu      sync.Mutex
		running sync.WaitGroup
	)
	for _, node := range to.names {
		send := func(reply proto.Message, from *common.Metadata) error {
			mu.Lock()
			defer mu.Unlock()
			label(reply.ProtoReflect(), from)
			return replied(reply)
		}
		running.Go(func() {
			err := r.exchange(ctx, node, method, requests, func(reply proto.Message) error { return send(reply, &common.Metadata{Hostname: node}) })
			if err != nil {
				// If this fails too, the caller has gone.
				_ = send(newMessage(describe(method).Output()), &common.Metadata{Hostname: node, Error: err.Error(), Status: status.Convert(err).Proto()})
			}
		})
	}
	running.Wait()
	return nil
}

func (r *router) forwardUnary(ctx context.Context, to targets, method string, request any) (any, error) {
	merged := newMessage(describe(method).Output())
	err := r.forward(ctx, to, method, []proto.Message{request.(proto.Message)}, func(reply proto.Message) error {
		proto.Merge(merged, reply)
		return nil
	})
	return merged, err
}

func (r *router) forwardStream(ctx context.Context, to targets, method string, stream grpc.ServerStream) error {
	var requests []proto.Message
	for more := true; more; more = describe(method).IsStreamingClient() {
		request := newMessage(describe(method).Input())
		if err := stream.RecvMsg(request); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("receive request: %w", err)
		}
		requests = append(requests, request)
	}
	return r.forward(ctx, to, method, requests, func(reply proto.Message) error { return stream.SendMsg(reply) })
}

// label sets a reply's metadata: a streamed reply's own, or that of each of a unary reply's messages.
func label(reply protoreflect.Message, from *common.Metadata) {
	fields := reply.Descriptor().Fields()
	if field := fields.ByName("metadata"); field != nil {
		reply.Set(field, protoreflect.ValueOfMessage(from.ProtoReflect()))
	} else if field := fields.ByName("messages"); field != nil {
		messages := reply.Mutable(field).List()
		if messages.Len() == 0 {
			messages.AppendMutable()
		}
		for i := range messages.Len() {
			label(messages.Get(i).Message(), from)
		}
	}
}

// describe cannot fail: only the methods of registered services reach an interceptor.
func describe(method string) protoreflect.MethodDescriptor {
	descriptor, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(method[1:], "/", ".")))
	return descriptor.(protoreflect.MethodDescriptor)
}

func newMessage(descriptor protoreflect.MessageDescriptor) proto.Message {
	kind, _ := protoregistry.GlobalTypes.FindMessageByName(descriptor.FullName())
	return kind.New().Interface()
}
