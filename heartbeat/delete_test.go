package heartbeat_test

import (
	"testing"

	"github.com/pulsegate/pulsegate/heartbeat/schedule"
	"github.com/pulsegate/pulsegate/session"
)

func TestAJobThatHasMovedOutlivesTheChatThatAddedIt(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	w.run(w.wake)
	phone := session.Key{Name: "phone"}
	w.say(phone, "hello")
	w.say(mainKey, `@call[{"name":"schedule","args":{"action":"add","every_seconds":3600,"prompt":"stretch"}}]`)
	job := w.schedules()[0]
	w.eventually("it has been run", func() bool { return w.wake.RunSchedule(ctx, session.Owner, job.ID) == nil })
	w.await(mainKey, 1, session.TypeReport)
	_, err := w.wake.ChangeSchedule(ctx, session.Owner, job.ID, schedule.Change{Notify: phone.Name}, schedule.Times{})
	w.must(err)

	w.must(w.loop.Delete(ctx, mainKey))
	w.check(len(w.schedules()) == 1, "the job went with a chat that it no longer reports to")
	w.must(w.loop.Delete(ctx, phone))
	w.check(len(w.schedules()) == 0, "the job outlived the chat that it reports to")
	w.check(len(w.events(job.Session, session.TypeMessage)) == 0, "its session is left")
}
