// Package agentloop decides who runs when.
//
// Each session has one owner on each node, which does two things: it writes to
// the session's log, and it makes what runs on the node match that log. Owners
// decide from the log alone, and one write holds both a decision and what it
// rests on. The same code thus serves one machine and many, and recovery is no
// more than reading the log.
//
// # How a message becomes a turn
//
//  1. [Loop.Send] (send.go) adds a message event through owner.update (owner.go).
//  2. If no turn is open, update adds a turn_start to the same write. If one is,
//     the message waits in the log until that turn takes it up or ends.
//  3. After the write, owner.dispatch sees a turn of this node in the log and starts it.
//  4. turn.run (turn.go) takes a slot, hands the turn to package runner, and stores
//     its end (ending.go). That write starts the next turn, if a message waits.
//
// A call that needs an answer from outside ends the run early: the log says that
// the turn waits, and nothing of it is left on the node. The write that stores the
// answer resumes it by steps 2 to 4 (waits.go).
//
// # How a stop ends it
//
//  1. Loop.stop (stop.go) makes sure that the stop is no repeat, and cancels the turn and
//     tasks on this node before it writes, so that it works while the store cannot.
//  2. The session's next write begins with the stop event, whoever makes that write.
//     Other nodes read it, and their dispatch cancels what runs there. Messages that were
//     waiting are now held: they start no turn until the user writes again.
//  3. The turn stores its end once its calls have returned and the tasks have stored theirs.
//  4. The stop is confirmed when the log shows all of them ended.
//
// # After a crash
//
// A sweep (sweep.go) finds the sessions whose work belongs to a dead node, and
// closes that work (recover.go). The same write starts the turn that carries it on.
//
// # Locks
//
// A goroutine takes locks only in this order: a replica's write lock, work.mu,
// draft.mu, rechecks.mu, the cache's, and last a replica's snapshot lock, a stream's
// and its feeds', or the bus's. Only the first is held across a call to the store.
// A slot's lock is held with none of these.
package agentloop
