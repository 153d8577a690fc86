// Package report is where the probes post what they find, and where the streams read it.
package report

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/furrow-dev/furrow/agent/internal/latest"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// Board holds the current report. Nobody may change a section once it is posted.
type Board struct {
	started time.Time
	current latest.Value[*agentv1.Report]
}

// NewBoard returns an empty board, and starts its clock.
func NewBoard() *Board { return &Board{started: time.Now()} }

// Uptime is the clock of every moment in the report.
func (b *Board) Uptime() time.Duration { return time.Since(b.started) }

// Until is the time to the next multiple of interval on that clock. Waking up is most of an idle agent's
// cost, so all that recurs waits for such a moment, and shares one wake-up.
func (b *Board) Until(interval time.Duration) time.Duration { return interval - b.Uptime()%interval }

// Get returns the report, and a channel that is closed when it next changes.
func (b *Board) Get() (*agentv1.Report, <-chan struct{}) { return b.current.Get() }

// Post replaces the sections that are present. Posting what is already there wakes nobody.
func (b *Board) Post(sections *agentv1.Report) {
	b.current.Update(func(current *agentv1.Report) *agentv1.Report {
		changes := Changes(current, sections)
		if changes == nil {
			return current
		}
		next := &agentv1.Report{}
		for _, source := range []*agentv1.Report{current, changes} {
			source.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, section protoreflect.Value) bool {
				next.ProtoReflect().Set(field, section)
				return true
			})
		}
		return next
	})
}

// Follow sends one section whenever it changes.
func Follow[S comparable](ctx context.Context, b *Board, section func(*agentv1.Report) S) <-chan S {
	return latest.Follow(ctx, &b.current, section)
}

// Changes returns the sections of after that differ from before, or nil if none does.
func Changes(before, after *agentv1.Report) *agentv1.Report {
	var changes *agentv1.Report
	after.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, section protoreflect.Value) bool {
		// An absent section is unequal to an empty one.
		if !proto.Equal(before.ProtoReflect().Get(field).Message().Interface(), section.Message().Interface()) {
			if changes == nil {
				changes = &agentv1.Report{}
			}
			changes.ProtoReflect().Set(field, section)
		}
		return true
	})
	return changes
}
