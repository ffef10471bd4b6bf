package api

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/pulsegate/pulsegate/gateway/internal/attach"
)

const (
	// maxBacklog bounds a backlog in bytes. Past it, the connection is not read until there is room.
	maxBacklog = maxBody + 1<<20
	frameCost  = 4 << 10 // besides a frame's bytes, for its goroutine
)

// backlog acts, in order, on a message with files and on the frames behind it. Its connection
// is read meanwhile, so a stop is seen during a transcription. Only the reader may use it.
type backlog struct {
	ctx   context.Context
	hurry func() // ends the slow work on files, also for the frames that still wait
	room  *semaphore.Weighted
	done  chan struct{} // closed once the newest frame has been acted on
}

func newBacklog() *backlog {
	slow, cancel := context.WithCancelCause(context.Background())
	b := &backlog{
		ctx:   attach.WithSlowWork(context.Background(), slow),
		hurry: func() { cancel(attach.ErrStopped) },
		room:  semaphore.NewWeighted(maxBacklog),
		done:  make(chan struct{}),
	}
	close(b.done)
	return b
}

func (b *backlog) add(size int, act func(context.Context)) {
	cost := int64(size + frameCost)
	_ = b.room.Acquire(b.ctx, cost) // ctx never ends
	ahead, done := b.done, make(chan struct{})
	b.done = done
	go func() {
		defer close(done)
		defer b.room.Release(cost)
		<-ahead
		act(b.ctx)
	}()
}

func (b *backlog) isEmpty() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}
