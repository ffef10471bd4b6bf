package main_test

import "testing"

func TestAskSendsTheMachinesTimeZone(t *testing.T) {
	m := newMachine(t, "")
	m.serve()
	m.env = append(m.env, "TZ=Asia/Tokyo")
	m.run(0, "ask -s main hi")
	m.run(0, "sessions export main", `"timezone":"Asia/Tokyo"`)
}
