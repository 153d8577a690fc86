package protocol

// The agent's binary is also the program of the pods that `furrow verify` starts:
//
//	furrow-agent -test-pod JOB TOKEN ARGUMENT...
//
// A job that fails exits with 1, after a line "ARGUMENT: why" for each argument that it failed on.
const (
	// TestPodFlag names the job. An agent from before the flag refuses it at once.
	TestPodFlag = "test-pod"
	// TestPodServe answers HTTP on an address, with a body that starts with the token.
	TestPodServe = "serve"
	// TestPodFetch expects that body from each address.
	TestPodFetch = "fetch"
	// TestPodWrite writes it to a file.
	TestPodWrite = "write"
	// TestPodRead expects it in a file.
	TestPodRead = "read"
)
