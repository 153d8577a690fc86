package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/diagnosis"
	"github.com/furrow-dev/furrow/coordinator/internal/engine"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/store"
	"github.com/furrow-dev/furrow/harvester"
)

const (
	workstationRegistry = "192.168.77.10:5000"
	restartTime         = 700 * time.Millisecond
)

var (
	errKilled  = errors.New("killed")
	errNoReply = errors.New("connection reset by peer")
)

type permanentError struct{}

func (permanentError) Error() string   { return "denied the request" }
func (permanentError) Permanent() bool { return true }

// process is one life of a coordinator, and the engine's World and Store during it.
type process struct {
	*sim
	side      harvester.Owner
	identity  string
	disk      *disk
	secrets   record.Secrets
	board     *snapshot.Board
	feed      *status.Feed
	specs     chan spec.Spec
	startedAt time.Time

	ctx        context.Context
	kill       context.CancelFunc
	background sync.WaitGroup
	asking     chan struct{}
	holding    bool
	// followed is since when each source has been observed, and shown which sight of it the board has.
	followed            map[string]time.Time
	shown, incarnations map[string]int
}

// newProcess starts a process. The caller ends it with exit.
func (s *sim) newProcess(side harvester.Owner, identity string, d *disk) *process {
	p := &process{
		sim: s, side: side, identity: identity, disk: d, feed: status.NewFeed(), specs: make(chan spec.Spec, 8), startedAt: time.Now(),
		board:  snapshot.NewBoard(snapshot.Local{Side: side, Acting: true, Registry: netip.MustParseAddrPort(workstationRegistry)}),
		asking: make(chan struct{}, 1), followed: map[string]time.Time{}, shown: map[string]int{}, incarnations: map[string]int{},
	}
	p.ctx, p.kill = context.WithCancel(s.ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live = append(s.live, p)
	s.lives++
	p.secrets.Talos = fmt.Appendf(nil, "the secrets of process %d", s.lives)
	return p
}

func (p *process) exit() {
	p.Rest()
	p.background.Wait()
	p.kill()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.live = slices.DeleteFunc(p.live, func(o *process) bool { return o == p })
}

// write is the way of every change that outlives the process. Nothing that a dead process does has any effect.
func (p *process) write(name string, apply func() error) error {
	time.Sleep(time.Millisecond + spread(name, 20*time.Millisecond))
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return errKilled
	}
	f := p.plan.fateOf(len(p.writes), name)
	if f == fillsStore && !strings.HasPrefix(name, "save") || f == rebootsNode && len(p.machines) == 0 {
		f = lands
	}
	p.writes = append(p.writes, attempt{name, f})
	switch f {
	case killBefore:
		p.kill()
		return errKilled
	case fails:
		return errNoReply
	case refused:
		return permanentError{}
	case fillsStore:
		p.disk.fullUntil = time.Now().Add(5 * time.Second)
	case rebootsNode:
		defer p.machines[len(p.writes)%len(p.machines)].reboot()
	}
	err := apply()
	switch f {
	case killAfter:
		p.kill()
		return errKilled
	case loseReply:
		return errNoReply
	}
	return err
}

func (p *process) run(mode engine.Mode, r record.Record, finished func(status.State) bool) (status.State, error) {
	return engine.Run(p.ctx, engine.Config{
		Mode: mode, Record: r, Secrets: p.secrets, Store: p, Board: p.board, World: p, Feed: p.feed,
		Log: slog.New(slog.DiscardHandler), Specs: p.specs,
	}, func(state status.State) bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, f := range state.Report.Findings {
			p.findings[f.Code] = f
		}
		return finished(state)
	})
}

// up does what `furrow up` does, until the cluster owns itself or somebody else acts.
func (s *sim) up(d *disk) (status.State, error) {
	p := s.newProcess(harvester.OwnerWorkstation, d.name, d)
	defer p.exit()
	r, secrets, err := p.Load(p.ctx)
	if errors.Is(err, store.ErrNotFound) {
		r = record.New(s.spec)
	} else {
		p.secrets = secrets
		if r, err = steps.Accept(r, s.spec); err == nil {
			err = p.Put(p.ctx, r, secrets)
		}
		if err != nil {
			return status.State{}, err
		}
	}
	return p.run(engine.Act, r, func(state status.State) bool {
		return state.Record.Owner == harvester.OwnerCluster || has(state, diagnosis.AnotherWriter)
	})
}

// upUntilDone runs up again whenever it dies.
func (s *sim) upUntilDone(d *disk) {
	s.running.Go(func() {
		for {
			if _, err := s.up(d); err == nil || !sleep(s.ctx, restartTime) {
				return
			}
		}
	})
}

// keepCoordinator runs the in-cluster coordinator. When one dies, another leads.
func (s *sim) keepCoordinator() {
	for sleep(s.ctx, restartTime) {
		p := s.newProcess(harvester.OwnerCluster, "the coordinator", s.resource)
		s.with(p.readResource)
		r, secrets, err := p.Load(p.ctx)
		if p.secrets = secrets; err == nil {
			_, err = p.run(engine.Act, r, func(status.State) bool { return false })
		}
		if !errors.Is(err, context.Canceled) {
			s.t.Errorf("the coordinator ended: %v", err)
		}
		p.exit()
	}
}

func (p *process) readResource() {
	approvals := snapshot.Approvals{ApprovedRemovals: p.approved, ApprovedReplacements: p.replaced}
	p.board.Update(func(s *snapshot.Snapshot) { s.Local.Approvals = approvals })
	p.specs <- p.spec
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
