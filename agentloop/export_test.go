package agentloop

// The limits that tests go up to.
const (
	MaxWaiting = maxWaiting
	MaxTasks   = maxTasks
	MaxDepth   = maxDepth
)

// Resident counts the sessions that the loop keeps in memory.
func (l *Loop) Resident() int { return len(l.owners.Values()) }
