package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/agentpod"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/protocol"
)

const (
	jobLabel = "furrow.dev/verify-job"
	// testUser is the uid and gid of every test pod.
	testUser int64 = 65532
	// podLifetime, in timeouts, ends the pods of a run that was killed.
	podLifetime = 6
	didNotStart = "a test pod did not start"
	// unknownFlag is how an agent from before the test jobs refuses one.
	unknownFlag = "flag provided but not defined: -" + protocol.TestPodFlag
)

// newPod makes a pod of the agent's image that does a job on one node. It passes the restricted level of
// Pod Security, and tolerates every taint.
func (r *run) newPod(job, node string, args ...string) *corev1.Pod {
	onNode := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: job + "-" + node, Labels: map[string]string{jobLabel: job}},
		Spec: corev1.PodSpec{
			Hostname:                      job,
			RestartPolicy:                 corev1.RestartPolicyNever,
			ActiveDeadlineSeconds:         new(int64(podLifetime * max(r.Timeout, mostPatience).Seconds())),
			TerminationGracePeriodSeconds: new(int64(1)),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
					NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{onNode}}},
				},
			}},
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(testUser), RunAsGroup: new(testUser), FSGroup: new(testUser),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{{
				Name:                     job,
				Image:                    steps.AgentImage(r.now()),
				ImagePullPolicy:          corev1.PullIfNotPresent,
				Command:                  append([]string{agentpod.Entrypoint, "-" + protocol.TestPodFlag, job, r.space.name}, args...),
				TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
				Resources: corev1.ResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("16Mi")},
					Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Mi")},
				},
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

// runPod creates a pod, and returns it once its job has ended or, if it has a probe, once it is ready.
func (r *run) runPod(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	if err := r.space.create(ctx); err != nil {
		return nil, err
	}
	pods := r.kube.Typed.CoreV1().Pods(r.space.name)
	if _, err := pods.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return nil, refused("pod", err)
	}
	serves := pod.Spec.Containers[0].ReadinessProbe != nil
	return until(ctx, r.Timeout, func(ctx context.Context) (*corev1.Pod, error) {
		current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("read pod %s: %w", pod.Name, err)
		}
		ended := ending(current)
		switch {
		case ended != nil && strings.Contains(ended.Message, unknownFlag):
			return nil, skip("the cluster's agent image is from a Furrow without test pods, which this check needs")
		case serves && slices.ContainsFunc(current.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Ready }),
			!serves && ended != nil:
			return current, nil
		case current.Status.Phase == corev1.PodFailed:
			return nil, finalError{r.notStarted(current)}
		}
		return nil, r.notStarted(current)
	})
}

// ending is how the pod's container ended, or nil.
func ending(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	if len(pod.Status.ContainerStatuses) == 0 {
		return nil
	}
	return pod.Status.ContainerStatuses[0].State.Terminated
}

func (r *run) notStarted(pod *corev1.Pod) *failure {
	evidence := podTrouble(*r.kubernetes.Load(), r.space.name, pod.Name)
	if ended := ending(pod); ended != nil {
		evidence = seen(byTestPod, "%s exited with %d: %s", pod.Name, ended.ExitCode, strings.TrimSpace(ended.Message))
	} else if len(evidence) == 0 {
		evidence = seen(byKubernetes, "pod %s is %s after %s", pod.Name, pod.Status.Phase, r.Timeout)
	}
	return &failure{didNotStart, evidence, r.askStatus("Mend what the evidence names, or raise --timeout if the node is only slow.")}
}

// refused is the failure to create a test object.
func refused(kind string, err error) *failure {
	return &failure{
		"the cluster did not take a test " + kind, seen(byKubernetes, "%v", err),
		"If a policy or a quota refused it, exempt namespaces with the label " + spaceLabel + ".",
	}
}
