package capimove

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Phase says how far a move has come.
type Phase string

// The phases. Until Committed the target's copy is paused, and from then on the source stays paused for good.
const (
	NotStarted Phase = "NotStarted"
	Copying    Phase = "Copying"
	Committed  Phase = "Committed"
	Done       Phase = "Done"
	Aborting   Phase = "Aborting"
	Aborted    Phase = "Aborted"
)

const (
	journalFormat = 1
	journalKey    = "journal"
	idPrefix      = "furrow-pivot-"
)

// entry is what the journal holds. What has been paused or copied is not in it: those objects carry the ID.
type entry struct {
	Format       int       `json:"format"`
	ID           string    `json:"id"`
	Phase        Phase     `json:"phase"`
	Target       types.UID `json:"target"`
	TargetServer string    `json:"targetServer"`
	// Clusters is set by the commit.
	Clusters  []Ref     `json:"clusters,omitempty"`
	WrittenAt time.Time `json:"writtenAt"`
}

// journal is a ConfigMap on the source, so that any workstation can resume, and an abort needs no target.
// It changes by compare-and-swap, so that of a commit and an abort only one can succeed.
type journal struct {
	entry
	source *Side
	stored *corev1.ConfigMap
}

func openJournal(ctx context.Context, source *Side, namespace string) (*journal, error) {
	name := strings.TrimSuffix("furrow-pivot-capi."+namespace, ".")
	j := &journal{source: source, entry: entry{Phase: NotStarted}}
	stored, err := source.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		j.stored = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
		return j, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the journal on %s: %w", source.Server, err)
	}
	j.stored = stored
	if err := json.Unmarshal([]byte(stored.Data[journalKey]), &j.entry); err != nil || j.Format != journalFormat || j.ID == "" {
		return nil, InputError(fmt.Sprintf("the journal, ConfigMap kube-system/%s on %s, is damaged or from a later Furrow: "+
			"use the Furrow that began the move. Nothing was changed", name, source.Server))
	}
	return j, nil
}

// write also takes the move over: a run that read the journal earlier can no longer write it.
func (j *journal) write(ctx context.Context, phase Phase) error {
	next := j.entry
	next.Format, next.Phase, next.WrittenAt = journalFormat, phase, time.Now().UTC()
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	configMaps, stored := j.source.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem), j.stored.DeepCopy()
	stored.Data = map[string]string{journalKey: string(data)}
	if stored.ResourceVersion == "" {
		stored, err = configMaps.Create(ctx, stored, metav1.CreateOptions{})
	} else {
		stored, err = configMaps.Update(ctx, stored, metav1.UpdateOptions{})
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return blockedBy(blocker(codeAnotherMove, "journal", "another run has taken this move over", "Let that run end, and run this again to see how it did.",
			seen("source", "ConfigMap kube-system/%s changed before %s could be written", j.stored.Name, phase)))
	} else if err != nil {
		return fmt.Errorf("write %s to the journal on %s: %w", phase, j.source.Server, err)
	}
	j.entry, j.stored = next, stored
	return nil
}
