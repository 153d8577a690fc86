package api

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/furrow-dev/furrow/harvester/inspect"
)

const (
	pageSize = "500"
	// asMetadata has no fall-back to whole objects, so a Secret's data is never sent.
	asMetadata = "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadata"
)

// gapLog holds why each thing could not be read in full.
type gapLog struct {
	mu      sync.Mutex
	reasons map[string]string
}

// Miss notes that something could not be read. Of several reasons, it keeps the one that sorts first.
func (s *Session) Miss(what, reason string) {
	s.gaps.mu.Lock()
	defer s.gaps.mu.Unlock()
	if s.gaps.reasons == nil {
		s.gaps.reasons = map[string]string{}
	}
	if earlier, ok := s.gaps.reasons[what]; !ok || reason < earlier {
		s.gaps.reasons[what] = reason
	}
}

// Gaps maps each resource that List could not read in full, and whatever Miss was told of, to the reason.
func (s *Session) Gaps() map[string]string {
	s.gaps.mu.Lock()
	defer s.gaps.mu.Unlock()
	return maps.Clone(s.gaps.reasons)
}

// Reason says in a few words why a request failed.
func Reason(verb, what string, err error) string {
	if apierrors.IsForbidden(err) {
		return fmt.Sprintf("no right to %s %s", verb, what)
	}
	return fmt.Sprintf("%s %s: %v", verb, what, err)
}

// List implements inspect.Source.
func (s *Session) List(ctx context.Context, query inspect.Query, decode func([]byte) (string, error)) bool {
	what := query.Resource
	if query.Namespace != "" {
		what += " in " + query.Namespace
	}
	pages, err := s.list(ctx, query, decode)
	if apierrors.IsForbidden(err) && pages == 0 && query.Narrowable && s.client.Namespace != "" {
		query.Namespace = s.client.Namespace
		if _, narrowErr := s.list(ctx, query, decode); narrowErr == nil {
			s.Miss(query.Resource, Reason("list", what+" outside "+query.Namespace, err))
			return true
		}
	}
	if err != nil {
		s.Miss(query.Resource, Reason("list", what, err))
	}
	return err == nil
}

func (s *Session) list(ctx context.Context, query inspect.Query, decode func([]byte) (string, error)) (pages int, err error) {
	for next := ""; pages == 0 || next != ""; pages++ {
		data, err := s.request(ctx, query.Resource, query.Namespace, "", func() *rest.Request {
			request := s.client.rest.Get().Param("limit", pageSize).Param("continue", next).Param("labelSelector", query.Labels)
			if query.MetadataOnly {
				request.SetHeader("Accept", asMetadata+"List")
			}
			return request
		})
		// Only a custom resource can be absent. For the others, a 404 is a proxy's and proves nothing.
		if apierrors.IsNotFound(err) && pages == 0 && !builtIn(query.Resource) {
			return 0, nil
		}
		if err != nil {
			return pages, err
		}
		if next, err = decode(data); err != nil {
			return pages, err
		}
	}
	return pages, nil
}

func builtIn(resource string) bool { return strings.Count(resource, ".") < 2 }

// Get returns an object as JSON. The name may go on to a subresource, and params are keys and values in turn.
func (s *Session) Get(ctx context.Context, resource, namespace, name string, params ...string) ([]byte, error) {
	return s.request(ctx, resource, namespace, name, func() *rest.Request {
		request := s.client.rest.Get()
		for i := 0; i+1 < len(params); i += 2 {
			request.Param(params[i], params[i+1])
		}
		return request
	})
}

// GetMetadata is Get, but leaves the object's contents on the server.
func (s *Session) GetMetadata(ctx context.Context, resource, namespace, name string) ([]byte, error) {
	return s.request(ctx, resource, namespace, name, func() *rest.Request {
		return s.client.rest.Get().SetHeader("Accept", asMetadata)
	})
}
