// Package heartbeat wakes agents by themselves: wake, assess, maybe act.
//
// A [Manager] ticks for each agent, a [Strategy] decides without a model whether
// a tick is worth a turn, and a [Loop] runs that turn. These need no gateway.
//
// A [Service] puts them to work in an agent loop, together with the jobs of package
// schedule. It keeps their state in a store, so that it outlasts a restart and all
// nodes share it. [Report] tells an answer for the user from a quiet one.
package heartbeat
