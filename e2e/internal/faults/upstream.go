package faults

func upstreamKinds() []Kind { return nil }
