package capimove

import (
	"errors"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// The codes of findings. docs/pivot-capi.md explains each.
const (
	codeAnotherMove               finding.Code = "AnotherMove"
	codeClusterPaused             finding.Code = "ClusterPaused"
	codeClusterUnreachable        finding.Code = "ClusterUnreachable"
	codeContractTooOld            finding.Code = "ContractTooOld"
	codeCopyDiffers               finding.Code = "CopyDiffers"
	codeCopyNotRemoved            finding.Code = "CopyNotRemoved"
	codeCopyRefused               finding.Code = "CopyRefused"
	codeCopyUnpaused              finding.Code = "CopyUnpaused"
	codeCredentialsLeftBehind     finding.Code = "CredentialsLeftBehind"
	codeDiscoveryLabelMissing     finding.Code = "DiscoveryLabelMissing"
	codeKindMissing               finding.Code = "KindMissing"
	codeKindUnread                finding.Code = "KindUnread"
	codeMoveBlocked               finding.Code = "MoveBlocked"
	codeMoveCommitted             finding.Code = "MoveCommitted"
	codeNameClash                 finding.Code = "NameClash"
	codeNotSettled                finding.Code = "NotSettled"
	codeObjectLeftBehind          finding.Code = "ObjectLeftBehind"
	codeProviderDependencyMissing finding.Code = "ProviderDependencyMissing"
	codeProviderInventoryMissing  finding.Code = "ProviderInventoryMissing"
	codeProviderMissing           finding.Code = "ProviderMissing"
	codeProviderNotReady          finding.Code = "ProviderNotReady"
	codeProviderTooOld            finding.Code = "ProviderTooOld"
	codeReferenceLeftBehind       finding.Code = "ReferenceLeftBehind"
	codeRunsOnSource              finding.Code = "RunsOnSource"
	codeSourceUnpaused            finding.Code = "SourceUnpaused"
	codeTargetNotReconciling      finding.Code = "TargetNotReconciling"
)

// InputError reports a request that cannot be right, such as one cluster on both sides.
type InputError string

func (e InputError) Error() string { return string(e) }

// NotFoundError reports that there is nothing to move or to abort.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// blockedError carries the findings that end a run.
type blockedError struct{ findings []finding.Finding }

func (e blockedError) Error() string { return e.findings[0].Summary }

func blockedBy(findings ...finding.Finding) error {
	if len(findings) == 0 {
		return nil
	}
	return blockedError{findings}
}

func isBlocked(err error) bool { return errors.As(err, new(blockedError)) }

func blocker(code finding.Code, subject, summary, remedy string, evidence ...finding.Evidence) finding.Finding {
	return finding.Finding{Code: code, Severity: finding.Blocker, Subject: subject, Summary: summary, Remedy: remedy, Evidence: evidence}
}

func warning(code finding.Code, subject, summary, remedy string, evidence ...finding.Evidence) finding.Finding {
	f := blocker(code, subject, summary, remedy, evidence...)
	f.Severity = finding.Warning
	return f
}

// passing marks a problem that can go without anybody acting.
func passing(f finding.Finding) finding.Finding {
	f.WaitingHelps = true
	return f
}

func seen(side, format string, args ...any) finding.Evidence {
	return finding.Seen(side, time.Time{}, format, args...)
}

func unreachable(name string, side *Side, err error) finding.Finding {
	return blocker(codeClusterUnreachable, name, "it does not answer, or not to these credentials",
		"Give an administrator's kubeconfig that works from here.", seen(name, "%s: %v", side.Server, err))
}
