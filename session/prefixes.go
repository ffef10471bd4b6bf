package session

// The names that the gateway gives to sessions of these kinds start so.
const (
	HeartbeatPrefix = "heartbeat:"
	ScratchPrefix   = "scratch:"
)
